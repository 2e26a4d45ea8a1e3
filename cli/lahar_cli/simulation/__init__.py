"""The commands that run the simulator, and what they print."""
