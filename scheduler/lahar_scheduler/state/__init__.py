"""What the scheduler knows of the cluster. It changes only through its own methods, or in a `Transaction`."""
