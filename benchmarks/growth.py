"""How the core's work grows with the cluster's, and how long it keeps the event loop. All times are CPU time.

A subject is a case, run with a configuration like Volcano's, or `case+profile`, run with the profile gpu-cluster.
"""

import asyncio
import gc
import statistics
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from dataclasses import replace

import uvloop
from msgspec import structs

from benchmarks import workloads
from benchmarks.objects import NOW, PREEMPTING, URGENT_GROUP, URGENT_POD, cluster, gang, running_gangs, stored
from benchmarks.workloads import NODE_CPUS, Figures, Size
from lahar_api import keys, kinds
from lahar_api.errors import UserError
from lahar_api.meta import Json, Object
from lahar_api.pod import Pod
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.scheduling.applying import Applier
from lahar_operator.scheduling.time_slices import TimeSlices
from lahar_sandbox.nodes import RACK_LABEL
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import Evict
from lahar_scheduler.profiles import GPU_CLUSTER
from lahar_scheduler.scheduler import Scheduler
from lahar_server.process import collect_garbage_rarely

_PARTITION = 8
_RUNNING_GANG = 8
_ENDINGS = 21
_PATIENCE_SECONDS = 60


async def _holds_during(work: Coroutine[None, None, None]) -> list[float]:
    task, holds = asyncio.create_task(work), []
    while not task.done():
        start = time.process_time()
        await asyncio.sleep(0)
        holds.append(time.process_time() - start)
    await task
    return holds


class _Core:
    """A scheduler that runs in time slices, as in the operator."""

    def __init__(self, subject: str, configuration: str, objects: Iterable[Object] = ()) -> None:
        policy = parse_configuration(GPU_CLUSTER if subject.endswith("+profile") else configuration)
        self._slices = TimeSlices()
        self.scheduler = Scheduler(policy, checkpoint=self._slices.checkpoint)
        self.holds: list[float] = []  # Of the last `run`: the times between the turns of another task.
        self.evictions: list[Evict] = []
        self._now = NOW
        self._expected: list[str] = []
        self.run(objects)

    def run(self, objects: Iterable[Object]) -> float:
        """Show it the objects, and run cycles until it has nothing more to do. Return the seconds."""
        for obj in objects:
            self.scheduler.observe(obj)
        self.holds = uvloop.run(_holds_during(self._slices.run(self._cycles)))
        return sum(self.holds)

    def _cycles(self) -> None:
        """Time passes only while pods that are expected lack nodes: the scheduler spaces out costly attempts."""
        while (deadline := self.scheduler.next_deadline()) is not None and deadline <= NOW + _PATIENCE_SECONDS:
            if deadline > self._now and not self._unplaced():
                return
            self._now = max(self._now, deadline)
            for step in self.scheduler.decide(self._now):
                self.evictions += (each for each in step if isinstance(each, Evict))
                self._slices.pause()

    def _unplaced(self) -> int:
        members = self.scheduler.cluster.pods.by_key
        return sum(not members[key].state.stays for key in self._expected)

    def place(self, objects: Iterable[Object]) -> float:
        objects = list(objects)
        self._expected = [each.key for each in objects if isinstance(each, Pod)]
        gc.collect()
        seconds = self.run(objects)
        if unplaced := self._unplaced():
            raise UserError(f"the core gave no node to {unplaced:,} of {len(self._expected):,} pods")
        return seconds


def _queue(name: str, **spec: object) -> Object:
    return stored(kinds.QUEUE, name, {"spec": {"parent": keys.ROOT_QUEUE} | spec, "status": {"state": "Open"}})


