"""`lahar lint`: what admission would say of a file, with no cluster."""
