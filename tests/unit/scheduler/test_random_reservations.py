"""Reservations under random workloads. SEEDS=0:2000 runs more of them."""

import os
import random

import pytest

from lahar_scheduler.plan import Bind, Evict
from tests.e2e.support.objects import hyper_node, job, node, priority_class, scheduler_conf, task
from tests.unit.scheduler.placement.builders import hard
from tests.unit.scheduler.test_random_sharing import CLASSES, EVICTING, check_step, random_job, random_queues
from tests.unit.scheduler.world import World

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:5").split(":")))
MINUTE, HOUR = 60, 3600
RACKS = [
    *(node(f"n{number}", cpu=4, gpu=2) for number in range(4)),
    *(hyper_node(f"r{rack}", 1, f"n{2 * rack}", f"n{2 * rack + 1}") for rack in range(2)),
]


def conf_with(rng, actions):
    shares = rng.choice([[], ["proportion"], [{"name": "capacity", "enableHierarchy": True}]])
    rest = [*shares, "predicates", "network-topology-aware", "reservation"]
    return scheduler_conf(f"enqueue, allocate, backfill, {actions}", ["priority", "gang"], rest)


@pytest.mark.parametrize("seed", SEEDS)
def test_kept_room_is_given_up_and_the_scheduler_comes_to_rest(seed):
    """No job ends, so in time all are taken for services, and nothing may be kept behind them."""
    rng = random.Random(seed)
    queues = list(random_queues(rng))
    leaves = sorted({each["metadata"]["name"] for each in queues} - {each["spec"]["parent"] for each in queues})
    classes = map(priority_class, CLASSES, CLASSES.values())
    world = World(*queues, *RACKS, *classes, conf=conf_with(rng, rng.choice(EVICTING)))
    world.after_step = lambda step: check_step(world, step)
    for number in range(10):
        new = random_job(rng, f"j{number}", leaves)
        new["spec"] |= rng.choice([{}, {"runningEstimate": "20m"}, {"runningEstimate": "1h"}])
        new["spec"] |= rng.choice([{}, {}, {"networkTopology": hard(1)}])
        world.run(new).wait(rng.choice([1, 11 * MINUTE]))
        chance, some = rng.random(), rng.choice(world.all("Job")).key
        if chance < 0.2:
            world.finish(some.removeprefix("ns/"))
        elif chance < 0.3:
            world.delete("Job", some.removeprefix("ns/"))
        elif chance < 0.4:
            world.restart()
    world.wait(24 * HOUR).decisions.clear()
    assert world.scheduler.next_deadline() is None
    world.restart().wait(MINUTE)
    assert not world.made(Bind | Evict), "a fresh scheduler finds something to do"
    assert "Reserved" not in {each.status.waiting.cause for each in world.all("PodGroup") if each.status.waiting}


@pytest.mark.parametrize("seed", sorted({*SEEDS, 12}))  # In 12, pods on terminating room must not move to kept room.
def test_jobs_that_keep_to_their_estimates_do_not_delay_the_first_in_line(seed):
    rng = random.Random(seed)
    world = World(*(node(f"n{n}", cpu=4) for n in range(3)), conf=conf_with(rng, rng.choice(["", "preempt"])))
    minutes, ends = {}, {}

    def submit(name):
        minutes[name] = rng.choice([5, 15, 30, 90])
        workers = task("w", rng.randint(1, 3), rng.randint(1, 2), minAvailable=1)
        world.run(job(name, workers, runningEstimate=f"{minutes[name]}m"))
        note_starts()

    def note_starts():
        for name in world.counts.keys() & minutes.keys():
            ends.setdefault(name, world.now + minutes[name] * MINUTE)

    for number in range(3):
        submit(f"early{number}")
    for name in minutes.keys() - ends.keys():
        world.delete("Job", name)  # It would be first in line.
    world.run(job("wide", task("w", rng.randint(2, 3), 4))).wait(10 * MINUTE + 5)
    latest = max(world.now, *ends.values())
    for number in range(40):
        for name in [name for name, end in ends.items() if end <= world.now + 5 * MINUTE]:
            world.delete("Job", name).run()
            del ends[name]
        note_starts()
        if "wide" in world.counts:
            return
        assert world.now <= latest
        if rng.random() < 0.2:
            world.restart()
        submit(f"late{number}")
        world.wait(4 * MINUTE)
    pytest.fail("the wide job never starts")
