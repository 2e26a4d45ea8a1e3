"""Whatever comes, goes and is evicted, no placed pod ever breaks a limit or a rule."""

import random
from collections import Counter, defaultdict

import pytest

from lahar_api import keys
from tests.e2e.support.objects import job, node, priority_class, task
from tests.unit.scheduler.placement.builders import HOST, SOFT, apart, fabric, hard, near, partitions, plugins
from tests.unit.scheduler.world import World, is_placed, owner_of

NODES_PER_DOMAIN = {1: 2, 2: 4}


def random_job(rng, name):
    tasks = []
    for role in "ab"[: rng.randint(1, 2)]:
        total, size, label = rng.randint(1, 2), rng.randint(1, 2), {"of": name}
        split = partitions(total, size, rng.randint(1, total), rng.choice((None, SOFT, hard(1), hard(2))))
        rules = rng.choice(({}, {}, apart(HOST, **label), near(HOST, **label)))
        tasks.append(task(role, total * size, rng.randint(1, 4), labels=label, pod=rules, **rng.choice(({}, split))))
    topology = rng.choice((None, SOFT, hard(1), hard(2)))
    return job(name, *tasks, networkTopology=topology, priorityClassName=rng.choice((None, "high")))


def check(world):
    domains, used, beside = defaultdict(set), Counter(), Counter()
    placed = list(filter(is_placed, world.all("Pod")))
    for pod in placed:
        spec, labels, host = world.get("Job", owner_of(pod)).spec, pod.metadata.labels, pod.spec.node_name
        [policy] = [each.partition_policy for each in spec.tasks if each.name == labels[keys.TASK_NAME]]
        partition = labels[keys.TASK_NAME], labels.get(keys.PARTITION_ID)
        for part, topology in (("job", spec.network_topology), (partition, policy and policy.network_topology)):
            if topology and topology.mode == "hard":
                domains[owner_of(pod), part].add(int(host[1:]) // NODES_PER_DOMAIN[topology.highest_tier_allowed])
        used[host] += int(pod.spec.containers[0].resources.requests["cpu"])
        beside[owner_of(pod), host] += 1
    assert all(len(each) == 1 for each in domains.values()), domains
    assert max(used.values(), default=0) <= 4
    for pod in placed:
        assert not pod.spec.affinity.pod_anti_affinity.required or beside[owner_of(pod), pod.spec.node_name] == 1


@pytest.mark.parametrize("seed", range(25))
def test_limits_hold_through_churn(seed):
    rng = random.Random(seed)
    actions = f"enqueue, allocate, {rng.choice(('backfill', 'preempt', 'gangpreempt'))}"
    world = World(*fabric(), priority_class("high", 10), conf=plugins("nodeorder", "binpack", actions=actions))
    world.after_cycle = lambda: check(world)
    ever_placed = set()
    for step in range(20):
        placed = sorted(world.placed())
        match rng.choice(("submit", "submit", "lose", "end", "cordon", "restart")) if placed else "submit":
            case "submit":
                world.add(random_job(rng, f"j{step}"))
            case "lose":
                world.delete("Pod", rng.choice(placed))
            case "end":
                world.delete("Job", owner_of(world.get("Pod", rng.choice(placed))))
            case "cordon":
                world.add(node(f"n{rng.randrange(8)}", unschedulable=rng.random() < 0.5))
            case "restart":
                world.restart()
        world.run() if rng.random() < 0.7 else world.settle()
        ever_placed.update(world.placed())
    assert ever_placed
