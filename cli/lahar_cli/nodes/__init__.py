"""The command that shows nodes."""
