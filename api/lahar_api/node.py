"""Nodes, their taints, and the tolerations that answer them."""

from datetime import datetime

from lahar_api.meta import Model, Object
from lahar_api.quantities import ResourceList


class Taint(Model, frozen=True):
    key: str
    effect: str
    value: str = ""
    time_added: datetime | None = None


class Toleration(Model, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )


class NodeSpec(Model, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeImage(Model, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeStatus(Model, frozen=True):
    allocatable: ResourceList = {}
    images: tuple[NodeImage, ...] = ()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()
