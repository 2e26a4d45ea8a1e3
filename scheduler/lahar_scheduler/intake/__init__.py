"""Turning observed objects into changes of the state."""
