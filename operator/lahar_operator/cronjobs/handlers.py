"""Kopf's handler for CronJobs."""

from typing import Any

import kopf

from lahar_api.kinds import CRON_JOB
from lahar_operator.cronjobs.reconciler import reconcile
from lahar_operator.observing import observe
from lahar_operator.reconciling import Host
from lahar_operator.workflows.owners import OwnerController

CRON_JOBS = "cronjobs"


@kopf.on.event("batch.volcano.sh", "v1alpha1", "cronjobs")
async def reconcile_cron_job(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """Make the Job that is due. The timer for the next is the work queue's: `kopf.timer` would add a finalizer."""
    host: Host = memo.host
    key = observe(host.store, CRON_JOB, event)
    host.controllers[CRON_JOBS].reconcile_if_due(key)


def install(host: Host) -> None:
    host.watch_with_kopf(CRON_JOB)
    OwnerController(host, CRON_JOBS, CRON_JOB, reconcile, reads_counters=False)