def _queues(subject: str, size: Size) -> float:
    """A queue for every ten nodes, with ten jobs each."""
    names = [f"team{number}" for number in range(max(1, size.nodes // 10))]
    core = _Core(subject, SHIPPED, [*cluster(size.nodes), *map(_queue, names)])
    jobs = (gang(f"{name}x{number}", [{}] * 2, {"queue": name}) for name in names for number in range(10))
    return core.place(obj for job in jobs for obj in job)


def _preemptors(subject: str, size: Size) -> float:
    """An urgent job of one pod for every five nodes of a full cluster."""
    core, count = _Core(subject, PREEMPTING, [*cluster(size.nodes), *running_gangs(size)]), max(1, size.nodes // 5)
    return core.place(obj for n in range(count) for obj in gang(f"job{n}", [URGENT_POD], URGENT_GROUP))


def _partitions(subject: str, size: Size) -> float:
    """One gang with a partition for every four nodes, each within a rack."""
    core, count = _Core(subject, SHIPPED, cluster(size.nodes, network=True)), max(1, size.nodes // 4)
    policy = {
        "subGroupSize": _PARTITION,
        "minSubGroups": count,
        "matchLabelKeys": ["partition"],
        "networkTopology": {"mode": "hard", "highestTierAllowed": 1},
    }
    spec = {"subGroupPolicy": [policy], "networkTopology": {"mode": "hard", "highestTierAllowed": 3}}
    group, *pods = gang("job", [{}] * (count * _PARTITION), spec)
    for index, pod in enumerate(pods):
        pod.metadata.labels["partition"] = str(index // _PARTITION)
    return core.place([group, *pods])


def _affinity(subject: str, size: Size) -> float:
    """A gang of eight for every five nodes, whose pods must share a rack and prefer nodes without the others' pods."""
    core, count = _Core(subject, SHIPPED, cluster(size.nodes)), max(1, size.nodes // 5)

    def pod(name: str) -> Json:
        own = {"labelSelector": {"matchLabels": {"job": name}}, "topologyKey": RACK_LABEL}
        others = {"matchExpressions": [{"key": "job", "operator": "Exists"}]}
        away = {"weight": 1, "podAffinityTerm": {"labelSelector": others, "topologyKey": "kubernetes.io/hostname"}}
        near = {"requiredDuringSchedulingIgnoredDuringExecution": [own]}
        apart = {"preferredDuringSchedulingIgnoredDuringExecution": [away]}
        return {"affinity": {"podAffinity": near, "podAntiAffinity": apart}}

    return core.place(obj for n in range(count) for obj in gang(f"job{n}", [pod(f"job{n}")] * 8, {}))


GROWING: dict[str, Callable[[str, Size], float]] = {
    "queues": _queues,
    "preemptors": _preemptors,
    "partitions": _partitions,
    "affinity": _affinity,
}


def growth(subject: str, size: Size) -> Figures:
    collect_garbage_rarely()
    case = GROWING[subject.partition("+")[0]]
    case(subject, size.scaled(0.01))  # Whatever runs only once is not to count in the small case.
    small, large = case(subject, size.scaled(0.1)), case(subject, size)
    return {"growth": large / small, "tenth_s": small, "whole_s": large}


def _distinct_jobs(size: Size) -> Iterator[Object]:
    """No two ask for the same amount of memory, and none fits where one CPU is free."""
    for number in range(size.jobs):
        [container] = workloads.pod_spec()["containers"]
        requests = {"cpu": "2", "memory": f"{1024 + number}Mi"}
        container["resources"] = {"requests": requests}
        yield from gang(f"job{number}", [{"containers": [container]}] * size.pods, {"minResources": requests})


def pod_ends(subject: str, size: Size) -> Figures:
    """Pods end one by one in a full cluster, with eviction on. The second on each node lets one waiting job start."""
    collect_garbage_rarely()
    running = list(running_gangs(replace(size, pods=_RUNNING_GANG), minResources={}))
    core = _Core(subject, PREEMPTING, [*cluster(size.nodes), *running])
    core.run(_distinct_jobs(size))
    pods = [each for each in running if isinstance(each, Pod)]
    first, second = [], []
    for start in range(0, len(pods), NODE_CPUS)[:_ENDINGS]:
        first.append(core.run([_succeeded(pods[start])]))
        second.append(core.run([_succeeded(pods[start + 1])]))
    if not core.scheduler.cluster.gangs.by_key["default/job0"].ready:
        raise UserError("the first of the waiting jobs has not started")
    medians = {"none_fits_ms": 1000 * statistics.median(first), "one_starts_ms": 1000 * statistics.median(second)}
    return {"cycle_ms": max(medians.values()), "longest_ms": 1000 * max(first + second)} | medians


def _succeeded(pod: Pod) -> Pod:
    return structs.replace(pod, status=structs.replace(pod.status, phase="Succeeded"))


def _victims(subject: str, size: Size) -> _Core:
    """One urgent gang takes whole nodes, and so evicts 20,000 pods at the full size. The writes count too."""
    core, count = _Core(subject, PREEMPTING, [*cluster(size.nodes), *running_gangs(size)]), max(1, size.nodes // 8)
    containers = workloads.pod_spec(NODE_CPUS)["containers"]
    group = URGENT_GROUP | {"minResources": {"cpu": str(count * NODE_CPUS)}}
    core.place(gang("job", [URGENT_POD | {"containers": containers}] * count, group))
    core.holds += uvloop.run(_holds_during(_write(core.evictions)))
    return core


async def _write(evictions: list[Evict]) -> None:
    """The operator's part, on the same event loop, with an API server that takes no time."""
    writer = Writer(lambda _: asyncio.sleep(0))
    writing = asyncio.create_task(writer.run())
    async with asyncio.TaskGroup() as tasks:
        Applier(Store(), writer, [kinds.POD], lambda *_: None).apply(evictions, tasks)
    writing.cancel()


def _restart(subject: str, size: Size) -> _Core:
    """The first cycle, which takes in a full cluster."""
    return _Core(subject, SHIPPED, [*cluster(size.nodes, network=True), *running_gangs(size)])


HOLDING: dict[str, Callable[[str, Size], _Core]] = {"victims": _victims, "restart": _restart}


def longest_hold(subject: str, size: Size) -> Figures:
    collect_garbage_rarely()
    holds = HOLDING[subject.partition("+")[0]](subject, size).holds
    return {"longest_hold_ms": 1000 * max(holds), "whole_s": sum(holds)}
