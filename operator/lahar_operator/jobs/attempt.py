"""The current attempt: the record in a job's status, brought up to date with its pods.

Where the pods differ from the record, something has happened. The status write that updates the record also holds
the reaction, so nothing is missed or handled twice, whenever the process is killed.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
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
    """One task's indexes. `created` includes the other two."""

    created: set[int]
    succeeded: set[int]
    failed: set[int]

    def has_finished(self, index: int) -> bool:
        return index in self.succeeded or index in self.failed


@dataclass(slots=True)
class Attempt:
    ledgers: dict[str, Ledger]
    pods: dict[Replica, Pod] = field(default_factory=dict)  # Wanted, and not being deleted.
    doomed: list[Pod] = field(default_factory=list)  # Yet to be deleted.
    leaving: int = 0  # Being deleted, and not counted as finished.
    lifecycle_events: list[LifecycleEvent] = field(default_factory=list)

    @property
    def terminating(self) -> int:
        return len(self.doomed) + self.leaving

    def forget(self, task: str, indexes: Iterable[int]) -> None:
        """Have these replicas start afresh: their pods go, and nothing is raised for that."""
        ledger = self.ledgers[task]
        for index in sorted(indexes):
            ledger.created.discard(index)
            ledger.succeeded.discard(index)
            ledger.failed.discard(index)
            if pod := self.pods.pop(Replica(task, index), None):
                self.doomed.append(pod)

    def evict(self, replica: Replica, pod: Pod | None) -> None:
        self.forget(replica.task, [replica.number])
        self.lifecycle_events.append(LifecycleEvent("PodEvicted", replica, pod))

    def tear_down(self, *, keep_finished: bool) -> None:
        for task, ledger in self.ledgers.items():
            self.forget(task, ledger.created - ledger.succeeded - ledger.failed if keep_finished else ledger.created)

    def counts(self) -> dict[str, Counter[str]]:
        """Return each task's pods by phase. Finished replicas count even when their pods are gone."""
        counts: dict[str, Counter[str]] = {task: Counter() for task in self.ledgers}
        for task, ledger in self.ledgers.items():
            if ledger.succeeded:
                counts[task]["Succeeded"] = len(ledger.succeeded)
            if ledger.failed:
                counts[task]["Failed"] = len(ledger.failed)
        for (task, index), pod in self.pods.items():
            if not self.ledgers[task].has_finished(index):
                counts[task][pod.status.phase] += 1
        return counts

    def records(self) -> dict[str, TaskRecord]:
        return {
            task: TaskRecord(*map(format_indexes, (ledger.created, ledger.succeeded, ledger.failed)))
            for task, ledger in self.ledgers.items()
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
    attempt = Attempt({task.name: _read(job.status.task_records.get(task.name)) for task in job.spec.tasks})
    stopped = is_stopped(job.status)
    sizes = {task.name: task.replicas for task in job.spec.tasks}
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
    seen = set()
    for pod in sorted(pods, key=lambda pod: pod.metadata.name):
        replica = _replica_of(job, pod.metadata.name, sizes)
        seen.add(replica)
        is_surplus = replica is not None and replica.number >= sizes[replica.task] and not stopped
        _sort_in(job, attempt, None if is_surplus or released.has(pod) else replica, pod)

    for task, ledger in attempt.ledgers.items():
        unfinished = sorted(ledger.created - ledger.succeeded - ledger.failed)
        for gone in [Replica(task, index) for index in unfinished if (task, index) not in seen]:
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
        ledgers = {task: _read(job.status.task_records.get(task)) for task in sizes}
    except ValueError:
        return []  # The job is set aside.
    return [
        pod
        for pod in departed
        if pod.metadata.controller_uid == job.metadata.uid
        and (replica := _replica_of(job, pod.metadata.name, sizes))
        and replica.number < sizes[replica.task]
        and not ledgers[replica.task].has_finished(replica.number)
        and _belongs(job, ledgers[replica.task], replica, pod)
        and (_has_finished(pod) or replica.number in ledgers[replica.task].created)
    ]


def _sort_in(job: Job, attempt: Attempt, replica: Replica | None, pod: Pod) -> None:
    """Without a replica, the pod is one that the job has no place for."""
    if replica is None or not _belongs(job, attempt.ledgers[replica.task], replica, pod):
        if pod.metadata.deleting:
            attempt.leaving += 1
        else:
            attempt.doomed.append(pod)
        return
    ledger = attempt.ledgers[replica.task]
    is_open = not ledger.has_finished(replica.number)
    if not pod.metadata.deleting:
        attempt.pods[replica] = pod
        if is_open and pod.finished and not job.finished and disruption_of(pod):
            attempt.evict(replica, pod)  # This dooms the pod, which nothing else would delete.
        else:
            _note(job, attempt, replica, pod)
    elif is_open:
        is_known = replica.number in ledger.created or not job.status.state.phase  # The first record may be deferred.
        if is_known and _has_finished(pod):
            _note(job, attempt, replica, pod)
            return
        attempt.leaving += 1
        if replica.number in ledger.created:
            attempt.evict(replica, pod)


def _read(record: TaskRecord | None) -> Ledger:
    if record is None:
        return Ledger(set(), set(), set())
    succeeded, failed = parse_indexes(record.succeeded), parse_indexes(record.failed)
    return Ledger(parse_indexes(record.created) | succeeded | failed, succeeded, failed)


def _replica_of(job: Job, pod_name: str, tasks: Collection[str]) -> Replica | None:
    """Go by the name, which unlike a label nobody can change."""
    task, _, index = pod_name.removeprefix(f"{job.metadata.name}-").rpartition("-")
    return Replica(task, int(index)) if task in tasks and index.isdecimal() else None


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


def _belongs(job: Job, ledger: Ledger, replica: Replica, pod: Pod) -> bool:
    """Whether the pod is of this attempt: it is on record, or was made since the last teardown or restart."""
    if replica.number in ledger.created:
        return True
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
