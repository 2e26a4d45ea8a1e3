"""Kopf's handler for Jobs. A restart by hand, with a Command, begins in commands/handlers.py."""

from typing import Any

import kopf

from lahar_api.kinds import JOB
from lahar_operator.jobs.controller import JOBS, JobController
from lahar_operator.observing import observe
from lahar_operator.reconciling import Host


@kopf.on.event("batch.volcano.sh", "v1alpha1", "jobs")
async def reconcile_job(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """Start, scale, restart or finish a job, by running `reconciler.reconcile` and writing what it returns.

    Changes to the job's pods, and its timers, reach the same reconciler through the work queue: see controller.py.
    """
    host: Host = memo.host
    key = observe(host.store, JOB, event)
    host.controllers[JOBS].reconcile_if_due(key)


def install(host: Host) -> None:
    host.watch_with_kopf(JOB)
    JobController(host)
