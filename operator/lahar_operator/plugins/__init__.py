"""Job plugins: pure functions from a job to changes of its pods, and to objects that its pods share."""
