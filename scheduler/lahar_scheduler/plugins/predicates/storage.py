"""Claims and volumes, who mounts them, and the bindings that placements have assumed."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from lahar_api.meta import Object
from lahar_api.quantities import parse_amount
from lahar_api.storage import (
    BIND_COMPLETED,
    CsiDriver,
    CsiNode,
    CsiStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from lahar_scheduler.state.gangs import Member

_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"

StorageObject = PersistentVolumeClaim | PersistentVolume | StorageClass | CsiNode | CsiDriver | CsiStorageCapacity


@dataclass(frozen=True, slots=True)
class AssumedVolume:
    """A claim will get this volume or, with none, one that is provisioned for this node."""

    claim: str
    volume: str
    node: str


@dataclass(frozen=True, slots=True)
class Setback:
    """A claim failed to bind. It rests for a while, and then other nodes are preferred."""

    what: str
    until: float
    failures: Counter[str]  # By node.


class Storage:
    def __init__(self) -> None:
        self.claims: dict[str, PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.volumes_version = 0
        self.classes: dict[str, StorageClass] = {}
        self.csi_nodes: dict[str, CsiNode] = {}
        self.drivers: dict[str, CsiDriver] = {}
        self.capacities: dict[str, CsiStorageCapacity] = {}
        self.users: dict[str, set[Member]] = defaultdict(set)  # Members with a node, by claim.
        self.mounts: dict[int, int] = defaultdict(int)  # By row; an upper bound on what is attached.
        self.assumed: dict[str, AssumedVolume] = {}
        self.assumed_volumes: set[str] = set()
        self.setbacks: dict[str, Setback] = {}  # By claim.

    def put(self, obj: StorageObject, *, exists: bool) -> None:
        table: dict[str, Object] = getattr(self, _TABLES[type(obj)])
        if exists:
            table[obj.key] = obj
        else:
            table.pop(obj.key, None)
        self.volumes_version += isinstance(obj, PersistentVolume)
        if isinstance(obj, PersistentVolumeClaim) and (is_bound(obj) or not exists):
            self.setbacks.pop(obj.key, None)

    def claims_of(self, member: Member) -> list[PersistentVolumeClaim]:
        return [self.claims[key] for key in member.claims if key in self.claims]

    def count(self, member: Member, sign: int) -> None:
        self.mounts[member.row] += sign * len(member.claims)
        for claim in member.claims:
            if sign > 0:
                self.users[claim].add(member)
            else:
                self.users[claim].remove(member)
                if not self.users[claim]:
                    del self.users[claim]

    def assume(self, choice: AssumedVolume) -> None:
        self.assumed[choice.claim] = choice
        self.assumed_volumes.add(choice.volume)

    def retract(self, claim: str) -> None:
        if choice := self.assumed.pop(claim, None):
            self.assumed_volumes.discard(choice.volume)


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return bool(claim.spec.volume_name) and BIND_COMPLETED in claim.metadata.annotations


def size_of(claim: PersistentVolumeClaim) -> int:
    return parse_amount("storage", claim.spec.resources.requests.get("storage", 0))


def class_name(obj: PersistentVolumeClaim | PersistentVolume) -> str:
    return obj.metadata.annotations.get(_OLD_CLASS) or obj.spec.storage_class_name or ""


_TABLES: dict[type[Object], str] = {
    PersistentVolumeClaim: "claims",
    PersistentVolume: "volumes",
    StorageClass: "classes",
    CsiNode: "csi_nodes",
    CsiDriver: "drivers",
    CsiStorageCapacity: "capacities",
}
