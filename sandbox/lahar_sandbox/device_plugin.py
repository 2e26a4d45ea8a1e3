"""What Volcano's vGPU device plugin does on a node: it registers the cards, and hands them to the pods that arrive."""

from collections.abc import Iterable

from lahar_api import shared_gpus
from lahar_api.meta import Json
from lahar_api.pod import Pod
from lahar_api.quantities import parse_amount
from lahar_api.shared_gpus import Card, assignment_of, format_assignment, format_cards

_SUCCESS, _FAILED = "success", "failed"


def registered(node: Json, cards: tuple[Card, ...]) -> Json:
    """Return the node as it is once the device plugin has started on it."""
    advertised = {
        shared_gpus.NUMBER: str(sum(card.slots for card in cards)),
        shared_gpus.MEMORY: str(sum(card.memory for card in cards)),
        shared_gpus.CORES: str(shared_gpus.WHOLE * len(cards)),
    }
    status = node["status"] | {part: node["status"][part] | advertised for part in ("capacity", "allocatable")}
    annotations = node["metadata"].get("annotations", {}) | {shared_gpus.REGISTER: format_cards(cards)}
    return node | {"metadata": node["metadata"] | {"annotations": annotations}, "status": status}


def calls_for(pod: Pod) -> list[int]:
    """Return the number of cards in each call that the kubelet makes to admit the pod: one for each container."""
    limits = (each.resources.limits for each in (*pod.spec.init_containers, *pod.spec.containers))
    counts = (parse_amount(shared_gpus.NUMBER, each.get(shared_gpus.NUMBER, 0)) for each in limits)
    return [count for count in counts if count]


def is_served(pod: Pod) -> bool:
    annotations = pod.metadata.annotations
    return annotations.get(shared_gpus.BIND_PHASE) == _SUCCESS and shared_gpus.ASSIGNED in annotations


def allocate(node: str, pods: Iterable[Pod], count: int) -> tuple[Pod | None, dict[str, str], str]:
    """Answer one call. Return the pod that it is taken to be for, that pod's new annotations, and any error.

    The call names no pod, so the one that was given its cards first is taken, as the real plugin does.
    """
    waiting = [
        pod
        for pod in pods
        if pod.status.phase == "Pending"
        and pod.metadata.annotations.get(shared_gpus.ASSIGNED_NODE) == node
        and pod.metadata.annotations.get(shared_gpus.BIND_PHASE) == shared_gpus.ALLOCATING
    ]
    if not waiting:
        return None, {}, "cannot get valid pod"
    pod = min(waiting, key=_assigned_at)
    try:
        left = list(assignment_of(pod, shared_gpus.TO_ALLOCATE))
    except ValueError:
        left = []
    position = next((position for position, shares in enumerate(left) if shares), None)
    if position is None or len(left[position]) != count:
        error = "device request not found" if position is None else "device number not matched"
        return pod, {shared_gpus.BIND_PHASE: _FAILED}, error
    left[position] = ()
    phase = shared_gpus.ALLOCATING if any(left) else _SUCCESS
    return pod, {shared_gpus.TO_ALLOCATE: format_assignment(tuple(left)), shared_gpus.BIND_PHASE: phase}, ""


def _assigned_at(pod: Pod) -> float:
    text = pod.metadata.annotations.get(shared_gpus.ASSIGNED_TIME, "")
    return float(text) if text.isdecimal() else float("inf")
