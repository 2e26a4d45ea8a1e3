"""The scheduler core alone: objects in, decisions out, and no API server."""

import gc
import time
from collections.abc import Iterator

import msgspec
import psutil

from benchmarks import workloads
from benchmarks.meters import MIB
from benchmarks.workloads import NODE_CPUS, Figures, Size
from lahar_api import keys, kinds
from lahar_api.errors import UserError
from lahar_api.meta import Json, Object
from lahar_sandbox.nodes import RACK_LABEL, hyper_node
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import Bind, Nominate
from lahar_scheduler.scheduler import Scheduler

_NOW = 1_800_000_000.0
_RACK_SIZE, _RACKS_PER_SPINE = 20, 10
_PREEMPTING = """
actions: enqueue, allocate, backfill, preempt
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
  - plugins: [{name: predicates}, {name: nodeorder}]
"""


def _stored(kind: kinds.Kind[Object], name: str, document: Json, **meta: object) -> Object:
    """Decode it as the informer would, so that objects share no parts."""
    metadata = document.get("metadata", {}) | meta
    metadata |= {"name": name, "uid": f"{kind.name}-{name}", "creationTimestamp": "2027-01-01T00:00:00Z"}
    metadata |= {"namespace": "default"} if kind.namespaced else {}
    return msgspec.json.decode(msgspec.json.encode(document | {"metadata": metadata}), type=kind.model)


def _cluster(nodes: int, network: bool) -> Iterator[Object]:
    for name, parent in ((keys.ROOT_QUEUE, ""), (keys.DEFAULT_QUEUE, keys.ROOT_QUEUE)):
        yield _stored(kinds.QUEUE, name, {"spec": {"parent": parent}, "status": {"state": "Open"}})
    yield _stored(kinds.PRIORITY_CLASS, "urgent", {"value": 1000})
    racks: dict[str, list[str]] = {}
    for number in range(nodes):
        rack, name = f"rack-{number // _RACK_SIZE}", f"node-{number}"
        racks.setdefault(rack, []).append(name)
        yield _stored(kinds.NODE, name, workloads.node(number, {RACK_LABEL: rack}))
    if network:
        spines: dict[str, list[str]] = {}
        for number, rack in enumerate(racks):
            spines.setdefault(f"spine-{number // _RACKS_PER_SPINE}", []).append(rack)
        for tier, domains in enumerate((racks, spines, {"core": list(spines)}), start=1):
            for name, members in domains.items():
                yield _stored(kinds.HYPER_NODE, name, hyper_node(name, tier, members))


def _gang(name: str, pods: list[Json], group: Json, phase: str = "Pending") -> Iterator[Object]:
    spec = {"minMember": len(pods), "queue": keys.DEFAULT_QUEUE, "minResources": {"cpu": str(len(pods))}} | group
    status = {"phase": phase}
    yield _stored(kinds.POD_GROUP, name, {"spec": spec, "status": status})
    for index, extra in enumerate(pods):
        pod = {"spec": workloads.pod_spec() | {"schedulerName": keys.SCHEDULER_NAME} | extra, "status": status}
        yield _stored(kinds.POD, f"{name}-{index}", pod, labels={"job": name}, annotations={keys.GROUP_NAME: name})


def _waiting_gangs(variant: str, size: Size) -> Iterator[Object]:
    for number in range(size.jobs):
        name = f"job{number}"
        own = {"labelSelector": {"matchLabels": {"job": name}}}
        apart = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": "kubernetes.io/hostname"}]}
        spread = own | {"topologyKey": RACK_LABEL, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        pod, group = {
            "spread": ({"affinity": {"podAntiAffinity": apart}, "topologySpreadConstraints": [spread]}, {}),
            "topology": ({}, {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}),
            "preempt": ({"priority": 1000, "priorityClassName": "urgent"}, {"priorityClassName": "urgent"}),
        }.get(variant, ({}, {}))
        yield from _gang(name, [pod] * size.pods, group)


def _running_gangs(size: Size) -> Iterator[Object]:
    """Fill every CPU, with gangs as large as the waiting ones."""
    slots = [{"nodeName": f"node-{slot // NODE_CPUS}"} for slot in range(size.nodes * NODE_CPUS)]
    for first in range(0, len(slots), size.pods):
        yield from _gang(f"victim{first}", slots[first : first + size.pods], {}, phase="Running")


def measure(variant: str, size: Size) -> Figures:
    """Time from showing the scheduler the waiting gangs until it has given each pod a node.

    Run it in a process of its own: memory is what that process gained, the objects included.
    """
    if variant == "small":
        size = size.scaled(0.1)
    process = psutil.Process()
    memory = process.memory_info().rss
    scheduler = Scheduler(parse_configuration(_PREEMPTING if variant == "preempt" else SHIPPED))
    for obj in (*_cluster(size.nodes, variant == "topology"), *(_running_gangs(size) if variant == "preempt" else ())):
        scheduler.observe(obj)
    for _ in scheduler.decide(_NOW):
        pass
    waiting = list(_waiting_gangs(variant, size))
    gc.collect()

    start = time.process_time()
    for obj in waiting:
        scheduler.observe(obj)
    placed = sum(
        isinstance(decision, Bind | Nominate) and bool(decision.node)
        for step in scheduler.decide(_NOW + 1)
        for decision in step
    )
    seconds = time.process_time() - start
    if placed != size.total:
        raise UserError(f"the core gave a node to {placed:,} of {size.total:,} pods")
    return {"us_per_pod": 1e6 * seconds / size.total, "memory_mib": (process.memory_info().rss - memory) / MIB}
