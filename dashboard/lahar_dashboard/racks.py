"""Nodes in their racks, and what pods take of each."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from lahar_api.hypernode import HyperNode
from lahar_api.kinds import POD
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.quantities import PODS, Amounts, add_to, parse_amounts
from lahar_api.requests import pod_requests
from lahar_client.views.ordering import natural_order
from lahar_kube.store import Store
from lahar_scheduler.state.network import Network
from lahar_scheduler.state.nodes import NodeTable


class NodeView(msgspec.Struct, frozen=True):
    name: str
    capacity: Amounts
    barred: str  # Why ordinary pods cannot go there, if so.


class Rack(msgspec.Struct, frozen=True):
    name: str  # Empty for the nodes that are in no HyperNode.
    within: str  # The HyperNode above it.
    nodes: list[NodeView]


class NodeUse:
    """Follows a store change by change: there are too many pods to add up for each look."""

    def __init__(self, store: Store) -> None:
        self.by_node: dict[str, Amounts] = {}
        for pod in store.all(POD):
            self._count(None, pod)
        store.listen(POD, self._count)

    def _count(self, old: Pod | None, new: Pod | None) -> None:
        for pod, sign in (old, -1), (new, 1):
            if pod and pod.spec.node_name and not pod.finished:
                use = self.by_node.setdefault(pod.spec.node_name, {})
                add_to(use, pod_requests(pod) | {PODS: 1}, sign)
                if not use[PODS]:
                    del self.by_node[pod.spec.node_name]


def racks_of(nodes: Iterable[Node], hyper_nodes: Iterable[HyperNode]) -> list[Rack]:
    """A node's rack is the lowest HyperNode that holds it, as the scheduler reads them."""
    table = NodeTable()
    rows = {table.row(node.key): node for node in sorted(nodes, key=lambda node: natural_order(node.key))}
    for row, node in rows.items():
        table.put(row, node)
    network = Network({each.key: each for each in hyper_nodes}, table)
    members = defaultdict(list)
    for row, node in rows.items():
        name, within, *_ = *(domain.name for domain in network.holding(row)), "", ""
        members[name, within].append(NodeView(node.key, parse_amounts(node.status.allocatable), _barred(node)))
    racks = (Rack(name, within, views) for (name, within), views in members.items())
    return sorted(racks, key=lambda rack: (not rack.name, natural_order(rack.within), natural_order(rack.name)))


def _barred(node: Node) -> str:
    if node.spec.unschedulable:
        return "cordoned"
    # Only Kubernetes' own taints tell of a node in trouble. GPU nodes often carry others all their life.
    troubles = (taint for taint in node.spec.taints if taint.key.startswith("node.kubernetes.io/"))
    return ", ".join(sorted({taint.key.partition("/")[2] for taint in troubles}))
