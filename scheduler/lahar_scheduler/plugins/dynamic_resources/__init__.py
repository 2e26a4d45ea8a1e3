"""Dynamic resource allocation: devices for ResourceClaims, chosen from the slices that drivers publish."""
