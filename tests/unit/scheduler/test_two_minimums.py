"""A minimum that ends within a partition is made up by that whole partition, or by single pods in its place."""

from collections import Counter

import pytest

from lahar_api.podgroup import FIRST_IN_LINE
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import job, node, priority_class, scheduler_conf, task
from tests.unit.scheduler.sharing import cpu_queue
from tests.unit.scheduler.test_autoscalers import WITHOUT_ENQUEUE, asking
from tests.unit.scheduler.test_consolidation import gpus, moved, two_halves
from tests.unit.scheduler.test_gangs import HIGH, partitions, roles
from tests.unit.scheduler.test_line import stream
from tests.unit.scheduler.test_reservations import HOUR, MINUTE, sized
from tests.unit.scheduler.test_windows import RACK, reserve, starts_in
from tests.unit.scheduler.world import World

WITH_PODS_AT_ONCE = scheduler_conf("allocate", ["priority", "gang"], ["predicates", "reservation"])
RESERVING = {"pods at once": WITH_PODS_AT_ONCE, "recommended": RECOMMENDED, "gpu-cluster": GPU_CLUSTER}
BY_SINGLE_PODS, BY_PARTITION = {"a": 2, "b": 3}, {"a": 4, "b": 2}


def five_of(*more, cpu_of_b=1, gpu=None, **spec):
    """Two pods of each task are needed, and a fifth."""
    a = task("a", 4, gpu=gpu, partitionPolicy=partitions(2, 2, 1))
    return job("j", a, task("b", 4, cpu_of_b, gpu=gpu, minAvailable=2), *more, minAvailable=5, **spec)


def small_nodes(count):
    return (node(f"n{number}", cpu=1) for number in range(count))


@pytest.mark.parametrize("conf", [SHIPPED, GPU_CLUSTER], ids=["shipped", "gpu-cluster"])
@pytest.mark.parametrize(("cpus", "cpu_of_b", "placed"), [(5, 1, BY_SINGLE_PODS), (10, 3, BY_PARTITION)])
def test_whichever_fits_starts(conf, cpus, cpu_of_b, placed):
    assert roles(World(node("n", cpu=cpus), five_of(cpu_of_b=cpu_of_b), conf=conf).run()) == placed


def test_single_pods_are_tried_without_a_task_that_fits_nowhere():
    too_large = task("big", 1, cpu=9, minAvailable=0, pod=HIGH)
    world = World(priority_class("high", 9), node("n", cpu=5), five_of(too_large))
    assert roles(world.run()) == BY_SINGLE_PODS


def starts_among_small_jobs(world, wide):
    """Small jobs keep coming, and never end together. Return what the wide one starts with."""
    for number in range(len(world.all("Node"))):
        world.run(sized(f"first{number}", 1, "10m"))
    world.run(wide)

    def run_time(name):
        return HOUR if name == "j" else (1 + int(name[-1])) * MINUTE

    for _ in stream(world, lambda number: [sized(f"s{number}", 1, "10m")], MINUTE, 40, run_time):
        if placed := roles(world):
            return placed
    return {}


@pytest.mark.parametrize("conf", RESERVING.values(), ids=RESERVING)
def test_it_does_not_starve_where_only_single_pods_fit(conf):
    assert starts_among_small_jobs(World(*small_nodes(5), conf=conf), five_of()) == BY_SINGLE_PODS


@pytest.mark.parametrize("conf", RESERVING.values(), ids=RESERVING)
def test_it_does_not_starve_where_there_are_only_partitions(conf):
    wide = job("j", task("a", 6, partitionPolicy=partitions(3, 2, 1)), minAvailable=3)
    assert starts_among_small_jobs(World(*small_nodes(4), conf=conf), wide) == {"a": 4}


@pytest.mark.parametrize("conf", RESERVING.values(), ids=RESERVING)
def test_it_is_told_when_single_pods_will_fit(conf):
    world = World(*small_nodes(6), sized("long", 1, "9h"), sized("short", 4, "1h"), conf=conf).run()
    world.run(five_of()).wait(11 * MINUTE)
    assert FIRST_IN_LINE in [each.type for each in world.group("j").status.conditions]
    assert round((world.waiting("j").estimated_start.timestamp() - world.now) / HOUR) == 1


