"""One JSON line of the log for each job that finishes, be it a Job or another gang."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from lahar_api.finished_jobs import LONGEST_SECONDS, RECORD, FinishedJob, Pods
from lahar_api.job import Job
from lahar_api.job_status import FINAL
from lahar_api.kinds import JOB, POD, POD_GROUP, PRIORITY_CLASS, QUEUE, Kind
from lahar_api.meta import Object, timestamp
from lahar_api.people import person_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.priorities import priority_class_of
from lahar_api.quantities import format_amounts
from lahar_api.queue import lineage
from lahar_api.requests import pod_requests, requests_in, template_usage
from lahar_api.run_times import max_run_time, running_estimate
from lahar_kube.store import Store
from lahar_operator.accounts.holding import end_of, group_key, is_placed, start_of
from lahar_operator.reconciling import Host

log = logging.getLogger(__name__)

DELETED = "Deleted"  # In place of a phase.


@dataclass
class Gang:
    """What is seen of a gang that no Job describes. Its size is the most pods that it had at one time."""

    started: int
    ended: int = 0
    running: dict[str, Pod] = field(default_factory=dict)
    most: list[Pod] = field(default_factory=list)

    def note_size(self) -> None:
        if len(self.running) > len(self.most):
            self.most = list(self.running.values())


def install(host: Host) -> None:
    finishes = _FinishLogger(host.store, host.scheduler_names)
    host.watch(QUEUE, PRIORITY_CLASS)
    host.listen(JOB, finishes.on_job)
    host.listen(POD, finishes.on_pod)
    host.listen(POD_GROUP, finishes.on_group)


def record_of_job(job: Job, store: Store, now: float) -> FinishedJob:
    status, spec = job.status, job.spec
    phase, since = status.state.phase, status.running_since
    seconds = status.seconds_run + (max(0, int(now - since.timestamp())) if since else 0)
    started = next((each.last_transition_time for each in status.conditions if each.status == "Running"), None)
    has_run = started or status.succeeded or status.failed  # A brief job is never seen Running.
    limit = max_run_time(job, list(lineage(spec.queue, lambda name: store.get(QUEUE, name)).values()))
    estimate = running_estimate(job, None) or (limit[0] if limit else None)
    try:
        pods = [Pods(t.replicas, format_amounts(requests_in({**template_usage(t.template)}))) for t in spec.tasks]
    except ValueError:
        pods = []  # It was stored while admission was away, and failed for that template.
    class_name, priority = _priority(spec.priority_class_name, store)
    return FinishedJob(
        namespace=job.metadata.namespace,
        name=job.metadata.name,
        uid=job.metadata.uid,
        queue=spec.queue,
        user=person_of(job),
        phase=phase if phase in FINAL else DELETED,
        submitted=timestamp(job.metadata.created),
        started=started,
        finished=timestamp(now),
        run_seconds=max(seconds, 1 if has_run else 0),
        estimate_seconds=estimate and min(estimate, LONGEST_SECONDS),
        priority_class_name=class_name,
        priority=priority,
        min_available=spec.minimum,
        pods=pods,
    )


def record_of_gang(group: PodGroup, gang: Gang, store: Store, now: float) -> FinishedJob:
    ended, estimate = now if gang.running else gang.ended, running_estimate(None, group)
    sizes = Counter(tuple(sorted(pod_requests(pod).items())) for pod in gang.most)
    class_name, priority = _priority(group.spec.priority_class_name, store)
    return FinishedJob(
        namespace=group.metadata.namespace,
        name=group.metadata.name,
        uid=group.metadata.uid,
        queue=group.spec.queue,
        user=person_of(group),
        phase="Completed" if group.status.phase == "Completed" else DELETED,
        submitted=timestamp(group.metadata.created),
        started=timestamp(gang.started),
        finished=timestamp(ended),
        run_seconds=max(int(ended - gang.started), 1),
        estimate_seconds=estimate and min(estimate, LONGEST_SECONDS),
        priority_class_name=class_name,
        priority=priority,
        min_available=min(group.spec.min_member, len(gang.most)),
        pods=[Pods(count, format_amounts(dict(size))) for size, count in sizes.items()],
    )


class _FinishLogger:
    def __init__(self, store: Store, scheduler_names: frozenset[str]) -> None:
        self._store, self._names = store, scheduler_names
        self._gangs: dict[str, Gang] = {}

    def on_job(self, old: Job | None, new: Job | None) -> None:
        if old and old.status.state.phase not in FINAL and (not new or new.status.state.phase in FINAL):
            _log_finished(JOB, record_of_job(new or old, self._store, time.time()))

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not (pod and is_placed(pod, self._names)) or JOB.is_target_of(pod.metadata.controller):
            return
        key, now = group_key(pod), time.time()
        if new and not new.finished:
            gang = self._gangs.setdefault(key, Gang(start_of(pod)))
            gang.started, gang.running[pod.metadata.uid] = min(gang.started, start_of(pod)), pod
        elif key in self._gangs and pod.metadata.uid in (gang := self._gangs[key]).running:
            gang.note_size()
            del gang.running[pod.metadata.uid]
            gang.ended = max(gang.ended, min(end_of(pod, now), int(now)))
            if not (gang.running or self._store.get(POD_GROUP, key)):
                del self._gangs[key]

    def on_group(self, old: PodGroup | None, new: PodGroup | None) -> None:
        if old and (not new or new.status.phase == "Completed") and (gang := self._gangs.pop(old.key, None)):
            gang.note_size()
            _log_finished(POD_GROUP, record_of_gang(new or old, gang, self._store, time.time()))


def _priority(class_name: str, store: Store) -> tuple[str, int]:
    """The class that the scheduler goes by, which may be the cluster's default, and its value."""
    found = priority_class_of(class_name, {each.key: each for each in store.all(PRIORITY_CLASS)})
    return (found.key, found.value) if found else (class_name, 0)


def _log_finished(kind: Kind[Object], job: FinishedJob) -> None:
    fields = {"record": RECORD, "kind": kind.name, **msgspec.to_builtins(job)}
    log.info("%s %s/%s has finished", kind.name, job.namespace, job.name, extra={"fields": fields, "as_json": True})
