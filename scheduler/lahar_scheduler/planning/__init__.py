"""Capacity over time: when it will be free, and for whom it is kept."""
