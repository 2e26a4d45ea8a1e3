"""The current attempt: the record in a job's status, brought up to date with its pods.

Where the pods differ from the record, something has happened. The status write that updates the record also holds
the reaction, so nothing is missed or handled twice, whenever the process is killed.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from lahar_api import keys
from lahar_api.disruptions import Disruption, disruption_of
from lahar_api.indexes import format_indexes, parse_indexes
from lahar_api.job import Job, Trigger
from lahar_api.job_status import JobStatus, TaskRecord
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.releases import Release, parse_release

JOB_VERSION = "volcano.sh/job-version"
_OUT_OF_SYNC = "volcano.sh/controller-out-of-sync"  # Volcano's mark on a pod that it is about to delete.
# A kubelet that has stopped a pod deletes it again, with no grace. That moves its deletionTimestamp to after its end.
_LAST_DELETE_SECONDS = 30


class Replica(NamedTuple):
    task: str
    number: int


class LifecycleEvent(NamedTuple):
    event: Trigger
    replica: Replica
    pod: Pod | None = None
    disruption: Disruption | None = None  # What evicted the pod, unless somebody simply deleted it.
    blameless: bool = False  # A restart for it costs no retry.


@dataclass(slots=True)
class Ledger:
    """One task's indexes, and their pods. `created` includes `succeeded` and `failed`."""

    created: set[int]
    succeeded: set[int]
    failed: set[int]
    deferred: set[int]  # They would have pods but for the limit, so they await no other task any more.
    pods: dict[int, Pod] = field(default_factory=dict)  # Wanted, and not being deleted.

    def has_finished(self, index: int) -> bool:
        return index in self.succeeded or index in self.failed

    def counts(self) -> Counter[str]:
        finished = self.succeeded | self.failed
        counts = Counter([pod.status.phase for index, pod in self.pods.items() if index not in finished])
        for phase, indexes in (("Succeeded", self.succeeded), ("Failed", self.failed)):
            if indexes:
                counts[phase] += len(indexes)
        return counts


@dataclass(slots=True)
class Attempt:
    ledgers: dict[str, Ledger]
    doomed: list[Pod] = field(default_factory=list)  # Yet to be deleted.
    leaving: int = 0  # Being deleted, and not counted as finished.
    lifecycle_events: list[LifecycleEvent] = field(default_factory=list)
    _counts: dict[str, Counter[str]] | None = None  # After the survey, only `forget` changes them.

    @property
    def terminating(self) -> int:
        return len(self.doomed) + self.leaving

    @property
    def pods(self) -> list[Pod]:
        return list(chain.from_iterable(ledger.pods.values() for ledger in self.ledgers.values()))

    def pod_of(self, replica: Replica) -> Pod | None:
        return self.ledgers[replica.task].pods.get(replica.number)

    def forget(self, task: str, indexes: Iterable[int]) -> None:
        """Have these replicas start afresh: their pods go, and nothing is raised for that."""
        ledger, in_order = self.ledgers[task], sorted(indexes)
        for recorded in (ledger.created, ledger.succeeded, ledger.failed, ledger.deferred):
            recorded.difference_update(in_order)
        self.doomed += [ledger.pods.pop(index) for index in in_order if index in ledger.pods]
        self._counts = None

    def evict(self, replica: Replica, pod: Pod | None) -> None:
        self.forget(replica.task, [replica.number])
        self.lifecycle_events.append(LifecycleEvent("PodEvicted", replica, pod))

    def tear_down(self, *, keep_finished: bool) -> None:
        for task, ledger in self.ledgers.items():
            self.forget(task, ledger.created - ledger.succeeded - ledger.failed if keep_finished else ledger.created)
            ledger.deferred.clear()

    def counts(self) -> dict[str, Counter[str]]:
        """Return each task's pods by phase. Finished replicas count even when their pods are gone."""
        if self._counts is None:
            self._counts = {task: ledger.counts() for task, ledger in self.ledgers.items()}
        return self._counts

    def records(self) -> dict[str, TaskRecord]:
        return {
            task: TaskRecord(*map(format_indexes, (each.created, each.succeeded, each.failed, each.deferred)))
            for task, each in self.ledgers.items()
        }


