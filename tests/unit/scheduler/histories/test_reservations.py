"""Random Reservations among random jobs, under random configurations. The checks read only objects and decisions."""

import random
from itertools import combinations

import pytest

from lahar_api.durations import parse_duration
from lahar_api.queue import lineage
from lahar_api.reservation import compete
from lahar_scheduler.plan import Bind, Evict, ReportReservation
from tests.e2e.support.objects import reservation
from tests.unit.scheduler.histories import generator
from tests.unit.scheduler.histories.configurations import random_configuration
from tests.unit.scheduler.histories.seeds import seeds
from tests.unit.scheduler.placement.builders import ZONE
from tests.unit.scheduler.world import World, is_placed, owner_of


def random_reservation(rng, name, now, queues):
    which = rng.choice(
        [{"labels": {ZONE: "x"}}, {"nodeCount": 1}, {"nodeCount": 2}, {"nodeCount": 1, "labels": {ZONE: "y"}}]
    )
    others = {"queues": rng.sample(queues, rng.randint(0, 2)), "evict": rng.random() < 0.8}
    start, drain = rng.choice([-60, 0, 30, 600, 3000]), rng.choice(["0s", "5m", "12h"])
    return reservation(name, start, rng.choice(["2m", "30m"]), now, drainPeriod=drain, **which, **others)


def keeping_out(world, pod, node):
    """Yield the specs of the Reservations that have the node, have not ended, and are not for the pod's queue."""
    queues = lineage(world.get("Job", owner_of(pod)).spec.queue, lambda name: world.get("Queue", name))
    for each in world.all("Reservation"):
        if node in each.status.nodes and world.now < each.spec.ends_at and not queues.keys() & set(each.spec.queues):
            yield each.spec


def check_binds(world, step):
    for bind in (each for each in step if isinstance(each, Bind)):
        estimate = world.get("Job", owner_of(bind.pod)).spec.running_estimate
        is_first = not any(owner_of(each.pod) == owner_of(bind.pod) for each in world.made(Bind))
        for spec in keeping_out(world, bind.pod, bind.node):
            assert world.now < (spec.starts_at if estimate else spec.drains_at), bind.pod.key
            if estimate and is_first:
                assert world.now + parse_duration(estimate) <= spec.starts_at, bind.pod.key


def check_at_rest(world):
    for pod in filter(is_placed, world.all("Pod")):
        specs = keeping_out(world, pod, pod.spec.node_name)
        assert not any(spec.evict and spec.starts_at <= world.now for spec in specs), pod.key
    current = [each for each in world.all("Reservation") if each.status.phase != "Completed"]
    for one, other in combinations(current, 2):
        assert not (compete(one.spec, other.spec) and set(one.status.nodes) & set(other.status.nodes))
    fresh = [each for step in world.fresh_scheduler().decide(world.now) for each in step]
    assert not [each for each in fresh if isinstance(each, ReportReservation)]
    assert not [each for each in fresh if isinstance(each, Evict) and each.action == "reservation"]


@pytest.mark.parametrize("seed", seeds(12))
def test_reservations_hold(seed):
    rng = random.Random(seed)
    queues = list(generator.random_queues(rng))
    names = [each["metadata"]["name"] for each in queues]
    leaves = sorted(set(names) - {each["spec"]["parent"] for each in queues})
    nodes = [generator.random_node(rng, name) for name in generator.NODE_NAMES[:4]]
    world = World(*generator.fixtures(), *queues, *nodes, conf=random_configuration(rng, places_all=True).text)
    world.after_step = lambda step: check_binds(world, step)
    for number in range(20):
        event = rng.choices(["job", "reservation", "node", "time", "restart"], [8, 4, 2, 4, 1])[0]
        if event == "job":
            world.add(generator.random_job(rng, f"j{number}", leaves))
        elif event == "reservation":
            world.add(random_reservation(rng, f"r{rng.randrange(4)}", world.now, names))
        elif event == "node":
            world.add(generator.random_node(rng, rng.choice(generator.NODE_NAMES)))
        elif event == "time":
            world.wait(rng.choice([1, 40, 700]))
        else:
            world.restart()
        if world.settle() and rng.random() < 0.5:
            check_at_rest(world.run())
