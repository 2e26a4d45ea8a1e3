"""The scheduler core alone: objects in, decisions out, and no API server."""

import gc
import time
from collections.abc import Iterator

import psutil

from benchmarks.meters import MIB
from benchmarks.objects import NOW, PREEMPTING, URGENT_GROUP, URGENT_POD, cluster, gang, running_gangs
from benchmarks.workloads import Figures, Size
from lahar_api.errors import UserError
from lahar_api.meta import Object
from lahar_sandbox.nodes import RACK_LABEL
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import Bind, Nominate
from lahar_scheduler.scheduler import Scheduler


def _waiting_gangs(variant: str, size: Size) -> Iterator[Object]:
    for number in range(size.jobs):
        name = f"job{number}"
        own = {"labelSelector": {"matchLabels": {"job": name}}}
        apart = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": "kubernetes.io/hostname"}]}
        spread = own | {"topologyKey": RACK_LABEL, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        pod, group = {
            "spread": ({"affinity": {"podAntiAffinity": apart}, "topologySpreadConstraints": [spread]}, {}),
            "topology": ({}, {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}),
            "preempt": (URGENT_POD, URGENT_GROUP),
        }.get(variant, ({}, {}))
        yield from gang(name, [pod] * size.pods, group)


def measure(variant: str, size: Size) -> Figures:
    """Time from showing the scheduler the waiting gangs until it has given each pod a node.

    Run it in a process of its own: memory is what that process gained, the objects included.
    """
    if variant == "small":
        size = size.scaled(0.1)
    process = psutil.Process()
    memory = process.memory_info().rss
    scheduler = Scheduler(parse_configuration(PREEMPTING if variant == "preempt" else SHIPPED))
    for obj in (*cluster(size.nodes, variant == "topology"), *(running_gangs(size) if variant == "preempt" else ())):
        scheduler.observe(obj)
    for _ in scheduler.decide(NOW):
        pass
    waiting = list(_waiting_gangs(variant, size))
    gc.collect()

    start = time.process_time()
    for obj in waiting:
        scheduler.observe(obj)
    placed = sum(
        isinstance(decision, Bind | Nominate) and bool(decision.node)
        for step in scheduler.decide(NOW + 1)
        for decision in step
    )
    seconds = time.process_time() - start
    if placed != size.total:
        raise UserError(f"the core gave a node to {placed:,} of {size.total:,} pods")
    return {"us_per_pod": 1e6 * seconds / size.total, "memory_mib": (process.memory_info().rss - memory) / MIB}
