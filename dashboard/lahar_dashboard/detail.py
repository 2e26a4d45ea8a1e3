"""One job, with its pods, events and timeline."""

from collections import Counter
from datetime import datetime

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP
from lahar_api.meta import Json
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_client.views.ordering import natural_order
from lahar_dashboard.events import Event, events_of
from lahar_dashboard.jobs import explain, pods_of, row_of
from lahar_kube.store import Store

MOST_PODS, MOST_EVENTS = 200, 50

_TELLING_FIRST = {"Failed": 0, "Pending": 1}


def detail_of(store: Store, job_id: str) -> Json | None:
    kind, _, key = job_id.partition("/")
    subject = store.get(POD_GROUP, key) if kind == POD_GROUP.name else store.get(JOB, key)
    if subject is None:
        return None
    pods = sorted(pods_of(store, subject), key=_pod_order)
    events = events_of(store, subject, pods)
    return row_of(explain(store, subject)) | {
        "timeline": _timeline(subject),
        "nodes": dict(Counter(pod.spec.node_name for pod in pods if pod.spec.node_name and not pod.finished)),
        "podRows": [_pod_row(pod) for pod in pods[:MOST_PODS]],
        "podCount": len(pods),
        "events": [_event_row(event) for event in events[:MOST_EVENTS]],
        "eventCount": len(events),
    }


def _timeline(subject: Job | PodGroup) -> list[tuple[str, datetime]]:
    if isinstance(subject, Job):
        steps = [(each.status, each.last_transition_time) for each in subject.status.conditions]
    else:
        steps = [(each.type, each.last_transition_time) for each in subject.status.conditions if each.status == "True"]
    dated = [(name, at) for name, at in [("Created", subject.metadata.creation_timestamp), *steps] if at]
    return sorted(dated, key=lambda step: step[1])


def _pod_order(pod: Pod) -> tuple[int, str, str]:
    return _TELLING_FIRST.get(pod.status.phase, len(_TELLING_FIRST)), *natural_order(pod.key)


def _pod_row(pod: Pod) -> Json:
    return {
        "name": pod.metadata.name,
        "phase": "Terminating" if pod.metadata.deleting else pod.status.phase,
        "node": pod.spec.node_name,
        "restarts": sum(each.restart_count for each in pod.status.container_statuses),
    }


def _event_row(event: Event) -> Json:
    about = event.involved_object
    return {
        "seen": event.seen,
        "warning": event.type == "Warning",
        "reason": event.reason,
        "message": event.message,
        "pod": about.name if about.kind == "Pod" else "",
        "count": (event.series or event).count,
    }
