"""`make bench`: Lahar beside Kubernetes' own Job controller and scheduler, and beside a bare client."""