def test_it_is_told_when_single_pods_will_fit_on_booked_nodes():
    world = World(node("n", cpu=5, labels=RACK), conf=RECOMMENDED)
    reserve(world, 0, "99h", labels=RACK, queues=["default"]).run(sized("old", 2, "1h")).run(five_of()).wait(5)
    assert starts_in(world, "j") == 1


def test_a_job_is_moved_for_single_pods():
    world = two_halves(nodes="abcdef").run(five_of(gpu=8))
    assert (moved(world), roles(world)) == (["x"], BY_SINGLE_PODS)


def test_it_is_told_which_move_would_help():
    world = two_halves(gpus("x", 4, notes=None), nodes="abcdef").run(five_of(gpu=8)).wait(5)
    assert "would make room" in world.waiting("j").remedy


def test_an_autoscaler_sees_the_pods_that_the_capability_allows():
    world = World(node("n", cpu=2), cpu_queue("q", capability=5), five_of(queue="q"), conf=WITHOUT_ENQUEUE).run()
    assert asking(world) == {"j": 5}


def test_the_reason_is_that_of_the_smaller_choice():
    world = World(node("n", cpu=6), sized("other", 4), conf=WITHOUT_ENQUEUE).run()
    world.run(cpu_queue("q", capability=5), five_of(queue="q"))
    assert "5 more needed" in world.waiting("j").message


@pytest.mark.parametrize("conf", RESERVING.values(), ids=RESERVING)
def test_it_waits_for_room_for_the_partition_if_no_node_takes_the_single_pods(conf):
    a = task("a", 4, pod=HIGH, partitionPolicy=partitions(2, 2, 1))
    b = task("b", 2, minAvailable=0, pod={"nodeSelector": {"pool": "spot"}})
    world = World(priority_class("high", 9), *small_nodes(4), sized("old", 1, "2h"), conf=conf).run()
    world.run(job("j", a, b, minAvailable=3)).wait(11 * MINUTE).run(sized("long", 1, "99h"))
    assert (world.waiting("j").cause, world.counts) == ("NodeResources", {"old": 1})
    assert roles(world.finish("old").run()) == {"a": 4}


@pytest.mark.parametrize(("cpus", "size", "least_of_a", "placed"), [(4, 4, 1, {"a": 2}), (3, 2, 2, {"a": 3})])
def test_a_later_partition_does_not_take_the_place_of_the_pods_that_it_waits_for(cpus, size, least_of_a, placed):
    b = task("b", 4, partitionPolicy=partitions(4 // size, size, 0), dependsOn={"name": ["a"]})
    pipeline = job("j", task("a", least_of_a + 1, minAvailable=least_of_a), b, minAvailable=least_of_a + 1)
    assert roles(World(node("n", cpu=cpus), pipeline).run()) == placed


def pipeline_of(least_partitions, minimum):
    b = task("b", 4, partitionPolicy=partitions(2, 2, least_partitions), dependsOn={"name": ["a"]})
    return job("j", task("a", 1), b, minAvailable=minimum)


@pytest.mark.parametrize("minimum", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("least_partitions", [0, 1, 2])
def test_a_pipeline_with_later_partitions_runs_wherever_its_minimum_ends(least_partitions, minimum):
    assert roles(World(node("n", cpu=5), pipeline_of(least_partitions, minimum)).run()) == {"a": 1, "b": 4}


def test_a_later_partition_holds_no_room_without_the_pod_that_it_waits_for():
    world = World(node("n", cpu=2), pipeline_of(1, 2)).run().run(job("other", task("w", 2)))
    assert world.counts == {"other": 2}
    assert roles(world.finish("other").run(node("m", cpu=1))) == {"a": 1, "b": 2}


def test_a_large_job_that_is_not_admitted_is_only_counted():
    a = task("a", 2000, partitionPolicy=partitions(2, 1000, 1))
    world = World(node("n"), job("j", a, task("b", 2000, minAvailable=1000), minAvailable=2500), conf=GPU_CLUSTER).run()
    members = world.scheduler.cluster.gangs.by_key[world.group("j").key].members
    assert Counter((each.role, each.count) for each in members) == {("a", 1000): 2, ("b", 1000): 1, ("b", 500): 1}
