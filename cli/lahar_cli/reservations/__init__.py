"""`lahar reserve` and `lahar reservations`."""
