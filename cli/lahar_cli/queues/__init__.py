"""The commands that show and steer queues."""
