"""Talking to the API server: client, informer, writer, events and lease."""
