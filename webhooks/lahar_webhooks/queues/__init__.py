"""Defaults and rules for Queues, and for the work that is sent to them."""
