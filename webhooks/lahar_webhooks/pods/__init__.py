"""The optional admission of pods."""
