"""Members: pods, and stand-ins for a Job's pods that do not exist, in the states that the scheduler tells apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lahar_api import keys
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_scheduler.state.shapes import Shape

if TYPE_CHECKING:
    from lahar_scheduler.state.gangs import Gang, Hold, Subgroup
    from lahar_scheduler.state.neighbours import Selection

NO_ROW = -1


@dataclass(frozen=True, slots=True, eq=False)
class State:
    name: str
    stays: bool = False  # Takes room from its node's future, and from its queue.
    occupies: bool = False  # Takes room from its node now.
    bound: bool = False
    counts: bool = False  # Towards its gang's minimum.


ABSENT = State("absent")
GATED = State("gated")
PENDING = State("pending")
NOMINATED = State("nominated", stays=True, counts=True)
RESERVED = State("reserved", stays=True, occupies=True, counts=True)
BINDING = State("binding", stays=True, occupies=True, bound=True, counts=True)
BOUND = State("bound", stays=True, occupies=True, bound=True, counts=True)
RUNNING = State("running", stays=True, occupies=True, bound=True, counts=True)
LEAVING = State("leaving", occupies=True, bound=True)
STUCK = State("stuck", stays=True, occupies=True, bound=True)  # Long past its grace period: nobody waits for it.
SUCCEEDED = State("succeeded", counts=True)
FAILED = State("failed")
SPENT = State("spent", counts=True)  # A Job's failed replica: no other will come, so the gang must not wait for it.


class Member:
    __slots__ = (
        "bound_at",
        "claims",
        "gang",
        "held_back",
        "hold",
        "index",
        "nominated",
        "pod",
        "priority",
        "real",
        "role",
        "row",
        "selections",
        "shape",
        "state",
        "subgroup",
    )

    def __init__(self, pod: Pod, shape: Shape, *, held_back: bool = False) -> None:
        meta = pod.metadata
        self.pod = pod
        self.shape = shape
        self.real = bool(meta.uid)
        self.held_back = held_back  # A stand-in for a pod that waits for other tasks.
        self.role = meta.annotations.get(keys.TASK_NAME) or meta.labels.get(keys.TASK_NAME, "")
        self.priority = _priority(pod)
        self.index = _index(meta.name)
        self.claims = _claims(pod)
        self.state = ABSENT
        self.row = NO_ROW
        self.bound_at = 0.0  # Known only for pods that this process bound.
        self.gang: Gang | None = None
        self.subgroup: Subgroup | None = None
        self.hold: Hold | None = None
        self.selections: tuple[Selection, ...] = ()
        self.nominated = pod.status.nominated_node_name

    @property
    def name(self) -> str:
        return self.pod.metadata.name

    @property
    def awaited(self) -> bool:
        """Whether it stands in for a pod that is being created."""
        return not self.real and not self.held_back

    @property
    def plain(self) -> bool:
        """Whether its own requests and the node are all that decide where it may run."""
        return not (self.shape.rules or self.shape.ports or self.claims or any(each.owners for each in self.selections))


def _priority(pod: Pod) -> int:
    try:
        return int(pod.metadata.annotations[keys.TASK_PRIORITY])
    except (KeyError, ValueError):
        return 1 if pod.spec.priority is None else pod.spec.priority


def _index(name: str) -> int:
    last = name.rpartition("-")[2]
    return int(last) if last.isdecimal() else 0


def _claims(pod: Pod) -> tuple[str, ...]:
    names = (
        source.claim_name if (source := volume.persistent_volume_claim) else f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim or volume.ephemeral
    )
    return tuple(dict.fromkeys(key_of(pod.metadata.namespace, name) for name in names)) if pod.spec.volumes else ()
