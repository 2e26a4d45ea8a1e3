"""Admission of CronJobs, JobFlows and JobTemplates."""
