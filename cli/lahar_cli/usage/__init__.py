"""`lahar usage`."""
