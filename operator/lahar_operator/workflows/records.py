"""What the status of a CronJob or a JobFlow records of its Jobs, so that none runs again once it is gone."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from lahar_api import keys
from lahar_api.cronjob import CronJob, CronJobStatus, ObjectReference
from lahar_api.job import Job
from lahar_api.job_status import FINAL
from lahar_api.jobflow import JobFlow, JobFlowStatus, StepCondition, StepStatus, Stretch
from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW
from lahar_api.meta import Object, key_of, timestamp
from lahar_kube.store import Store

KEPT_STRETCHES = 10


def is_awaited(job: Job, store: Store) -> bool:
    """Whether the owner of this finished job has yet to record its end."""
    if not (owner := job.metadata.controller):
        return False
    key, name = key_of(job.metadata.namespace, owner.name), job.metadata.name
    if (cron := store.get(CRON_JOB, key)) and _is_live(cron, owner.uid):
        listed = any(each.name == name for each in cron.status.active)
        due, last = due_time(cron, job), cron.status.last_schedule_time
        return listed or (due is not None and (last is None or last < due))
    if (flow := store.get(JOB_FLOW, key)) and _is_live(flow, owner.uid):
        is_step = any(flow.job_name(step.name) == name for step in flow.spec.flows)
        return is_step and flow.status.conditions.get(name, StepCondition()).phase not in FINAL
    return False


def _is_live(owner: Object, uid: str) -> bool:
    return owner.metadata.uid == uid and not owner.metadata.deleting


def due_time(cron: CronJob, job: Job) -> datetime | None:
    """Return None for a job that the schedule did not make, such as a renamed copy of one that it did."""
    try:
        due = int(datetime.fromisoformat(job.metadata.annotations.get(keys.SCHEDULED_AT, "")).timestamp())
    except ValueError:
        return None
    return timestamp(due) if cron.job_name(due) == job.metadata.name else None


def cron_record(cron: CronJob, jobs: Iterable[Job]) -> CronJobStatus:
    """All of it follows from the Jobs, so a write that was lost is made up for."""
    listed = {each.uid for each in cron.status.active}
    active, scheduled, succeeded = [], [cron.status.last_schedule_time], [cron.status.last_successful_time]
    for job in jobs:
        meta, state, due = job.metadata, job.status.state, due_time(cron, job)
        scheduled.append(due)
        if state.phase == "Completed":
            succeeded.append(state.last_transition_time)
        if not job.finished and (due or meta.uid in listed):
            active.append(ObjectReference(JOB.api_version, JOB.name, meta.namespace, meta.name, meta.uid))
    return CronJobStatus(tuple(active), _latest(scheduled), _latest(succeeded))


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None)


def flow_record(flow: JobFlow, jobs: Mapping[str, Job]) -> JobFlowStatus:
    """A finished step keeps its record for good. An unfinished one whose Job is gone loses it, and starts again."""
    old = flow.status
    courses = {course.name: course for course in old.job_status_list}
    conditions: dict[str, StepCondition] = {}
    for name in dict.fromkeys(flow.job_name(step.name) for step in flow.spec.flows):
        if job := jobs.get(name):
            status = job.status
            conditions[name] = StepCondition(
                status.state.phase, job.metadata.creation_timestamp, status.running_duration, status.task_status_count
            )
            courses[name] = _course(job, courses.get(name, StepStatus()).running_histories)
        elif (condition := old.conditions.get(name)) and condition.phase in FINAL:
            conditions[name] = condition

    def in_phase(*phases: str) -> tuple[str, ...]:
        return tuple(name for name, condition in conditions.items() if condition.phase in phases)

    return JobFlowStatus(
        state=old.state,
        pending_jobs=in_phase("Pending"),
        running_jobs=in_phase("Running"),
        completed_jobs=in_phase("Completed"),
        failed_jobs=in_phase("Failed"),
        terminated_jobs=in_phase("Terminated"),
        un_know_jobs=in_phase("", "Restarting", "Aborting", "Aborted"),
        conditions=conditions,
        job_status_list=tuple(courses[name] for name in conditions if name in courses),
    )


def _course(job: Job, history: tuple[Stretch, ...]) -> StepStatus:
    phase, since = job.status.state.phase, job.status.state.last_transition_time
    if phase and not (history and history[-1].state == phase):
        ended = [replace(stretch, end_timestamp=since) for stretch in history[-1:]]
        history = (*history[:-1], *ended, Stretch(phase, since))[-KEPT_STRETCHES:]
    end = since if job.finished else None
    return StepStatus(job.metadata.name, phase, job.metadata.creation_timestamp, end, job.status.retry_count, history)
