"""Work that must not grow with the square of anything. It is counted, not timed."""

from random import Random
from unittest.mock import patch

import pytest

from lahar_scheduler import binding, scheduler
from lahar_scheduler.plan import BindClaim
from lahar_scheduler.plugins.predicates import volume_stock
from lahar_scheduler.queue.order import QueueOrder
from tests.e2e.support.objects import amounts, job, node, pod, pod_group, queue, task
from tests.unit.scheduler.placement.builders import claim, mounts, storage_class, volume
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of
from tests.unit.scheduler.world import World


def counting(module, name):
    return patch.object(module, name, wraps=getattr(module, name))


def test_the_node_of_an_elastic_pod_is_checked_only_once_its_victim_has_gone():
    nodes = (node(f"n{number}", cpu=4) for number in range(10))
    queues = cpu_queue("a", 20), cpu_queue("b", 20)
    world = world_of(conf("capacity", actions="reclaim"), *nodes, *queues, elastic("lender", 40, queue="a"))
    with counting(binding, "still_fits") as checks:
        assert world.run(elastic("owner", 20, queue="b")).counts == {"lender": 20, "owner": 20}
    assert checks.call_count <= 2 * 20


def test_volumes_are_sifted_once_for_all_claims_of_a_kind():
    volumes = (volume(f"v{number}", "local", "n") for number in range(30))
    claims = (claim(f"c{number}", "local") for number in range(10))
    pods = (pod(f"p{number}", 1, group="j", **mounts(f"c{number}")) for number in range(10))
    world = World(node("n", cpu=10), storage_class("local"), *volumes, *claims)
    with counting(volume_stock, "reach") as sifted:
        world.run(pod_group("j", minMember=10), *pods)
    assert len({each.volume.key for each in world.made(BindClaim)}) == 10
    assert sifted.call_count <= 2 * 30


def test_a_job_that_waits_for_admission_is_one_member_for_each_task():
    huge = job("huge", task("a", 25_000), task("b", 25_000), queue="small")
    world = World(node("n"), cpu_queue("small", capability=10), huge).run()
    members = world.scheduler.cluster.gangs.by_key[world.group("huge").key].members
    assert (len(members.all), members.size, world.phase("huge")) == (2, 50_000, "Pending")


def distinct(count, cpu=2, **spec):
    """Waiting gangs of which no two are in one equivalence class."""
    for number in range(count):
        yield pod_group(f"w{number:03}", minMember=1, **spec)
        yield pod(f"w{number:03}-0", cpu + (count - number) / 1000, group=f"w{number:03}")


def running(*names):
    return [each for name in names for each in (pod_group(name, minMember=1), pod(f"{name}-0", 1, group=name))]


EVICTING = conf("capacity", actions="preempt, reclaim")
FREED = {
    "too little in all": (["a0"], 0),
    "enough, but on no one node": (["a0", "a1", "b0"], 0),
    "enough for one": (["a0", "a1", "a2"], 1),
}


@pytest.mark.parametrize(("ending", "starting"), FREED.values(), ids=FREED)
def test_freed_capacity_costs_a_few_attempts_however_many_distinct_gangs_wait(ending, starting):
    world = world_of(EVICTING, node("a", cpu=3), *running("a0", "a1", "a2")).run(node("b", cpu=1), *running("b0"))
    world.run(*distinct(100))
    with counting(scheduler, "Attempt") as attempts:
        world.finish(*(f"{name}-0" for name in ending))
        world.cycle()
    assert attempts.call_count <= 15
    assert sum(name.startswith("w") for name in world.run().counts) == starting


def test_the_one_gang_that_fits_is_found_at_once_behind_many_that_do_not():
    world = world_of(EVICTING, node("a", cpu=3), *running("a0", "a1", "a2")).run(*distinct(100))
    world.run(pod_group("x", minMember=1), pod("x-0", 1, group="x")).finish("a0-0")
    world.cycle()
    assert world.counts["x"] == 1


def test_all_of_many_distinct_gangs_start_in_one_cycle_when_there_is_capacity():
    world = world_of(EVICTING, node("a", cpu=2), *running("a0")).run(*distinct(100, cpu=1.5))
    world.add(node("b", cpu=200))
    world.cycle()
    assert len(world.counts) == 101


def test_a_placement_renews_the_standing_of_its_own_queue_only():
    queues = [cpu_queue(f"q{number}", 1) for number in range(40)]
    world = world_of(conf("capacity"), node("n", cpu=80), *queues).run()
    gangs = [(f"q{number}x{each}", f"q{number}") for number in range(40) for each in range(2)]
    with patch.object(QueueOrder, "_standing", autospec=True, side_effect=QueueOrder._standing) as standings:
        world.run(*(job(name, task("w", 1), queue=queue) for name, queue in gangs))
    assert len(world.counts) == 80
    assert standings.call_count <= 10 * 80


def test_a_gang_may_reclaim_behind_one_that_has_lost_its_claim_by_being_evicted():
    """Queue a is due the CPUs but not the GPUs. That is claim enough, except for a gang that has been evicted."""
    queues = queue("a", deserved=amounts(8, gpu=1)), queue("b", deserved=amounts(1, gpu=1))
    world = world_of(EVICTING.replace("enqueue, ", ""), node("n", cpu=8, gpu=4), *queues, explains=False)
    world.run(gang("first", queue="a", gpu=4))
    world.run(gang("owner", queue="b", gpu=1)).run(gang("borrower", queue="b", gpu=3))
    world.patch("Queue", "b", {"spec": {"reclaimable": False}}).run(gang("second", queue="a", gpu=2)).wait(5)
    assert world.counts == {"owner": 1, "borrower": 1}
    assert "second" in world.patch("Queue", "b", {"spec": {"reclaimable": True}}).run().counts


@pytest.mark.parametrize("seed", range(5))
def test_the_kept_order_of_queues_is_the_one_that_a_fresh_start_finds(seed):
    dice, parents = Random(seed), [cpu_queue(f"p{number}", 30) for number in range(3)]
    leaves = [cpu_queue(f"q{number}", dice.randint(1, 10), parent=f"p{number % 3}") for number in range(9)]
    world = world_of(conf({"name": "capacity", "enableHierarchy": True}), node("n", cpu=500), *parents, *leaves).run()
    first, compared = QueueOrder.first, []

    def checked(order):
        fresh = QueueOrder(world.scheduler.handle, order._head_of)
        for each in order._keys:
            fresh.put(each)
        compared.append((list(order), list(fresh)))
        return first(order)

    with patch.object(QueueOrder, "first", checked):
        world.run(*(job(f"j{n}", task("w", dice.randint(1, 4)), queue=f"q{dice.randrange(9)}") for n in range(40)))
    assert len(compared) >= 40
    assert all(kept == fresh for kept, fresh in compared)
