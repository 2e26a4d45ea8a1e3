"""The search for victims, against trying every set of them on small clusters."""

import itertools
import random
from collections import Counter

import pytest

from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, scheduler_conf, task
from tests.unit.scheduler.world import World

CONF = scheduler_conf("enqueue, allocate, preempt", ["priority", "gang"], ["predicates"])


class Puzzle:
    """Full nodes, gangs of low priority spread over them, and a gang of equal pods that needs capacity."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.nodes = [f"n{number}" for number in range(rng.randint(1, 3))]
        self.pods = {}
        for name in self.nodes:
            for cpu in rng.choice([(1, 1, 1, 1), (1, 1, 2), (2, 2), (1, 3), (4,)]):
                self.pods[f"p{len(self.pods)}"] = name, cpu, rng.choice("abcd")
        self.sizes = Counter(gang for _, _, gang in self.pods.values())
        self.minimums = {gang: rng.choice([size, rng.randint(1, size)]) for gang, size in self.sizes.items()}
        self.cpu = rng.randint(1, 4)
        self.replicas = rng.randint(1, min(4, len(self.nodes) * (4 // self.cpu)))

    def works(self, victims):
        free = Counter()
        for name in victims:
            free[self.pods[name][0]] += self.pods[name][1]
        return sum(cpu // self.cpu for cpu in free.values()) >= self.replicas

    def broken(self, victims):
        lost = Counter(self.pods[name][2] for name in victims)
        return sum(self.sizes[gang] - count < self.minimums[gang] for gang, count in lost.items())

    def fewest_broken(self):
        sets = (each for size in range(len(self.pods) + 1) for each in itertools.combinations(self.pods, size))
        return min(map(self.broken, filter(self.works, sets)))

    def solve(self):
        groups = (pod_group(gang, minMember=minimum) for gang, minimum in self.minimums.items())
        pods = (pod(name, cpu, group=gang, nodeName=where) for name, (where, cpu, gang) in self.pods.items())
        world = World(priority_class("high", 9), *map(node, self.nodes), *groups, *pods, conf=CONF).run()
        world.run(job("preemptor", task("w", self.replicas, self.cpu), priorityClassName="high"))
        assert world.counts["preemptor"] == self.replicas
        return set(world.evicted)


@pytest.mark.parametrize("seed", range(200))
def test_no_victim_is_needless_and_the_fewest_gangs_break(seed):
    puzzle = Puzzle(seed)
    victims = puzzle.solve()
    assert not any(puzzle.works(victims - {name}) for name in victims)
    assert puzzle.broken(victims) == puzzle.fewest_broken()
