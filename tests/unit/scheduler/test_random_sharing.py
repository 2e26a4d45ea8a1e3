"""Random queue trees and workloads, judged from the objects alone. SEEDS=0:5000 runs more of them."""

import os
import random
from collections import Counter

import pytest

from lahar_api import keys
from lahar_api.quantities import parse_amounts
from lahar_api.requests import pod_requests
from lahar_scheduler.plan import Bind, Evict
from tests.e2e.support.objects import amounts, job, node, priority_class, queue, scheduler_conf, task
from tests.unit.scheduler.world import World, is_placed, owner_of

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:120").split(":")))
CLASSES = {"low": 1, "middle": 5, "high": 9}
EVICTING = ["", "preempt", "reclaim", *["reclaim, preempt", "preempt, reclaim"] * 2, "gangreclaim, gangpreempt"]

APART = {"labelSelector": {"matchLabels": {"solitary": "True"}}, "topologyKey": "kubernetes.io/hostname"}
ONE_A_NODE = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}}


def random_conf(rng):
    capacity = {"name": "capacity", "enableHierarchy": True, "arguments": {"ancestorReclaimLevel": rng.randint(0, 2)}}
    drf = {"name": "drf", "enablePreemptable": rng.random() < 0.3}
    shares = rng.choice(
        [[drf, "proportion"], [drf, "capacity"], [drf, capacity], [capacity], [drf | {"enableHierarchy": True}]]
    )
    first = rng.choice([[["priority", "gang", "conformance"]]] * 3 + [[["priority"], ["gang", "conformance"]]])
    rest = [*shares, "predicates", "nodeorder", *rng.sample(["overcommit", "binpack"], rng.randint(0, 2))]
    return scheduler_conf(f"enqueue, allocate, backfill, {rng.choice(EVICTING)}", *first, rest)


def random_queues(rng, parent="root", depth=0):
    for number in range(rng.randint(2, 3) if depth == 0 else rng.randint(1, 2)):
        name = f"{parent}-{number}".replace("root-", "q")
        spec = {"parent": parent, "weight": rng.randint(1, 3), "priority": rng.choice([0, 0, 0, 1])}
        if rng.random() < 0.8:
            spec["deserved"] = amounts(rng.choice([None, None, *range(1, 9)]), gpu=rng.choice([None, 1, 2, 4]))
        if rng.random() < 0.3:
            spec["capability"] = amounts(rng.randint(4, 10), gpu=rng.choice([None, 3]))
        if rng.random() < 0.3:
            spec["guarantee"] = {"resource": amounts(rng.randint(1, 4))}
        yield queue(name, reclaimable=rng.random() < 0.9, **spec)
        if depth < 2 and rng.random() < 0.3:
            yield from random_queues(rng, name, depth + 1)


def random_job(rng, name, leaves):
    tasks = []
    for role in "ab"[: rng.choice([1, 1, 2])]:
        replicas, cpu = rng.randint(1, 5), rng.choice([None, 1, 1, 1, 2, 3])
        gpu = rng.choice([None, None, None, 1]) if cpu else None
        rules = rng.choice([{}] * 8 + [ONE_A_NODE, {"priorityClassName": "high"}])
        labels = {"solitary": str(rules is ONE_A_NODE)}
        tasks.append(task(role, replicas, cpu, None, gpu, rules, labels, minAvailable=rng.choice([1, 1, replicas])))
    if len(tasks) == 2 and rng.random() < 0.2:
        tasks[1]["dependsOn"] = {"name": ["a"]}
    notes = {keys.PREEMPTABLE: "false"} if rng.random() < 0.1 else None
    return job(name, *tasks, annotations=notes, queue=rng.choice(leaves), priorityClassName=rng.choice([*CLASSES]))


def random_node(rng, name):
    return node(name, cpu=rng.choice([2, 4, 4, 8]), gpu=rng.choice([None, 2, 4]), pods=rng.choice([4, 110, 110]))


def path_of(world, name):
    return [name, *path_of(world, parent)] if (parent := world.get("Queue", name).parent) else [name]


def queue_of(pod):
    return pod.metadata.labels[keys.QUEUE_NAME]


def requests_of(pods):
    return sum((Counter(pod_requests(pod) | {"pods": 1}) for pod in pods), Counter())


def held_below(world, name, pods):
    return requests_of(pod for pod in pods if name in path_of(world, queue_of(pod)))


def check_limits(world):
    """Terminating pods count: they still run."""
    bound = [pod for pod in world.all("Pod") if pod.spec.node_name and not pod.finished]
    for each in world.all("Node"):
        there = [pod for pod in bound if pod.spec.node_name == each.key]
        assert sum(pod.metadata.labels["solitary"] == "True" for pod in there) <= 1
        assert requests_of(there) <= Counter(parse_amounts(each.status.allocatable)), f"node {each.key} is overfull"
    for each in world.all("Queue"):
        for resource, limit in parse_amounts(each.spec.capability).items():
            assert held_below(world, each.key, bound)[resource] <= limit, f"queue {each.key} is past its capability"


