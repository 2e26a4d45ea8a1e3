"""Kopf handlers over pure reconcilers, and the host of the scheduler."""
