"""One row of the list in full: a gang with its pods, a flow with its steps, or a CronJob with its Jobs."""

from collections import Counter
from collections.abc import Mapping

import msgspec

from lahar_api.cronjob import CronJob
from lahar_api.job import Job
from lahar_api.jobflow import JobFlow
from lahar_api.kinds import JOB, POD
from lahar_api.meta import Json, Object
from lahar_api.podgroup import PodGroup
from lahar_dashboard.events import EVENT, Event, events_of
from lahar_dashboard.gangs import Gang, explain, pods_of
from lahar_dashboard.jobs import LISTED_KINDS, PAGE_SIZE
from lahar_dashboard.pods import pod_rows
from lahar_dashboard.rows import Row, id_of
from lahar_dashboard.sight import Sight
from lahar_dashboard.workflows import steps_of
from lahar_kube.store import Store

MOST_EVENTS = 50

_KINDS = {kind.name: kind for kind in LISTED_KINDS}


def detail_of(store: Store, rows: Mapping[str, Row], sight: Sight, row_id: str, now: float) -> Json | None:
    kind, _, key = row_id.partition("/")
    if row_id not in rows or not (subject := store.get(_KINDS[kind], key)):
        return None
    detail: Json = msgspec.to_builtins(rows[row_id])
    events = events_of(store, subject, pods_of(store, subject) if isinstance(subject, Gang) else ())
    detail |= {
        "events": [_event_row(event) for event in reversed(events[:MOST_EVENTS])],
        "eventCount": len(events),
        "eventsGap": sight.gap(EVENT),
    }
    if isinstance(subject, Gang):
        return detail | _of_gang(store, subject, now) | {"podsGap": sight.gap(POD)}
    if isinstance(subject, JobFlow):
        return detail | {"steps": steps_of(subject, _made_by(store, rows, subject))}
    if isinstance(subject, CronJob):
        return detail | {"runs": _made_by(store, rows, subject)[:PAGE_SIZE]}
    return detail


def _of_gang(store: Store, gang: Gang, now: float) -> Json:
    pods, found = pods_of(store, gang), explain(store, gang, {})
    return {
        "group": gang.metadata.name if isinstance(gang, PodGroup) else "",
        "minimum": found.pods.minimum,
        "restarts": found.restarts,
        "phases": _phases(gang),
        "nodes": dict(Counter(pod.spec.node_name for pod in pods if pod.spec.node_name and not pod.finished)),
        "podRows": pod_rows(pods, now),
        "podCount": len(pods),
    }


def _made_by(store: Store, rows: Mapping[str, Row], owner: Object) -> list[Row]:
    made = (rows[id_of(JOB, job.key)] for job in store.owned_by(JOB, owner.metadata.uid))
    return sorted(made, key=lambda row: -row.created)


def _phases(gang: Gang) -> list[tuple[str, float]]:
    if isinstance(gang, Job):
        steps = [(each.status, each.last_transition_time) for each in gang.status.conditions]
    else:
        steps = [(each.type, each.last_transition_time) for each in gang.status.conditions if each.status == "True"]
    dated = [(name, at.timestamp()) for name, at in [("Created", gang.metadata.creation_timestamp), *steps] if at]
    return sorted(dated, key=lambda step: step[1])


def _event_row(event: Event) -> Json:
    about = event.involved_object
    return {
        "id": event.key,
        "seen": event.seen,
        "warning": event.type == "Warning",
        "reason": event.reason,
        "message": event.message,
        "pod": about.name if about.kind == "Pod" else "",
        "count": (event.series or event).count,
    }
