"""When a job's status has to be written: before whatever rests on it, and otherwise as late as is useful."""

from collections.abc import Collection

from msgspec.structs import replace

from lahar_api.job import Job
from lahar_api.job_status import JobStatus
from lahar_api.kinds import JOB, JOB_FLOW
from lahar_kube.changes import After, Change, status_patch
from lahar_operator.jobs.policies import heeds_unstarted_pods


def write_status(job: Job, status: JobStatus, then: Collection[Change]) -> list[Change]:
    if status == job.status:
        return []
    patch = status_patch(JOB, job, job.status, status)
    return [After([patch], list(then))] if then else [patch]


def commits(job: Job, status: JobStatus) -> bool:
    """Whether the status holds a decision that the stored one lacks."""
    return _decisions(status) != _decisions(job.status)


def only_reports(job: Job, status: JobStatus) -> bool:
    """Whether the status differs from the stored one, and yet nothing would go differently without it."""
    if JOB_FLOW.controller_key(job):
        return False  # A flow's probes read the counters.
    if job.status.state.phase:
        return status != job.status and status.state == job.status.state and not commits(job, status)
    # Only a policy treats a pod that has not started, or was evicted, differently from one that was never made.
    has_begun = status.running or status.succeeded or status.failed or status.unknown or status.terminating
    if has_begun or not job.spec.minimum or heeds_unstarted_pods(job):
        return False
    return not commits(job, replace(status, task_records={}))


def _decisions(status: JobStatus) -> object:
    # Nothing waits for `deferred` to be stored: a CRD that has not been upgraded yet would drop it.
    indexes = ((task, (each.created, each.succeeded, each.failed)) for task, each in status.task_records.items())
    records = {task: record for task, record in indexes if any(record)}
    phase = status.state.phase or "Pending"
    marks = status.version, status.last_command, status.last_release, status.group_unknown
    return phase, records, status.pending_actions, marks
