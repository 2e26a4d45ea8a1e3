"""What CronJobs and JobFlows share as owners of Jobs."""
