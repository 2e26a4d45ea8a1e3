"""What `lahar run` starts: the operator, the webhooks or both, with their probes and their log."""
