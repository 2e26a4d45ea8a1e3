"""What each node has and what is taken of it, whether by requests, by shares of cards or by claims."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lahar_api.kinds import POD, RESOURCE_CLAIM
from lahar_api.quantities import Amounts
from lahar_api.shared_gpus import Share, assignment_of
from lahar_client.views.holdings import gpus_in
from lahar_client.views.racks import NodeView
from lahar_dashboard.devices import DeviceId, NodeDevice, is_device_class
from lahar_dashboard.node_use import PODS_ON_NODE, NodeUse
from lahar_dashboard.sight import Sight
from lahar_kube.store import Store


class Gpus(NamedTuple):
    model: str
    access: str  # How pods get them: whole, shared or claimed.
    total: int
    used: int
    free: int | None  # None if not every use is known.


@dataclass(frozen=True)
class Nodes:
    store: Store
    sight: Sight
    use: NodeUse
    devices: Mapping[str, Sequence[NodeDevice]]
    claims: Mapping[DeviceId, int]

    @cached_property
    def sees_all_pods(self) -> bool:
        return not self.sight.gap(POD)

    @cached_property
    def sees_all_claims(self) -> bool:
        return not self.sight.gap(RESOURCE_CLAIM)

    def amounts(self, node: NodeView) -> tuple[Amounts, Amounts]:
        """Return what is used of it, and what it has."""
        used, devices = self.use.by_node.get(node.name, {}), self.devices.get(node.name, ())
        if not devices:
            return used, node.capacity
        claimed = Counter(name for device in devices if device.id in self.claims for name in device.resources)
        return used | dict(claimed), node.capacity | dict(Counter(name for each in devices for name in each.resources))

    def is_known(self, resource: str) -> bool:
        return self.sees_all_claims if is_device_class(resource) else self.sees_all_pods

    def gap(self, resource: str) -> str:
        kind = RESOURCE_CLAIM if is_device_class(resource) else POD
        return self.sight.gap(kind, "nodes may be busier than is shown")

    def shares(self, node: NodeView) -> dict[str, list[Share]]:
        """Return them by the UUID of their card."""
        by_card = defaultdict(list)
        for pod in self.store.find(PODS_ON_NODE, node.name) if node.cards else ():
            with suppress(ValueError):  # The scheduler tells of an annotation that cannot be read.
                for share in (share for container in assignment_of(pod) for share in container):
                    by_card[share.uuid].append(share)
        return by_card

    def gpus(self, node: NodeView) -> list[Gpus]:
        """A shared card is used as soon as any of it is. Nothing is free on a node that takes no pods."""

        def of(model: str, access: str, total: int, used: int, *, is_known: bool, is_sound: bool = True) -> Gpus:
            free = max(total - used, 0) if is_sound and not node.barred else 0
            return Gpus(model or node.gpu_model, access, total, used, free if is_known else None)

        found, shares = [], self.shares(node)
        if whole := gpus_in(node.capacity):
            used = gpus_in(self.use.by_node.get(node.name, {}))
            found.append(of("", "whole", whole, used, is_known=self.sees_all_pods))
        found += (
            of(card.model, "shared", 1, card.uuid in shares, is_known=self.sees_all_pods, is_sound=card.healthy)
            for card in node.cards
        )
        found += (
            of(device.model, "claimed", 1, device.id in self.claims, is_known=self.sees_all_claims)
            for device in self.devices.get(node.name, ())
            if device.is_gpu
        )
        return found
