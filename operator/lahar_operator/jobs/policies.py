"""Lifecycle policies: which one an event sets off, when it is due, and what calls it off."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from lahar_api.durations import parse_duration
from lahar_api.indexes import format_indexes, parse_indexes
from lahar_api.job import PARTIAL_RESTARTS, Job, LifecyclePolicy, Task, Trigger
from lahar_api.job_status import PendingAction
from lahar_api.pod import Pod
from lahar_api.replicas import pod_name
from lahar_operator.jobs.attempt import Attempt, Ledger, LifecycleEvent, Replica
from lahar_operator.jobs.evictions import eviction_of, has_lately_lost_a_pod, lost_its_node

_WHOLE_JOB = Replica("", 0)
# Kubernetes cuts times to the second. Adding it back keeps a timeout from ending early.
_ROUNDING = 1.0


class PolicyTimer(NamedTuple):
    """A policy that has been set off. Timers sort in the order in which they act."""

    due: datetime
    replica: Replica
    event: str
    action: str
    policy: str
    cause: str
    blameless: bool = False

    def describe(self, job: Job) -> str:
        if self.event.startswith("Pod"):
            subject = f"Pod {pod_name(job.metadata.name, *self.replica)}"
        else:
            subject = f"Task {self.replica.task}" if self.replica.task else "The gang"
        return f"{subject} {self.cause}; the policy for {self.policy} is {self.action}"


def timers_of(job: Job, attempt: Attempt, *, group_unknown: bool, now: float) -> list[PolicyTimer]:
    """Return the timers on record whose cause lasts, and the new ones. A repeat does not put a deadline off."""
    tasks = {task.name: task for task in job.spec.tasks}
    crashing = dict(_crashing_tasks(job, attempt))
    events = [*attempt.lifecycle_events]
    events += (LifecycleEvent("TaskFailed", replica, attempt.pod_of(replica)) for replica in crashing.values())
    if group_unknown and not job.status.group_unknown:
        events.append(LifecycleEvent("Unknown", _WHOLE_JOB, blameless=has_lately_lost_a_pod(job.status, attempt, now)))
    for name in _tasks_with_policy(job, "PodPending"):
        ledger = attempt.ledgers[name]
        events += (LifecycleEvent("PodPending", Replica(name, at), ledger.pods[at]) for at in _first_pending(ledger))

    def lasts(timer: PolicyTimer) -> bool:
        if timer.event == "Unknown":
            return group_unknown
        task = tasks.get(timer.replica.task)
        if task is None or timer.replica.number >= task.replicas:
            return False
        if timer.event == "TaskFailed":
            return task.name in crashing
        if timer.event == "TaskCompleted":
            return len(attempt.ledgers[task.name].succeeded) >= task.replicas
        has_run = timer.replica.number in attempt.ledgers[task.name].succeeded
        pod = attempt.pod_of(timer.replica)
        return not has_run and not (pod and pod.status.phase == "Running")

    new = (_timer_for(job, tasks.get(observed.replica.task), observed, now) for observed in events)
    timers: dict[tuple[str, str, int], PolicyTimer] = {}
    for timer in (*filter(lasts, _read(job.status.pending_actions)), *filter(None, new)):
        task_name, index = timer.replica
        timers.setdefault((timer.event, task_name, index if timer.event.startswith("Pod") else 0), timer)
    return sorted(timers.values())


def heeds_unstarted_pods(job: Job) -> bool:
    return bool(_tasks_with_policy(job, "PodEvicted") or _tasks_with_policy(job, "PodPending"))


def scope_of(timer: PolicyTimer, task: Task) -> range:
    """Return the indexes that a partial restart takes."""
    index = timer.replica.number
    if timer.action == "RestartPod":
        return range(index, index + 1)
    if timer.action == "RestartPartition" and task.partition_policy:
        size = task.partition_policy.partition_size
        return range(index - index % size, index - index % size + size)
    return range(task.replicas)


def pending_actions(timers: Sequence[PolicyTimer]) -> tuple[PendingAction, ...]:
    """Return the timers as the status keeps them. Those of pending pods follow from the pods, so need no record."""
    grouped = defaultdict(list)
    for timer in timers:
        if timer.event != "PodPending":
            task, index = timer.replica
            grouped[timer.action, timer.event, timer.due, timer.policy, timer.cause, task, timer.blameless].append(
                index
            )
    return tuple(
        PendingAction(*shared[:-1], format_indexes(indexes), blameless=shared[-1])
        for shared, indexes in grouped.items()
    )


def failure_of(pod: Pod) -> str:
    """Say how a pod failed, to follow its name."""
    if (container := pod.failed_container) and (end := container.state.terminated):
        reason = pod.status.reason or end.reason
        return f"failed with exit code {end.exit_code}" + (f" ({reason})" if reason not in ("", "Error") else "")
    return f"failed ({pod.status.reason})" if pod.status.reason else "failed"


def _last_crash(pod: Pod) -> str:
    """The policy's action deletes the pod, and with it the only record of its exit code."""
    for container in sorted(pod.status.all_containers, key=lambda each: -each.restart_count):
        if (end := container.state.terminated or container.last_state.terminated) and end.exit_code:
            reason = f", {end.reason}" if end.reason not in ("", "Error") else ""
            return f" (container {container.name} of pod {pod.metadata.name}: exit code {end.exit_code}{reason})"
    return ""


