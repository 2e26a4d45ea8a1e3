"""The commands that show and steer jobs."""
