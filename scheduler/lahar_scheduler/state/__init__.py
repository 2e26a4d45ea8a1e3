"""What the scheduler knows of the cluster, updated in place."""
