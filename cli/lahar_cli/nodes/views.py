"""How each node stands."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from lahar_api import keys
from lahar_api.hypernode import HyperNode
from lahar_api.meta import key_of
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, sum_of
from lahar_api.requests import pod_requests
from lahar_client.views.explanations import owner_of
from lahar_client.views.holdings import gpus_in
from lahar_client.views.racks import racks_of


class NodeView(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    rack: str
    gpu_model: str
    state: str
    allocatable: Amounts
    used: Amounts | None  # None for a user who may not list all pods.
    jobs: list[str]  # As namespace/name, and the gangs of other workloads as namespace/kind/name.

    @property
    def takes_pods(self) -> bool:
        return self.state in ("Ready", "Idle", "InUse", "Full")


def node_views(nodes: Sequence[Node], hyper_nodes: Iterable[HyperNode], pods: Iterable[Pod] | None) -> list[NodeView]:
    """In the order of their racks, and within a rack by GPU model."""
    hosted = defaultdict(list)
    for pod in pods or ():
        if not pod.finished:
            hosted[pod.spec.node_name].append(pod)
    views = []
    for rack in racks_of(nodes, hyper_nodes):
        for node in sorted(rack.nodes, key=lambda node: node.gpu_model):
            here = hosted[node.name]
            used = None if pods is None else sum_of(pod_requests(pod) | {PODS: 1} for pod in here)
            jobs = sorted({_job_of(pod) for pod in here if pod.group_name})
            state = node.barred.title().replace("-", "").replace(" ", "") or _state(node.capacity, used, here)
            views.append(NodeView(node.name, rack.name, node.gpu_model, state, node.capacity, used, jobs))
    return views


def _job_of(pod: Pod) -> str:
    name = pod.metadata.labels.get(keys.JOB_NAME) or owner_of(pod) or f"pod/{pod.metadata.name}"
    return key_of(pod.metadata.namespace, name)


def _state(allocatable: Amounts, used: Amounts | None, pods: Sequence[Pod]) -> str:
    if used is None:
        return "Ready"
    exhausted = (0 < allocatable.get(each, 0) <= used.get(each, 0) for each in (CPU, MEMORY, PODS))
    if 0 < gpus_in(allocatable) <= gpus_in(used) or any(exhausted):
        return "Full"
    # Every node has the pods of DaemonSets, and static ones.
    return "Idle" if all(owner_of(pod).startswith(("daemonset/", "node/")) for pod in pods) else "InUse"
