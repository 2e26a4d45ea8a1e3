"""Kubernetes events, and which of them tell of a job."""

from collections.abc import Sequence
from datetime import datetime

from lahar_api.job import Job
from lahar_api.kinds import Kind
from lahar_api.meta import Model, Object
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


def events_of(store: Store, subject: Job | PodGroup, pods: Sequence[Pod]) -> list[Event]:
    """Return the newest first. A Job's PodGroup and pods are also found by name, as they may be gone by now."""
    meta = subject.metadata
    subjects = [meta.uid, *(pod.metadata.uid for pod in pods)]
    if isinstance(subject, Job):
        subjects.append(f"PodGroup/{meta.namespace}/{group_name(subject)}")
        subjects += (f"Task/{subject.key}-{task.name}" for task in subject.spec.tasks)
    found = {event.key: event for each in subjects for event in store.find(_BY_SUBJECT, each)}
    since_created = (event for event in found.values() if event.seen >= meta.created)  # Not an earlier namesake's.
    return sorted(since_created, key=lambda event: (event.seen, event.key), reverse=True)