def _read(actions: Sequence[PendingAction]) -> Iterator[PolicyTimer]:
    for each in actions:
        due = each.due.astimezone(UTC)
        for index in sorted(parse_indexes(each.indexes)):
            replica = Replica(each.task, index)
            yield PolicyTimer(due, replica, each.event, each.action, each.policy, each.cause, each.blameless)


def _first_pending(ledger: Ledger) -> Iterable[int]:
    """A task's pods that were created in one second time out together, and only the lowest index acts."""
    first: dict[datetime | None, int] = {}
    for index, pod in ledger.pods.items():
        if pod.status.phase == "Pending" and index < first.setdefault(pod.metadata.creation_timestamp, index):
            first[pod.metadata.creation_timestamp] = index
    return first.values()


def _crashing_tasks(job: Job, attempt: Attempt) -> Iterator[tuple[str, Replica]]:
    """Yield each task whose containers have restarted `maxRetry` times, with the replica that did so most."""
    for task in job.spec.tasks:
        restarts: dict[int, int] = defaultdict(int)
        for index, pod in attempt.ledgers[task.name].pods.items():
            for status in pod.status.all_containers:
                if status.restart_count and pod.status.phase in ("Pending", "Running"):
                    restarts[index] += status.restart_count
        if restarts and sum(restarts.values()) >= task.max_retry:
            yield task.name, Replica(task.name, max(restarts, key=restarts.__getitem__))


def _tasks_with_policy(job: Job, event: Trigger) -> set[str]:
    for_all = _first_match(job.spec.policies, event, None)
    return {task.name for task in job.spec.tasks if for_all or _first_match(task.policies, event, None)}


def _policy_for(
    job: Job, task: Task | None, event: Trigger, exit_code: int | None
) -> tuple[LifecyclePolicy, str] | None:
    return _first_match((*(task.policies if task else ()), *job.spec.policies), event, exit_code)


def _first_match(
    policies: Sequence[LifecyclePolicy], event: Trigger, exit_code: int | None
) -> tuple[LifecyclePolicy, str] | None:
    """Return the first policy that matches, and what it matched by."""
    for policy in policies:
        if exit_code and policy.exit_code == exit_code:
            return policy, f"exitCode {exit_code}"
        if event == "PodPending" and not policy.timeout:
            continue
        if event in policy.triggers or "*" in policy.triggers:
            return policy, event if event in policy.triggers else "*"
    return None


def _exit_code(pod: Pod) -> int | None:
    """An init container's exit code matches no policy."""
    container = pod.failed_container
    end = container.state.terminated if container and container in pod.status.container_statuses else None
    return end.exit_code if end else None


def _match(job: Job, task: Task | None, observed: LifecycleEvent) -> tuple[LifecyclePolicy, str] | None:
    event, pod = observed.event, observed.pod
    match = _policy_for(job, task, event, _exit_code(pod) if pod and event == "PodFailed" else None)
    if match is None and lost_its_node(observed):
        # Volcano takes a lost node for a failure, so jobs rely on those policies to be restarted.
        matches = (_policy_for(job, task, "PodFailed", code) for code in (_exit_code(pod) if pod else None, None))
        return next((each for each in matches if each and each[0].action in ("RestartJob", *PARTIAL_RESTARTS)), None)
    return match


def _timer_for(job: Job, task: Task | None, observed: LifecycleEvent, now: float) -> PolicyTimer | None:
    event, replica, pod = observed.event, observed.replica, observed.pod
    match = _match(job, task, observed)
    if match is None:
        return None
    policy, matched_by = match
    action = policy.action
    if action in (None, "ResumeJob") or (action in PARTIAL_RESTARTS and task is None):
        return None
    if action == "RestartPartition" and task and not task.partition_policy:
        return None
    since = now
    if pod and event == "PodPending":
        since, cause = pod.metadata.created + _ROUNDING, f"has been Pending for {policy.timeout}"
    elif event == "PodEvicted":
        cause = eviction_of(observed)
    elif task and pod and event == "TaskFailed":
        cause = f"has had {task.max_retry} or more container restarts{_last_crash(pod)}"
    elif pod:
        finished, cause = pod.finish_time, failure_of(pod) + " after the job lost a pod" * observed.blameless
        since = min(now, finished + _ROUNDING) if finished else now
    else:
        cause = "has completed" if event == "TaskCompleted" else "is only partly running"
    # Whole milliseconds, and never later than `now` without a timeout.
    due = int((since + max(parse_duration(policy.timeout or "0"), 0)) * 1000) / 1000
    return PolicyTimer(
        datetime.fromtimestamp(due, UTC), replica, event, str(action), matched_by, cause, observed.blameless
    )