def check_evictions(world, evictions):
    name = evictions[0].message.partition("goes to job ns/")[2].replace(";", " ").split()[0]
    winner, pods = world.get("Job", name), world.pods(name).values()
    nominated = [pod for pod in pods if pod.status.nominated_node_name and not pod.spec.node_name]
    staying = [pod for pod in world.all("Pod") if is_placed(pod)]
    held_back = sum(each.replicas for each in winner.spec.tasks if each.dependencies)
    have_room = len(nominated) + sum(is_placed(pod) or pod.finished for pod in pods)
    assert have_room + held_back >= winner.spec.minimum, f"{name} evicts, and is still short of its minimum"
    for node_name in {pod.status.nominated_node_name for pod in nominated}:
        there = [pod for pod in (*staying, *nominated) if node_of(pod) == node_name]
        assert requests_of(there) <= Counter(parse_amounts(world.get("Node", node_name).status.allocatable))

    with_room = [member.pod for gang in world.scheduler.cluster.holding for member in gang.members if member.hold]
    for eviction in evictions:
        victim, loser = eviction.pod, world.get("Job", owner_of(eviction.pod))
        assert keys.PREEMPTABLE not in victim.metadata.annotations
        if eviction.action.endswith("preempt"):
            assert loser.spec.queue == winner.spec.queue
            assert CLASSES[loser.spec.priority_class_name] <= CLASSES[winner.spec.priority_class_name]
            continue
        lenders = set(path_of(world, loser.spec.queue)) - set(path_of(world, winner.spec.queue))
        assert lenders
        for lender in (world.get("Queue", each) for each in lenders):
            assert lender.spec.reclaimable
            held = held_below(world, lender.key, [*staying, *with_room])
            for resource, amount in parse_amounts(lender.spec.guarantee.resource).items():
                assert resource not in pod_requests(victim) or held[resource] >= amount, f"{lender.key} is robbed"


def node_of(pod):
    return pod.spec.node_name or pod.status.nominated_node_name


def check_step(world, step):
    if any(isinstance(decision, Bind) for decision in step):
        check_limits(world)
    if evictions := [decision for decision in step if isinstance(decision, Evict)]:
        check_evictions(world, evictions)


def sums_of(cluster):
    def nonzero(amounts):
        return {name: amount for name, amount in amounts.items() if amount}

    nodes = cluster.nodes
    return {
        "nodes": {
            (name, resource): (int(nodes.column(resource).now[row]), int(nodes.column(resource).future[row]))
            for name, row in nodes.row_of.items()
            for resource in nonzero(nodes.total)
        },
        "queues": {
            name: [
                *map(nonzero, (each.usage.allocated, each.usage.bound, each.usage.leaving, each.firm)),
                nonzero(each.real_capability),
                [gang.key for _, gang in each.holders.entries],
            ]
            for name, each in cluster.queues.items()
        },
        "gangs": {
            key: (gang.counted, gang.ready, len(gang.pending), nonzero(gang.asked), nonzero(gang.usage.allocated))
            for key, gang in cluster.gangs.items()
        },
    }


def check_against_a_fresh_scheduler(world):
    assert not any(member.real for gang in world.scheduler.cluster.holding for member in gang.members if member.hold)
    fresh = world.fresh_scheduler()
    decided = [decision for _ in range(3) for step in fresh.decide(world.now) for decision in step]
    moves = [(type(each).__name__, each.pod.key) for each in decided if isinstance(each, Bind | Evict)]
    assert not moves, "a fresh scheduler finds something to do"
    assert not fresh.cluster.holding, "a fresh scheduler starts a gang that was left waiting"
    assert sums_of(world.scheduler.cluster) == sums_of(fresh.cluster)


def live(seed):
    """Yield the world at rest after each change from outside."""
    rng = random.Random(seed)
    queues = list(random_queues(rng))
    leaves = sorted({each["metadata"]["name"] for each in queues} - {each["spec"]["parent"] for each in queues})
    nodes = [random_node(rng, f"n{number}") for number in range(rng.randint(1, 4))]
    world = World(*queues, *nodes, *map(priority_class, CLASSES, CLASSES.values()), conf=random_conf(rng))
    world.after_step = lambda step: check_step(world, step)
    for number in range(12):
        jobs, chance = [each.metadata.name for each in world.all("Job")], rng.random()
        if chance < 0.65 or not jobs:
            world.add(random_job(rng, f"j{number}", leaves))
        elif chance < 0.75:
            world.finish(rng.choice(jobs))
        elif chance < 0.85:
            world.delete("Job", rng.choice(jobs))
        elif chance < 0.9:
            world.add(random_node(rng, f"m{number}"))
        elif chance < 0.95 and world.all("Node"):
            lost = rng.choice(world.all("Node")).key
            for name in [name for name, where in world.placed().items() if where == lost]:
                world.delete("Pod", name)
            world.delete("Node", lost)
        else:
            world.configure(random_conf(rng))
        world.settle()
        if rng.random() < 0.1:
            world.restart()  # Perhaps while victims terminate.
        if rng.random() < 0.8:
            yield world.run()


@pytest.mark.parametrize("seed", SEEDS)
def test_limits_hold_and_eviction_comes_to_rest(seed):
    for world in live(seed):
        check_against_a_fresh_scheduler(world)
    evicted = world.run().evicted
    assert world.wait(30).evicted == evicted
