"""HyperNodes discovered from node labels."""
