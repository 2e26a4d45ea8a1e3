"""CronJobs, JobTemplates and JobFlows in a line each."""

from lahar_api import kinds
from tests.e2e.support.objects import job, task


def _as(kind, document):
    return document | {"apiVersion": kind.api_version, "kind": kind.name}


def cron_job(name, schedule, *tasks, job_spec=None, job_metadata=None, **spec):
    template = {"metadata": job_metadata or {}, "spec": {"tasks": list(tasks or [task("w")])} | (job_spec or {})}
    return _as(kinds.CRON_JOB, job(name)) | {"spec": {"schedule": schedule, "jobTemplate": template} | spec}


def job_template(name, *tasks, **spec):
    return _as(kinds.JOB_TEMPLATE, job(name, *(tasks or [task("w")]), **spec))


def job_flow(name, *steps, **spec):
    return _as(kinds.JOB_FLOW, job(name)) | {"spec": {"flows": list(steps)} | spec}


def step(name, *targets, patch=None, **probe):
    depends_on = {"targets": list(targets), "probe": probe}
    return {"name": name, "dependsOn": depends_on} | ({"patch": {"jobSpec": patch}} if patch else {})


def task_probe(task_name, phase):
    return [{"taskName": task_name, "phase": phase}]
