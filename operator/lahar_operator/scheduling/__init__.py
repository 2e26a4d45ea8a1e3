"""Hosts the scheduler: feeds it the store, and carries out what it decides."""
