"""Objects for the scheduler core, as it would get them from an API server."""

from collections.abc import Iterator

import msgspec

from benchmarks import workloads
from benchmarks.workloads import NODE_CPUS, Size
from lahar_api import keys, kinds
from lahar_api.meta import Json, Object
from lahar_sandbox.nodes import RACK_LABEL, hyper_node

NOW = 1_800_000_000.0
URGENT_POD, URGENT_GROUP = {"priority": 1000, "priorityClassName": "urgent"}, {"priorityClassName": "urgent"}
PREEMPTING = """
actions: enqueue, allocate, backfill, preempt
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
  - plugins: [{name: predicates}, {name: nodeorder}]
"""
_RACK_SIZE, _RACKS_PER_SPINE = 20, 10


def stored(kind: kinds.Kind[Object], name: str, document: Json, **meta: object) -> Object:
    """Decode it as the informer would, so that objects share no parts."""
    metadata = document.get("metadata", {}) | meta
    metadata |= {"name": name, "uid": f"{kind.name}-{name}", "creationTimestamp": "2027-01-01T00:00:00Z"}
    metadata |= {"namespace": "default"} if kind.namespaced else {}
    return msgspec.json.decode(msgspec.json.encode(document | {"metadata": metadata}), type=kind.model)


def cluster(nodes: int, network: bool = False) -> Iterator[Object]:
    for name, parent in ((keys.ROOT_QUEUE, ""), (keys.DEFAULT_QUEUE, keys.ROOT_QUEUE)):
        yield stored(kinds.QUEUE, name, {"spec": {"parent": parent}, "status": {"state": "Open"}})
    yield stored(kinds.PRIORITY_CLASS, "urgent", {"value": 1000})
    racks: dict[str, list[str]] = {}
    for number in range(nodes):
        rack, name = f"rack-{number // _RACK_SIZE}", f"node-{number}"
        racks.setdefault(rack, []).append(name)
        yield stored(kinds.NODE, name, workloads.node(number, {RACK_LABEL: rack}))
    if network:
        spines: dict[str, list[str]] = {}
        for number, rack in enumerate(racks):
            spines.setdefault(f"spine-{number // _RACKS_PER_SPINE}", []).append(rack)
        for tier, domains in enumerate((racks, spines, {"core": list(spines)}), start=1):
            for name, members in domains.items():
                yield stored(kinds.HYPER_NODE, name, hyper_node(name, tier, members))


def gang(name: str, pods: list[Json], group: Json, phase: str = "Pending") -> Iterator[Object]:
    spec = {"minMember": len(pods), "queue": keys.DEFAULT_QUEUE, "minResources": {"cpu": str(len(pods))}} | group
    status = {"phase": phase}
    yield stored(kinds.POD_GROUP, name, {"spec": spec, "status": status})
    for index, extra in enumerate(pods):
        pod = {"spec": workloads.pod_spec() | {"schedulerName": keys.SCHEDULER_NAME} | extra, "status": status}
        yield stored(kinds.POD, f"{name}-{index}", pod, labels={"job": name}, annotations={keys.GROUP_NAME: name})


def running_gangs(size: Size, **group: object) -> Iterator[Object]:
    """Fill every CPU, with gangs of `size.pods`."""
    slots = [{"nodeName": f"node-{slot // NODE_CPUS}"} for slot in range(size.nodes * NODE_CPUS)]
    for first in range(0, len(slots), size.pods):
        yield from gang(f"victim{first}", slots[first : first + size.pods], group, phase="Running")
