"""Nodes in their racks."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from lahar_api.hypernode import HyperNode
from lahar_api.node import Node
from lahar_api.quantities import Amounts, parse_amounts
from lahar_client.views.ordering import natural_order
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
