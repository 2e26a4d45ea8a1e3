"""Who used what: resource-hours that outlive the jobs, and a line of the log for each job that finishes."""
