"""`predicates`: Kubernetes' own filters, and the binding of volumes."""
