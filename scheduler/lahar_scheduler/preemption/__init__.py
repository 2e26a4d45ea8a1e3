"""Choosing victims, for all four actions that evict."""
