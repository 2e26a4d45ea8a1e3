"""From a CronJob and its Jobs to the changes that it needs. Pure."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from lahar_api import keys
from lahar_api.cronjob import CronJob, CronJobStatus
from lahar_api.job import Job
from lahar_api.kinds import CRON_JOB, JOB
from lahar_api.meta import Json, to_json
from lahar_api.schedules import Schedule, latest_due, parse_schedule, parse_zone
from lahar_kube.changes import After, Change, ConfirmAlive, Create, Delete, Event, status_patch
from lahar_operator.reconciling import Context, Outcome
from lahar_operator.workflows.records import cron_record

MANY_MISSED = 100


def reconcile(key: str, context: Context, departed: Sequence[Job] = ()) -> Outcome:
    """`departed` are Jobs of its own that finished and were deleted, perhaps before its status could show it."""
    cron = context.store.get(CRON_JOB, key)
    if cron is None or cron.metadata.deleting:
        return Outcome()
    jobs = sorted(context.store.owned_by(JOB, cron.metadata.uid), key=lambda job: (job.metadata.created, job.key))
    status = cron_record(cron, [*departed, *jobs])
    if status != cron.status:
        # Nothing is made or deleted until what has happened so far is stored.
        news = list(_news(cron, status, [*departed, *jobs]))
        return Outcome([After([status_patch(CRON_JOB, cron, cron.status, status)], news)], context.now)
    upkeep = [*_pruning(cron, jobs), *_warnings(cron, jobs, context)]
    outcome = Outcome() if cron.spec.suspend else _follow_schedule(cron, jobs, int(context.now))
    return Outcome([*upkeep, *outcome.changes], outcome.requeue_at)


def _follow_schedule(cron: CronJob, jobs: Sequence[Job], now: int) -> Outcome:
    try:
        zone = parse_zone(cron.spec.time_zone)
    except ValueError as error:
        return Outcome([_warning(cron, "InvalidTimeZone", f"Nothing runs: {error}")])
    try:
        schedule = parse_schedule(cron.spec.schedule, zone)
    except ValueError as error:
        return Outcome([_warning(cron, "InvalidSchedule", f"Nothing runs: the schedule is not valid: {error}")])
    last = cron.status.last_schedule_time
    origin = int(last.timestamp() if last else cron.metadata.created)
    since = origin - origin % 60 + 59 if last else origin  # A second run in that minute would have the same name.
    requeue_at = schedule.after(max(now, since), origin)
    due = latest_due(schedule, origin, since, now)
    if due is None:
        return Outcome(requeue_at=requeue_at)
    when, deadline = _written(due, zone), cron.spec.starting_deadline_seconds
    if deadline is not None and now - due > deadline:
        message = f"Dropped the run due at {when}: it could not start within {deadline} s"
        return Outcome([_warning(cron, "MissSchedule", message)], requeue_at)
    listed = {each.uid for each in cron.status.active}
    active = [job for job in jobs if job.metadata.uid in listed]
    if active and cron.spec.concurrency_policy == "Forbid":
        message = f"The run due at {when} waits for Job {active[0].metadata.name} to finish"
        return Outcome([_warning(cron, "ForbidConcurrent", message)], requeue_at)
    events = [Event(CRON_JOB, cron, "SuccessfulCreate", f"Created job {cron.job_name(due)}, due at {when}")]
    if _missed_many(schedule, origin, since if deadline is None else max(since, now - deadline), due):
        message = f"More than {MANY_MISSED} runs were missed; only the latest is made up for"
        events.append(_warning(cron, "TooManyMissedTimes", message))
    start: Change = After([Create(JOB, _job(cron, due, when))], events)
    if cron.spec.concurrency_policy == "Replace":
        start = After([_replaced(cron, job, when) for job in active if not job.metadata.deleting], [start])
    return Outcome([After([ConfirmAlive(CRON_JOB, cron)], [start])], requeue_at)


def _missed_many(schedule: Schedule, origin: int, moment: int, due: int) -> bool:
    return all((moment := schedule.after(moment, origin)) < due for _ in range(MANY_MISSED))


def _job(cron: CronJob, due: int, when: str) -> Json:
    template = cron.spec.job_template
    metadata = CRON_JOB.metadata_under(cron, cron.job_name(due)) | {
        "labels": template.metadata.labels,
        "annotations": template.metadata.annotations | {keys.SCHEDULED_AT: when},
    }
    return {"metadata": metadata, "spec": to_json(template.spec)}


def _written(due: int, zone: tzinfo) -> str:
    return datetime.fromtimestamp(due, zone).isoformat().replace("+00:00", "Z")


def _replaced(cron: CronJob, job: Job, when: str) -> Change:
    message = f"Deleted job {job.metadata.name}, to make way for the run due at {when}"
    return After([Delete(JOB, job)], [_warning(cron, "ReplaceConcurrent", message)])


def _pruning(cron: CronJob, oldest_first: Sequence[Job]) -> Iterator[Change]:
    finished = [job for job in oldest_first if job.finished and not job.metadata.deleting]
    limits = {True: cron.spec.successful_jobs_history_limit, False: cron.spec.failed_jobs_history_limit}
    for succeeded, limit in limits.items():
        history = [job for job in finished if (job.status.state.phase == "Completed") == succeeded]
        for job in history[: max(len(history) - limit, 0)]:
            message = f"Deleted job {job.metadata.name}: past the history limit of {limit}"
            yield After([Delete(JOB, job)], [Event(CRON_JOB, cron, "SuccessfulDelete", message)])


def _news(cron: CronJob, status: CronJobStatus, jobs: Sequence[Job]) -> Iterator[Event]:
    phases = {job.metadata.uid: job.status.state.phase for job in jobs}
    still_active = {each.uid for each in status.active}
    for each in cron.status.active:
        if each.uid in phases and each.uid not in still_active:
            yield Event(CRON_JOB, cron, "SawCompletedJob", f"Job {each.name} has finished: {phases[each.uid]}")
        # Under Replace, a later run is the usual cause, and has been reported.
        elif each.uid not in phases and status.last_schedule_time == cron.status.last_schedule_time:
            yield _warning(cron, "StaleReference", f"Job {each.name} was deleted before it finished")


def _warnings(cron: CronJob, jobs: Sequence[Job], context: Context) -> Iterator[Event]:
    for refusal in context.refusals:
        if isinstance(refusal.change, Create | Delete):
            reason = "FailedCreate" if isinstance(refusal.change, Create) else "FailedDelete"
            yield _warning(cron, reason, refusal.message)
    listed = {each.uid for each in cron.status.active}
    for job in jobs:
        if not job.finished and job.metadata.uid not in listed:
            message = f"Job {job.metadata.name} was not made by the schedule, and does not count as active"
            yield _warning(cron, "OrphanedJob", message)


def _warning(cron: CronJob, reason: str, message: str) -> Event:
    return Event(CRON_JOB, cron, reason, message, warning=True)
