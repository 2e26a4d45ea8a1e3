"""Scheduling in time: when room will be free, and for whom it is kept."""
