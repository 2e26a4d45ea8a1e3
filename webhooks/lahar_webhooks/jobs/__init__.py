"""Defaults and rules for Jobs."""
