"""Talking to the API server: client, mirror, writer, events and lease."""
