"""Hosts the scheduler: shows it the store, and carries out what it decides."""