def is_stopped(status: JobStatus) -> bool:
    """Whether the job may have no unfinished pod, no PodGroup and no plugin objects."""
    phase = status.state.phase
    return status.torn_down if phase == "Restarting" else phase not in ("", "Pending", "Running")


def release_mark(job: Job, group: PodGroup | None) -> str:
    released = group.metadata.annotations.get(keys.RELEASED_PODS) if group else None
    return hashlib.sha256(released.encode()).hexdigest()[:16] if released else job.status.last_release


def survey(job: Job, pods: Collection[Pod], group: PodGroup | None, departed: Collection[Pod] = ()) -> Attempt:
    """Compare the record with the pods. `departed` are deleted pods as they were last seen, oldest view first.

    Raise ValueError if the record is malformed.
    """
    stopped = is_stopped(job.status)
    sizes = {task.name: task.replicas for task in job.spec.tasks}
    attempt = Attempt({task: _read(job.status.task_records.get(task), size) for task, size in sizes.items()})
    if not stopped:
        for task, ledger in attempt.ledgers.items():
            attempt.forget(task, [index for index in ledger.created if index >= sizes[task]])
    released = _forget_released(job, attempt, group)
    completed = {task for task, ledger in attempt.ledgers.items() if len(ledger.succeeded) >= sizes[task]}

    last_seen = {}
    for pod in unrecorded(job, departed):
        if replica := _replica_of(job, pod.metadata.name, sizes):
            last_seen[replica] = pod
            if _has_finished(pod):
                _note(job, attempt, replica, pod)
    seen = _sort_in(job, attempt, pods, released)

    for task, ledger in attempt.ledgers.items():
        ledger.deferred -= ledger.created
        for index in sorted(ledger.created - seen[task] - ledger.succeeded - ledger.failed):
            gone = Replica(task, index)
            attempt.evict(gone, last_seen.get(gone))
        if task not in completed and len(ledger.succeeded) >= sizes[task]:
            attempt.lifecycle_events.append(LifecycleEvent("TaskCompleted", Replica(task, max(ledger.succeeded))))
    if stopped:
        attempt.tear_down(keep_finished=True)
    return attempt


def unrecorded(job: Job, departed: Collection[Pod]) -> list[Pod]:
    """Return those of the departed pods whose end the record should show and does not."""
    if not departed:
        return []
    sizes = {task.name: task.replicas for task in job.spec.tasks}
    try:
        ledgers = {task: _read(job.status.task_records.get(task), size) for task, size in sizes.items()}
    except ValueError:
        return []  # The job is set aside.
    return [
        pod
        for pod in departed
        if pod.metadata.controller_uid == job.metadata.uid
        and (replica := _replica_of(job, pod.metadata.name, sizes))
        and replica.number < sizes[replica.task]
        and not ledgers[replica.task].has_finished(replica.number)
        and (replica.number in ledgers[replica.task].created or (_is_of_this_attempt(job, pod) and _has_finished(pod)))
    ]


def _sort_in(job: Job, attempt: Attempt, pods: Collection[Pod], released: Release) -> dict[str, set[int]]:
    """Return each task's indexes that have a pod. Most pods of a large job have no news, and must cost little."""
    sizes, stopped = {task.name: task.replicas for task in job.spec.tasks}, is_stopped(job.status)
    seen: dict[str, set[int]] = {task: set() for task in sizes}
    prefix = f"{job.metadata.name}-"
    for pod in sorted(pods, key=attrgetter("metadata.name")):
        meta = pod.metadata
        task, index = _split(meta.name, prefix)
        ledger = attempt.ledgers.get(task)
        if ledger:
            seen[task].add(index)
        if (
            ledger is None
            or (index >= sizes[task] and not stopped)
            or (released.names and released.has(pod))
            or not (index in ledger.created or _is_of_this_attempt(job, pod))
        ):
            if meta.deletion_timestamp:
                attempt.leaving += 1
            else:
                attempt.doomed.append(pod)
        elif meta.deletion_timestamp or (pod.finished and not ledger.has_finished(index)):
            _note_end(job, attempt, Replica(task, index), pod)
        else:
            ledger.created.add(index)
            ledger.pods[index] = pod
    return seen


