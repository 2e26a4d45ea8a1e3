"""Gangs that wait: their line, their reasons, and what is reported of them."""
