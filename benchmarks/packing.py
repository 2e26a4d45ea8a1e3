"""How often a gang of mixed shapes waits though it could fit: the scheduler against an exhaustive search.

python -m benchmarks.packing [CASES]
"""

import itertools
import random
import sys
from dataclasses import dataclass

import msgspec

from lahar_api import keys, kinds
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import Bind
from lahar_scheduler.scheduler import Scheduler

RULES = ("resources only", "node selectors", "one pod a node", "one zone by affinity", "one rack", "partitions")
_RESOURCES = ("cpu", "memory", "nvidia.com/gpu")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_POLICY = parse_configuration(SHIPPED)


@dataclass(frozen=True)
class Node:
    room: tuple[int, ...]
    pool: str
    rack: int  # Also its zone.


@dataclass(frozen=True)
class Pod:
    task: int
    size: tuple[int, ...]
    pool: str  # Empty for any.
    exclusive: bool  # Shares no node with other such pods.
    together: int | None  # Pods with the same number share a rack.


@dataclass(frozen=True)
class Case:
    rule: str
    nodes: list[Node]
    pods: list[Pod]


def generate(rule: str, seed: int) -> Case:
    """Make 3 to 8 nodes and a gang of 2 to 4 shapes that asks for 60 to 100% of some resource that it can reach."""
    rng = random.Random(f"{rule} {seed}")
    racks = 2 if rule in ("one zone by affinity", "one rack", "partitions") else 1
    while True:
        nodes = [
            Node((rng.randint(2, 16), rng.randint(4, 32), rng.choice((0, 0, 2, 4, 8))), rng.choice("ab"), n % racks)
            for n in range(rng.randint(2 + racks, 6 + racks))
        ]
        pods = []
        for task in range(rng.randint(2, 4)):
            size = rng.randint(1, 8), rng.randint(1, 16), rng.choice((0, 0, 0, 1, 2, 4))
            pool = rng.choice(("", "a", "b")) if rule == "node selectors" else ""
            exclusive = rule == "one pod a node" and rng.random() < 0.6
            together = None if racks == 1 else task if rule == "partitions" else 0
            pods += [Pod(task, size, pool, exclusive, together)] * rng.randint(1, 4)
        reach = [node for node in nodes if rule == "partitions" or node.rack == 0]
        load = max(sum(pod.size[r] for pod in pods) / max(0.1, sum(node.room[r] for node in reach)) for r in range(3))
        if 0.6 <= load <= 1 and len(pods) <= 12:
            return Case(rule, nodes, pods)


def is_valid(case: Case, chosen: list[int]) -> bool:
    """Whether the last of the first pods may join the others, each on its chosen node."""
    *others, (pod, index) = zip(case.pods, chosen, strict=False)
    node, beside = case.nodes[index], [other for other, at in others if at == index]
    return (
        all(sum(each.size[r] for each in (pod, *beside)) <= room for r, room in enumerate(node.room))
        and pod.pool in ("", node.pool)
        and not (pod.exclusive and any(other.exclusive for other in beside))
        and all(case.nodes[at].rack == node.rack for other, at in others if other.together == pod.together)
    )


def could_fit(case: Case, chosen: tuple[int, ...] = ()) -> bool:
    """Try every assignment. Equal pods take their nodes in order, which leaves out only repetitions."""
    if len(chosen) == len(case.pods):
        return True
    first = chosen[-1] if chosen and case.pods[len(chosen)] == case.pods[len(chosen) - 1] else 0
    options = ((*chosen, index) for index in range(first, len(case.nodes)))
    return any(is_valid(case, list(option)) and could_fit(case, option) for option in options)


def starts(case: Case) -> bool:
    """Run the whole scheduler, and check the placement that it makes."""
    scheduler = Scheduler(_POLICY)
    for kind, name, document in _objects(case):
        metadata = {"name": name, "uid": name, "namespace": "ns" * kind.namespaced} | document.get("metadata", {})
        scheduler.observe(msgspec.convert(document | {"metadata": metadata}, kind.model))
    binds = [each for step in scheduler.decide(0.0) for each in step if isinstance(each, Bind)]
    chosen = [int(bind.node[1:]) for bind in sorted(binds, key=lambda bind: int(bind.pod.metadata.name[1:]))]
    assert len(chosen) in (0, len(case.pods)), case
    assert all(is_valid(case, chosen[: end + 1]) for end in range(len(chosen))), case
    return bool(chosen)


def measure(rule: str, cases: int) -> tuple[int, int]:
    """Return how many gangs could fit, and how many of those waited."""
    outcomes = [(could_fit(case), starts(case)) for case in (generate(rule, seed) for seed in range(cases))]
    return sum(fits for fits, _ in outcomes), sum(fits and not started for fits, started in outcomes)


def _objects(case: Case):
    yield kinds.QUEUE, "root", {"status": {"state": "Open"}}
    yield kinds.QUEUE, "default", {"spec": {"parent": "root"}, "status": {"state": "Open"}}
    for index, node in enumerate(case.nodes):
        labels = {"host": f"n{index}", "pool": node.pool, "rack": str(node.rack)}
        room = dict(zip(_RESOURCES, node.room, strict=True)) | {"pods": 110}
        yield kinds.NODE, f"n{index}", {"metadata": {"labels": labels}, "status": {"allocatable": room}}
    for rack in "01":
        members = [{"type": "Node", "selector": {"labelMatch": {"matchLabels": {"rack": rack}}}}]
        yield kinds.HYPER_NODE, f"r{rack}", {"spec": {"tier": 1, "members": members}}
    group, one_rack = {"minMember": len(case.pods)}, {"networkTopology": {"highestTierAllowed": 1}}
    if case.rule == "one rack":
        group |= one_rack
    elif case.rule == "partitions":
        group["subGroupPolicy"] = [
            {"labelSelector": {"matchLabels": {"task": str(task)}}, "subGroupSize": len(list(pods)), **one_rack}
            for task, pods in itertools.groupby(case.pods, lambda pod: pod.task)
        ]
    yield kinds.POD_GROUP, "gang", {"spec": group}
    for index, pod in enumerate(case.pods):
        yield kinds.POD, f"p{index}", _pod(case.rule, pod)


def _pod(rule: str, pod: Pod):
    def term(key, **labels):
        return {_REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": labels}}]}

    affinity = {"podAntiAffinity": term("host", exclusive="True")} if pod.exclusive else {}
    affinity |= {"podAffinity": term("rack", app="gang")} if rule == "one zone by affinity" else {}
    labels = {"app": "gang", "task": str(pod.task), "exclusive": str(pod.exclusive)}
    spec = {
        "schedulerName": keys.SCHEDULER_NAME,
        "containers": [{"resources": {"requests": dict(zip(_RESOURCES, pod.size, strict=True))}}],
        "nodeSelector": {"pool": pod.pool} if pod.pool else {},
        "affinity": affinity,
    }
    return {"metadata": {"labels": labels, "annotations": {keys.GROUP_NAME: "gang"}}, "spec": spec}


def main(cases: int = 2000) -> None:
    print(f"{'Rule':22}{'Gangs':>7}{'Could fit':>11}{'Waited':>8}")
    for rule in RULES:
        possible, missed = measure(rule, cases)
        print(f"{rule:22}{cases:7}{possible:11}{missed:8}  {missed / max(1, possible):.2%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
