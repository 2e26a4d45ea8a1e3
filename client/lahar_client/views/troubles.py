"""What is wrong with a pod, as its kubelet reports it."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from lahar_api.disruptions import disruption_of
from lahar_api.pod import ContainerStatus, Pod, Terminated

CRASH_LOOP = "CrashLoopBackOff"
RESTARTED = "ContainerRestarted"  # It has failed, and runs again.

_ORDINARY_STARTS = ("", "ContainerCreating", "PodInitializing")


class Trouble(msgspec.Struct, frozen=True, rename="camel"):
    """A pod that has failed, was evicted, cannot start where it was placed, or has a container that fails."""

    pod: str
    node: str
    container: str
    reason: str
    exit_code: int | None = None  # Of the container's latest run that has ended.
    message: str = ""
    exit_reason: str = ""  # Why that run ended, such as OOMKilled,
    exit_time: datetime | None = None  # and when.
    restarts: int = 0
    init: bool = False  # Whether it is an init container.
    waits: bool = False  # Whether the container waits to be started.


def troubles_of(pods: Iterable[Pod]) -> list[Trouble]:
    """The earliest failure comes first, as the later ones often only follow from it. Those that are over come last."""

    def order(trouble: Trouble) -> tuple[bool, float, str]:
        failed_at = trouble.exit_time.timestamp() if trouble.exit_time else float("inf")
        return trouble.reason == RESTARTED, failed_at, trouble.pod

    return sorted(filter(None, map(trouble_of, pods)), key=order)


def trouble_of(pod: Pod) -> Trouble | None:
    if pod.metadata.deleting:
        return None
    name, node, status = pod.metadata.name, pod.spec.node_name, pod.status
    if disruption := disruption_of(pod):
        return Trouble(name, node, "", disruption.reason, message=disruption.message)
    if status.phase == "Failed":
        if (culprit := pod.failed_container) and (end := culprit.state.terminated):
            return _about(pod, culprit, status.reason or end.reason or "Error", end, status.message)
        return Trouble(name, node, "", status.reason or "Failed", message=status.message)
    if pod.finished:
        return None
    found = filter(None, (_of_container(pod, container) for container in status.all_containers))
    return min(found, key=lambda trouble: trouble.reason == RESTARTED, default=None)


def _of_container(pod: Pod, container: ContainerStatus) -> Trouble | None:
    """A container that keeps failing passes through all three states: terminated, waiting and running."""
    waiting, end, last = container.state.waiting, container.state.terminated, container.last_state.terminated
    if end:
        return _about(pod, container, end.reason or "Error", end) if end.exit_code else None
    if waiting and waiting.reason not in _ORDINARY_STARTS:
        # A back-off's own message only repeats the names.
        return _about(pod, container, waiting.reason, last, "" if waiting.reason == CRASH_LOOP else waiting.message)
    return _about(pod, container, RESTARTED, last) if last and last.exit_code else None


def _about(pod: Pod, container: ContainerStatus, reason: str, end: Terminated | None, message: str = "") -> Trouble:
    return Trouble(
        pod=pod.metadata.name,
        node=pod.spec.node_name,
        container=container.name,
        reason=reason,
        exit_code=end.exit_code if end else None,
        message=message,
        exit_reason=end.reason if end else "",
        exit_time=end.finished_at if end else None,
        restarts=container.restart_count,
        init=container in pod.status.init_container_statuses,
        waits=container.state.waiting is not None and reason != RESTARTED,
    )


def trouble_in_words(trouble: Trouble) -> str:
    place = f"{trouble.pod} on node {trouble.node}" if trouble.node else trouble.pod
    return ": ".join(filter(None, (place, what_happened(trouble), trouble.message)))


def in_brief(trouble: Trouble) -> str:
    """What matters most comes first, for where a line is cut short."""
    place = f"{trouble.pod} on node {trouble.node}" if trouble.node else trouble.pod
    return f"{what_happened(trouble)} (pod {place})"


def what_happened(trouble: Trouble) -> str:
    if not trouble.container:
        return trouble.reason
    container = f"{'init container' if trouble.init else 'container'} {trouble.container}"
    exited = f"exited with code {trouble.exit_code}"
    before = "" if trouble.exit_code is None else f" after it {exited} ({trouble.exit_reason or 'Error'})"
    if trouble.reason == RESTARTED:
        words = f"{container} was started again{before}"
    elif trouble.waits:
        words = f"{container} is in {trouble.reason}{before}"
    else:
        words = f"{container} {exited} ({trouble.reason})"
    return words + (f"; restarts: {trouble.restarts}" if trouble.restarts else "")
