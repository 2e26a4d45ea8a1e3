"""Finding nodes for a gang."""
