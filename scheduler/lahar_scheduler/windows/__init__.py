"""The kind Reservation: nodes that are set aside for a window of time. It holds with any configuration."""
