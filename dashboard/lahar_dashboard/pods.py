"""The pods of one job, each with its containers."""

from collections.abc import Iterable

from lahar_api.keys import RETRY_COUNT
from lahar_api.meta import Json
from lahar_api.pod import ContainerState, ContainerStatus, Pod
from lahar_client.views.ordering import natural_order
from lahar_client.views.troubles import trouble_of, what_happened
from lahar_dashboard.gangs import is_current

MOST_PODS = 200

_STANDINGS = {"Pending": "waiting", "Running": "running", "Succeeded": "completed", "Failed": "failed"}


def pod_rows(pods: Iterable[Pod], now: float) -> list[Json]:
    """Those in trouble come first, and then those that wait."""

    def order(pod: Pod) -> tuple[object, ...]:
        return trouble_of(pod) is None, pod.status.phase != "Pending", natural_order(pod.key)

    return [_row(pod, now) for pod in sorted(pods, key=order)[:MOST_PODS]]


def _row(pod: Pod, now: float) -> Json:
    status, trouble = pod.status, trouble_of(pod)
    troubled = trouble and not pod.finished and is_current(trouble, now)
    # A job restarts by making new pods, whose containers count from zero again.
    retries = pod.metadata.annotations.get(RETRY_COUNT, "")
    return {
        "name": pod.metadata.name,
        "phase": "Terminating" if pod.metadata.deleting else status.phase,
        "standing": "troubled" if troubled else "stopped" if pod.metadata.deleting else _STANDINGS.get(status.phase),
        "node": pod.spec.node_name,
        "attempt": int(retries[:9]) + 1 if retries.isdecimal() else 1,
        "summary": ": ".join(filter(None, (what_happened(trouble), trouble.message))) if trouble else "",
        "containers": [_container(each, each in status.init_container_statuses) for each in status.all_containers],
    }


def _container(status: ContainerStatus, is_init: bool) -> Json:
    return {
        "name": status.name + " (init)" * is_init,
        "state": _in_words(status.state) or "Running",
        "lastState": _in_words(status.last_state),
        "restarts": status.restart_count,
    }


def _in_words(state: ContainerState) -> str:
    if end := state.terminated:
        return f"{end.reason or 'Terminated'}, exit code {end.exit_code}"
    return (state.waiting.reason or "Waiting") if state.waiting else ""
