"""A stream of small jobs that keep to their estimates, against one wide job with a reservation."""

import random

import pytest

from tests.e2e.support.objects import job, node, scheduler_conf, task
from tests.unit.scheduler.histories.seeds import seeds
from tests.unit.scheduler.world import World

MINUTE = 60


def conf_with(rng, actions):
    shares = rng.choice([[], ["proportion"], [{"name": "capacity", "enableHierarchy": True}]])
    by_age = {"name": "reservation", "arguments": {"reservation.by-age-after": "0s"}}  # So the wide job stays first.
    rest = [*shares, "predicates", "network-topology-aware", by_age]
    return scheduler_conf(f"enqueue, allocate, backfill, {actions}", ["priority", "gang"], rest)


@pytest.mark.parametrize("seed", sorted({*seeds(5), 12}))  # In 12, nominated pods must not move to reserved capacity.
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