def _note_end(job: Job, attempt: Attempt, replica: Replica, pod: Pod) -> None:
    """The pod is being deleted, or has finished since the record was written."""
    ledger = attempt.ledgers[replica.task]
    if not pod.metadata.deleting:
        ledger.pods[replica.number] = pod
        if not job.finished and disruption_of(pod):
            attempt.evict(replica, pod)  # This dooms the pod, which nothing else would delete.
        else:
            _note(job, attempt, replica, pod)
    elif not ledger.has_finished(replica.number):
        is_known = replica.number in ledger.created or not job.status.state.phase  # The first record may be deferred.
        if is_known and _has_finished(pod):
            _note(job, attempt, replica, pod)
            return
        attempt.leaving += 1
        if replica.number in ledger.created:
            attempt.evict(replica, pod)


def _read(record: TaskRecord | None, replicas: int) -> Ledger:
    if record is None:
        return Ledger(set(), set(), set(), set())
    succeeded, failed = parse_indexes(record.succeeded), parse_indexes(record.failed)
    created = parse_indexes(record.created) | succeeded | failed
    return Ledger(created, succeeded, failed, parse_indexes(record.deferred, below=replicas))


def _replica_of(job: Job, pod_name: str, tasks: Collection[str]) -> Replica | None:
    task, index = _split(pod_name, f"{job.metadata.name}-")
    return Replica(task, index) if task in tasks else None


def _split(pod_name: str, prefix: str) -> tuple[str, int]:
    """Go by the name, which unlike a label nobody can change. One without an index names no task."""
    task, _, index = pod_name.removeprefix(prefix).rpartition("-")
    return (task, int(index)) if index.isdecimal() else ("", 0)


def _forget_released(job: Job, attempt: Attempt, group: PodGroup | None) -> Release:
    """Return the pods that the scheduler gave back. Their indexes are forgotten once for each release."""
    text = group.metadata.annotations.get(keys.RELEASED_PODS, "") if group else ""
    released = parse_release(text, {f"{job.metadata.name}-{task.name}": task.replicas for task in job.spec.tasks})
    if release_mark(job, group) != job.status.last_release:
        for name in sorted(released.names):
            replica = _replica_of(job, name, attempt.ledgers)
            if replica and not attempt.ledgers[replica.task].has_finished(replica.number):
                attempt.forget(replica.task, [replica.number])
    return released


def _is_of_this_attempt(job: Job, pod: Pod) -> bool:
    """Whether a pod that is not on record was made since the last teardown or restart."""
    if _is_taken_over(job):
        return _OUT_OF_SYNC not in pod.metadata.annotations
    return _stamp(pod, JOB_VERSION) >= job.status.version and _stamp(pod, keys.RETRY_COUNT) >= job.status.retry_count


def _is_taken_over(job: Job) -> bool:
    """A job that Volcano has run has no record, and may run pods of an older version."""
    return not job.status.task_records and job.status.state.phase != ""


def _stamp(pod: Pod, annotation: str) -> int:
    text = pod.metadata.annotations.get(annotation, "")
    return int(text) if text.isdecimal() and len(text) <= 10 else 0


def _note(job: Job, attempt: Attempt, replica: Replica, pod: Pod) -> None:
    ledger = attempt.ledgers[replica.task]
    ledger.created.add(replica.number)
    if not pod.finished or ledger.has_finished(replica.number):
        return
    if pod.status.phase == "Succeeded":
        ledger.succeeded.add(replica.number)
        return
    ledger.failed.add(replica.number)
    if not (_is_taken_over(job) and _stamp(pod, JOB_VERSION) < job.status.version):
        attempt.lifecycle_events.append(LifecycleEvent("PodFailed", replica, pod))


def _has_finished(pod: Pod) -> bool:
    """Whether it came to its own end. A pod that ends while it is being deleted was evicted, whatever its exit code."""
    meta = pod.metadata
    if not pod.finished or disruption_of(pod):
        return False
    if meta.deletion_timestamp is None:
        return True
    grace, finished = meta.deletion_grace_period_seconds or _LAST_DELETE_SECONDS, pod.finish_time
    return finished is not None and finished < meta.deletion_timestamp.timestamp() - grace
