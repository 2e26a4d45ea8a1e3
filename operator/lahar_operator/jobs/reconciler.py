"""From a job and what it owns to the changes that it needs. Pure: `Context` holds the time and the objects."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from lahar_api import keys
from lahar_api.hold_ups import NODE_UNREACHABLE, hold_up_in, with_hold_up
from lahar_api.job import Job
from lahar_api.job_defaults import defaulted
from lahar_api.job_status import AT_REST, BACK_OFF, FINAL, JobState, JobStatus
from lahar_api.kinds import JOB, POD, POD_GROUP, QUEUE
from lahar_api.meta import key_of, timestamp
from lahar_api.plugins.checks import plugin_findings
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import lineage
from lahar_api.replicas import group_name
from lahar_api.run_times import max_run_time
from lahar_kube.changes import After, Change, Delete, Event
from lahar_kube.store import Store
from lahar_operator.jobs import commands, evictions, quotas, reasons, shared_objects
from lahar_operator.jobs.attempt import is_stopped, survey
from lahar_operator.jobs.intake import validation_error
from lahar_operator.jobs.progress import Progress
from lahar_operator.jobs.recording import commits, only_reports, write_status
from lahar_operator.jobs.supply import PODS_PER_RUN, Supply, Why
from lahar_operator.jobs.unreachable import stuck_among
from lahar_operator.plugins.pipeline import JobPlugins
from lahar_operator.reconciling import Context, Outcome, StartDirectly
from lahar_operator.workflows.records import is_awaited

# A new job's first status waits this long for the scheduler's answer, so that one write can tell of both.
FIRST_STATUS_SECONDS = 2.0
# Nothing ties somebody else's pod to the job whose name it has taken, so the job has to look again.
NAME_TAKEN_SECONDS = 2.0
# Nor is a job that gives way enqueued by each change in a quota's use.
GIVING_WAY_SECONDS = 5.0
# An expired job stays until its CronJob or JobFlow has recorded how it ended, or it would be run again.
AWAITED_SECONDS = 0.5


def reconcile(
    key: str,
    context: Context,
    departed: Collection[Pod] = (),
    scheduler_name: str = keys.SCHEDULER_NAME,
    *,
    lost_dependent: bool = False,
    start_directly: StartDirectly | None = None,
) -> Outcome:
    """`departed` are deleted pods as they were last seen, whose end the job's record may not show yet.

    A job is `lost_dependent` if something that it owns was deleted before it had a status.
    """
    store = context.store
    stored = store.get(JOB, key)
    if stored is None:
        return Outcome(commands.drop_orphans(key, store))
    if stored.metadata.deleting:
        return Outcome()
    job = defaulted(stored, scheduler_name)
    expiry = _expiry(job.status, job.spec.ttl_seconds_after_finished)
    if expiry is not None and expiry <= context.now:
        if is_awaited(job, store):
            return Outcome(requeue_at=context.now + AWAITED_SECONDS)
        return Outcome([Delete(JOB, job, foreground=True)])
    if error := validation_error(job.spec):
        return Outcome(_set_aside(job, error, context.now), expiry)
    uid, group, inbox = job.metadata.uid, _group_of(job, store), commands.inbox_of(job, store)
    queues = lineage(job.spec.queue, partial(store.get, QUEUE))
    try:
        attempt = survey(job, store.owned_by(POD, uid), group, departed)
        evictions.assign_blame(job, attempt, store, context.now)
        limit = max_run_time(job, list(queues.values()))
        progress = Progress(job, attempt, group, context.now, limit, direct_start=start_directly is not None)
        progress.advance(inbox.next)
    except ValueError as error:
        return Outcome(_set_aside(job, f"its status is malformed: {error}", context.now), expiry)
    is_active = progress.status.state.phase in ("Pending", "Running")
    stuck = stuck_among(store.owned_by(POD, uid), store) if attempt.leaving else []
    outcome = (
        _keep_going(progress, context, stuck, start_directly, lost_dependent=lost_dependent)
        if is_active
        else _wind_down(progress, stuck)
    )
    pauses = (evictions.back_off_ends(progress.status), *evictions.kept_until(job.status, attempt.doomed).values())
    deadlines = (outcome.requeue_at, progress.next_deadline, expiry, *(end for end in pauses if end > context.now))
    return Outcome(
        [*outcome.changes, *inbox.clean_up, *reasons.other_refusals(job, context.refusals)],
        min((deadline for deadline in deadlines if deadline is not None), default=None),
        outcome.deferred,
    )


def _keep_going(
    progress: Progress,
    context: Context,
    stuck: Sequence[Pod],
    start_directly: StartDirectly | None,
    *,
    lost_dependent: bool,
) -> Outcome:
    job, group, plugins = progress.job, progress.group, JobPlugins(progress.job)
    giving_way = quotas.cause_to_give_way(job, progress.attempt, context.store)
    if giving_way or _has_moved(progress):
        progress.give_back_pods()
    blocked = giving_way or _backing_off(progress)
    supply = Supply(job, progress.attempt, group, plugins, context, start_directly, blocked=blocked)
    supply.plan(lost_dependent=lost_dependent)
    cause = reasons.cause_of(progress, supply, stuck)
    status = replace(
        progress.status,
        state=replace(progress.status.state, reason=cause.reason, message=cause.message),
        controlled_resources=plugins.controlled_resources() | supply.controlled_claims(),
        task_records=progress.attempt.records() if supply.is_limited else progress.status.task_records,
    )
    events = [*progress.events, *reasons.warnings_for(cause, progress, supply)]
    is_new = not job.status.state.phase
    if is_new:
        problems = plugin_findings(job)
        events += [Event(JOB, job, "PluginError", f"{each.path}: {each.message}", warning=True) for each in problems]
    has_news = bool(cause.reason) or commands.has_any(job, context.store)
    deferred = context.backpressure and not (events or (is_new and has_news)) and only_reports(job, status)
    write = [] if deferred else write_status(job, status, events)
    if not deferred and commits(job, status):
        # Nothing may be made or deleted on the strength of a decision that is not yet stored.
        return Outcome(write, context.now if supply.changes or progress.attempt.doomed else None)

    # To put the new pods on record, or to make the next.
    requeue_at = context.now if supply.creates_pods and (supply.has_more or not (deferred and is_new)) else None
    if cause.reason == "NameTaken" and supply.blocked:
        requeue_at = requeue_at or context.now + NAME_TAKEN_SECONDS
    if giving_way:
        requeue_at = context.now + GIVING_WAY_SECONDS
    first_status_at = job.metadata.created + FIRST_STATUS_SECONDS
    if is_new and not (has_news or deferred) and (supply.creates_pods or context.now < first_status_at):
        write, requeue_at = [], requeue_at or first_status_at
    return Outcome([*_deletions(progress), *supply.changes, *(write or supply.job_patch())], requeue_at, deferred)


def _has_moved(progress: Progress) -> bool:
    """Pods that another queue admitted are made again once the new one has admitted the job.

    Admission lets only a job with no placed pod move, but binds may have been in flight. Those pods go too.
    """
    queue, pods = progress.job.spec.queue, progress.attempt.pods
    moved = any(pod.metadata.annotations.get(keys.QUEUE_NAME, queue) != queue and not pod.finished for pod in pods)
    is_moving = progress.group is not None and progress.group.spec.queue != queue
    return moved and (is_moving or not any(pod.placed for pod in pods))


def _backing_off(progress: Progress) -> Why | None:
    record, end = progress.status.evictions, evictions.back_off_ends(progress.status)
    if record is None or end <= progress.now:
        return None
    again = f"after {record.streak} such rounds, pods are made again at {timestamp(end):%Y-%m-%dT%H:%M:%SZ}"
    return Why(BACK_OFF, f"{record.message}; {again}")


def _wind_down(progress: Progress, stuck: Sequence[Pod]) -> Outcome:
    job, status, group, events = progress.job, progress.status, progress.group, list(progress.events)
    if stuck and status.state.phase not in AT_REST:
        status = replace(status, state=replace(status.state, message=with_hold_up(status.state.message, stuck)))
        if not hold_up_in(job.status.state.message):
            events.append(Event(JOB, job, NODE_UNREACHABLE, with_hold_up("", stuck), warning=True))
    stopped, objects = is_stopped(status), JobPlugins(job).objects()
    if stopped:
        kept = {key: name for key, name in status.controlled_resources.items() if not key.startswith("plugin-")}
        status = replace(status, controlled_resources=kept)
        if objects and not is_stopped(job.status):
            status = replace(status, plugin_revision=shared_objects.OUTDATED)
    if job.finished and not job.status.task_records:
        # It finished under Volcano. Its pods may be long gone, and its counters are all that is left of them.
        status = replace(job.status, last_command=status.last_command)
    deletions = _deletions(progress)
    if stopped and len(progress.attempt.doomed) <= PODS_PER_RUN:
        # Pods first: without their group, the scheduler would report them as strays.
        rest = shared_objects.take_down(job, objects) if status.plugin_revision else []
        rest += [Delete(POD_GROUP, group)] if group and not group.metadata.deleting else []
        deletions = [After(deletions, rest)] if deletions and rest else [*deletions, *rest]
    return Outcome(write_status(job, status, [*events, *deletions]) or deletions, progress.now if deletions else None)


def _deletions(progress: Progress) -> list[Change]:
    doomed = progress.attempt.doomed
    kept_until = evictions.kept_until(progress.job.status, doomed)
    due = (pod for pod in doomed if kept_until.get(pod.metadata.name, 0) <= progress.now)
    return [Delete(POD, pod) for pod in islice(due, PODS_PER_RUN)]


def _set_aside(job: Job, error: str, now: float) -> list[Change]:
    state, message = job.status.state, f"Set aside until it is fixed: {error}"
    if state.phase in FINAL:
        return []
    state = JobState(state.phase or "Pending", "InvalidJob", message, state.last_transition_time or timestamp(now))
    return write_status(job, replace(job.status, state=state), [Event(JOB, job, "InvalidJob", message, warning=True)])


def _group_of(job: Job, store: Store) -> PodGroup | None:
    """Early versions of Volcano named the group like the job."""
    for name in (group_name(job), job.metadata.name):
        group = store.get(POD_GROUP, key_of(job.metadata.namespace, name))
        if group and group.metadata.controller_uid == job.metadata.uid:
            return group
    return None


def _expiry(status: JobStatus, ttl: int | None) -> float | None:
    finished = status.state.last_transition_time
    return finished.timestamp() + ttl if ttl is not None and finished and status.state.phase in FINAL else None
