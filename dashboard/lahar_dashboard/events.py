"""Kubernetes events, and which of them tell of a job."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD, Kind
from lahar_api.meta import Model, Object, key_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.replicas import group_name
from lahar_kube.store import Index, Store


class Reference(Model, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Series(Model, frozen=True):
    count: int = 1
    last_observed_time: datetime | None = None


class Event(Object, frozen=True):
    involved_object: Reference = Reference()
    type: str = "Normal"
    reason: str = ""
    message: str = ""
    count: int = 1
    last_timestamp: datetime | None = None
    series: Series | None = None  # Newer components write this in place of the two above.

    @property
    def seen(self) -> float:
        last = self.series.last_observed_time if self.series else self.last_timestamp
        return last.timestamp() if last else self.metadata.created


def _subjects(event: Event) -> tuple[str, ...]:
    about, namespace = event.involved_object, event.metadata.namespace
    if about.kind == "Pod":
        return about.uid, f"Task/{namespace}/{about.name.rpartition('-')[0]}"
    return about.uid, f"{about.kind}/{namespace}/{about.name}"


EVENT = Kind("v1", "Event", "events", Event)
_BY_SUBJECT = Index(EVENT, _subjects)
_JOBS_BY_POD_PREFIX = Index(JOB, lambda job: [f"{job.metadata.name}-{task.name}" for task in job.spec.tasks])


def events_of(store: Store, subject: Object, pods: Sequence[Pod]) -> list[Event]:
    """Return the newest first. A Job's PodGroup and pods are also found by name, as they may be gone by now."""
    meta = subject.metadata
    subjects = [meta.uid, *(pod.metadata.uid for pod in pods)]
    if isinstance(subject, Job):
        subjects.append(f"PodGroup/{meta.namespace}/{group_name(subject)}")
    elif isinstance(subject, PodGroup):  # It is shown as its owner.
        subjects += (owner.uid for owner in meta.owner_references)
    found = {event.key: event for each in subjects for event in store.find(_BY_SUBJECT, each)}
    if isinstance(subject, Job):
        found |= {event.key: event for event in _of_departed_pods(store, subject)}
    return sorted(found.values(), key=lambda event: (event.seen, event.key), reverse=True)


def jobs_with_pod_named(store: Store, name: str) -> list[Job]:
    """Job `a` with task `b-c` gives its pods the same names as job `a-b` with task `c`."""
    prefix, _, index = name.rpartition("-")
    return list(store.find(_JOBS_BY_POD_PREFIX, prefix)) if index.isdecimal() else []


def _of_departed_pods(store: Store, job: Job) -> Iterator[Event]:
    """An event names its pod but not the pod's owner, so it counts only if nothing else can have had that name."""
    meta, has_lost_pods = job.metadata, job.status.version > 0
    for task in job.spec.tasks:
        record = job.status.task_records.get(task.name)
        for event in store.find(_BY_SUBJECT, f"Task/{job.key}-{task.name}"):
            name = event.involved_object.name
            claimants = [each for each in jobs_with_pod_named(store, name) if each.metadata.namespace == meta.namespace]
            if pod := store.get(POD, key_of(meta.namespace, name)):
                may_be_its_own = has_lost_pods and pod.metadata.controller_uid == meta.uid
            else:
                may_be_its_own = has_lost_pods or bool(record and record.created)
            if may_be_its_own and len(claimants) == 1 and event.seen >= meta.created:
                yield event
