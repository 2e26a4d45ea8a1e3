"""`lahar dashboard`: a live page of queues, jobs and nodes, served on the user's machine."""
