"""CronJobs and JobFlows: the kinds that make Jobs."""
