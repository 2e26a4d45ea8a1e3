"""Nodes in their racks."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from lahar_api.hypernode import HyperNode
from lahar_api.node import Node
from lahar_api.quantities import Amounts, parse_amounts
from lahar_api.reservation import Reservation
from lahar_api.shared_gpus import Card, cards_of
from lahar_client.views.ordering import natural_order
from lahar_scheduler.state.network import Network
from lahar_scheduler.state.nodes import NodeTable

# Set by NVIDIA's and AMD's node labellers, by GKE, and by Karpenter and eksctl on AWS.
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)


class NodeView(msgspec.Struct, frozen=True):
    name: str
    capacity: Amounts
    barred: str  # Why ordinary pods cannot go there, if so.
    gpu_model: str
    cards: tuple[Card, ...]  # Those that pods share.


class Rack(msgspec.Struct, frozen=True):
    name: str  # Empty for the nodes that are in no HyperNode.
    within: str  # The HyperNode above it.
    nodes: list[NodeView]


def racks_of(
    nodes: Iterable[Node], hyper_nodes: Iterable[HyperNode], reservations: Iterable[Reservation] = ()
) -> list[Rack]:
    """A node's rack is the lowest HyperNode that holds it, as the scheduler reads them."""
    table = NodeTable()
    rows = {table.row(node.key): node for node in sorted(nodes, key=lambda node: natural_order(node.key))}
    for row, node in rows.items():
        table.put(row, node)
    network = Network({each.key: each for each in hyper_nodes}, table)
    reserved = {
        node: "booked" if each.spec.queues else "maintenance"
        for each in reservations
        if each.status.phase == "Active"
        for node in each.status.nodes
    }
    members = defaultdict(list)
    for row, node in rows.items():
        name, within, *_ = *(domain.name for domain in network.holding(row)), "", ""
        members[name, within].append(_view(node, reserved.get(node.key, "")))
    racks = (Rack(name, within, views) for (name, within), views in members.items())
    return sorted(racks, key=lambda rack: (not rack.name, natural_order(rack.within), natural_order(rack.name)))


def _view(node: Node, reserved: str) -> NodeView:
    labels = node.metadata.labels
    model = next((labels[label] for label in _MODEL_LABELS if label in labels), "")
    try:
        cards = cards_of(node)
    except ValueError:  # The scheduler gives out none of them either.
        cards = ()
    return NodeView(node.key, parse_amounts(node.status.allocatable), _barred(node) or reserved, model, cards)


def _barred(node: Node) -> str:
    if node.spec.unschedulable:
        return "cordoned"
    # Only Kubernetes' own taints tell of a node in trouble. GPU nodes often carry others all their life.
    troubles = (taint for taint in node.spec.taints if taint.key.startswith("node.kubernetes.io/"))
    return ", ".join(sorted({taint.key.partition("/")[2] for taint in troubles}))
