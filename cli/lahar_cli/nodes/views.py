"""How each node stands."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from lahar_api import keys
from lahar_api.devices import DeviceTaintRule, ResourceClaim, ResourceSlice
from lahar_api.hypernode import HyperNode
from lahar_api.meta import key_of
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, sum_of
from lahar_api.requests import pod_requests
from lahar_api.reservation import Reservation
from lahar_client.views.devices import claims_by_device, devices_by_node
from lahar_client.views.explanations import owner_of
from lahar_client.views.gpus import Gpus, gpus_of_node, shares_by_card
from lahar_client.views.racks import racks_of


class GpuCounts(msgspec.Struct, frozen=True):
    total: int
    used: int | None  # None, like `free`, if not every use is known.
    free: int | None


class NodeView(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    rack: str
    gpu_model: str
    state: str
    allocatable: Amounts
    used: Amounts | None  # None for a user who may not list all pods.
    gpus: GpuCounts  # Whole ones, shared cards and DRA devices together.
    jobs: list[str]  # As namespace/name, and the gangs of other workloads as namespace/kind/name.

    @property
    def takes_pods(self) -> bool:
        return self.state in ("Ready", "Idle", "InUse", "Full")


def node_views(
    nodes: Sequence[Node],
    hyper_nodes: Iterable[HyperNode],
    pods: Iterable[Pod] | None,
    slices: Sequence[ResourceSlice] = (),
    claims: Iterable[ResourceClaim] | None = (),
    reservations: Iterable[Reservation] = (),
    taint_rules: Sequence[DeviceTaintRule] = (),
) -> list[NodeView]:
    """In the order of their racks, and within a rack by GPU model. None stands for what the user may not list."""
    hosted = defaultdict(list)
    for pod in pods or ():
        if not pod.finished:
            hosted[pod.spec.node_name].append(pod)
    devices, claimed = devices_by_node(slices, (), taint_rules), claims_by_device(claims or ())
    views = []
    for rack in racks_of(nodes, hyper_nodes, reservations):
        in_rack = []
        for node in rack.nodes:
            here = hosted[node.name]
            used = None if pods is None else sum_of(pod_requests(pod) | {PODS: 1} for pod in here)
            gpus = gpus_of_node(
                node,
                devices.get(node.name, ()),
                used or {},
                shares_by_card(here if node.cards else ()),
                claimed,
                sees_all_pods=pods is not None,
                sees_all_claims=claims is not None,
            )
            model = node.gpu_model or next((each.model for each in gpus if each.model), "")
            jobs = sorted({_job_of(pod) for pod in here if pod.group_name})
            state = node.barred.title().replace("-", "").replace(" ", "") or _state(node.capacity, used, gpus, here)
            in_rack.append(NodeView(node.name, rack.name, model, state, node.capacity, used, _counts(gpus), jobs))
        views += sorted(in_rack, key=lambda view: view.gpu_model)
    return views


def _counts(gpus: Sequence[Gpus]) -> GpuCounts:
    total = sum(each.total for each in gpus)
    if any(each.free is None for each in gpus):
        return GpuCounts(total, None, None)
    return GpuCounts(total, sum(each.used for each in gpus), sum(each.free or 0 for each in gpus))


def _job_of(pod: Pod) -> str:
    name = pod.metadata.labels.get(keys.JOB_NAME) or owner_of(pod) or f"pod/{pod.metadata.name}"
    return key_of(pod.metadata.namespace, name)


def _state(allocatable: Amounts, used: Amounts | None, gpus: Sequence[Gpus], pods: Sequence[Pod]) -> str:
    if used is None:
        return "Ready"
    exhausted = (0 < allocatable.get(each, 0) <= used.get(each, 0) for each in (CPU, MEMORY, PODS))
    # A shared card that is in use may still take more pods.
    if (gpus and all(each.access != "shared" and each.used >= each.total for each in gpus)) or any(exhausted):
        return "Full"
    # Every node has the pods of DaemonSets, and static ones.
    return "Idle" if all(owner_of(pod).startswith(("daemonset/", "node/")) for pod in pods) else "InUse"
