"""The simulated nodes, and the network that joins them: nodes in racks, racks under spines, spines under one core."""

from collections.abc import Iterator, Mapping, Sequence

from lahar_api.kinds import HYPER_NODE
from lahar_api.meta import Json
from lahar_api.shared_gpus import Card
from lahar_sandbox.device_plugin import registered

RACK_LABEL, SPINE_LABEL = "lahar.sh/rack", "lahar.sh/spine"
CPU_NODE = {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "1Ti", "pods": "110"}
GPU_NODE = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110", "nvidia.com/gpu": "8"}
_DRA_NODE = {name: amount for name, amount in GPU_NODE.items() if "/" not in name}  # Its GPUs are in a slice.
_RACKS_PER_SPINE = 2
_SHARED_CARDS = 4


def node(name: str, capacity: Mapping[str, str], labels: Mapping[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels}},
        "status": {
            "capacity": dict(capacity),
            "allocatable": dict(capacity),
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            "nodeInfo": {"kubeletVersion": "simulated"},
        },
    }


def shared_gpu_node(name: str, labels: Mapping[str, str]) -> Json:
    """A node on which Volcano's vGPU device plugin runs."""
    cards = tuple(Card(f"GPU-{name}-{number}", 10, 24000, "NVIDIA-NVIDIA L4") for number in range(_SHARED_CARDS))
    return registered(node(name, CPU_NODE, labels), cards)


def hyper_node(name: str, tier: int, members: Sequence[str], tier_name: str = "") -> Json:
    """Members are nodes at tier 1, and HyperNodes above it."""
    kind = "Node" if tier == 1 else "HyperNode"
    listed = [{"type": kind, "selector": {"exactMatch": {"name": member}}} for member in members]
    return {
        "apiVersion": HYPER_NODE.api_version,
        "kind": HYPER_NODE.name,
        "metadata": {"name": name},
        "spec": {"tier": tier, **({"tierName": tier_name} if tier_name else {}), "members": listed},
    }


def data_centre(
    cpu_nodes: int, gpu_nodes: int, rack_size: int, shared_gpu_nodes: int = 0, dra_nodes: int = 0
) -> Iterator[Json]:
    """Yield the nodes and HyperNodes, each after its members. A rack holds one type of node."""
    kinds = (
        ("gpu", GPU_NODE, gpu_nodes),
        ("cpu", CPU_NODE, cpu_nodes),
        ("vgpu", None, shared_gpu_nodes),
        ("dra", _DRA_NODE, dra_nodes),
    )
    racks = [
        (kind, capacity, [f"{kind}-{number}" for number in range(first, min(first + rack_size, count))])
        for kind, capacity, count in kinds
        for first in range(0, count, rack_size)
    ]
    spines: dict[str, list[str]] = {}
    for number, (kind, capacity, names) in enumerate(racks):
        rack, spine = f"rack-{number}", f"spine-{number // _RACKS_PER_SPINE}"
        labels = {"node.kubernetes.io/instance-type": kind, RACK_LABEL: rack, SPINE_LABEL: spine}
        yield from (node(name, capacity, labels) if capacity else shared_gpu_node(name, labels) for name in names)
        yield hyper_node(rack, 1, names, "rack")
        spines.setdefault(spine, []).append(rack)
    yield from (hyper_node(spine, 2, members, "spine") for spine, members in spines.items())
    if len(spines) > 1:
        yield hyper_node("core", 3, list(spines), "core")
