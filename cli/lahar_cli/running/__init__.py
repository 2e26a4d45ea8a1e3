"""Starts the operator and the webhooks as a process."""
