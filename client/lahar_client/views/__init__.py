"""What people are shown of jobs and queues, as pure functions of the objects."""
