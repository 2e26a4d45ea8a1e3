"""Commands: requests to open or close a queue, or to restart, abort, resume or end a job."""
