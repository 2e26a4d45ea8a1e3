"""The admission server: defaults and rules."""
