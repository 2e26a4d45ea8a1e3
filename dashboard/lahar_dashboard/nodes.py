"""What each node has and what is taken of it, whether by requests, by shares of cards or by claims."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lahar_api.kinds import POD, RESOURCE_CLAIM
from lahar_api.quantities import Amounts
from lahar_api.shared_gpus import Share
from lahar_client.views.devices import DeviceId, NodeDevice, is_device_class
from lahar_client.views.gpus import Gpus, gpus_of_node, shares_by_card
from lahar_client.views.racks import NodeView
from lahar_dashboard.node_use import PODS_ON_NODE, NodeUse
from lahar_dashboard.sight import Sight
from lahar_kube.store import Store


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
        return shares_by_card(self.store.find(PODS_ON_NODE, node.name) if node.cards else ())

    def gpus(self, node: NodeView) -> list[Gpus]:
        return gpus_of_node(
            node,
            self.devices.get(node.name, ()),
            self.use.by_node.get(node.name, {}),
            self.shares(node),
            self.claims,
            sees_all_pods=self.sees_all_pods,
            sees_all_claims=self.sees_all_claims,
        )
