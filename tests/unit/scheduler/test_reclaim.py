"""How much a queue reclaims, and from whom."""

import pytest

from tests.e2e.support.objects import GPU, amounts, job, node, queue, task
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of

RECLAIM = conf(TREE, actions="reclaim")

RECLAIMS = {  # On 8 CPUs, all held by job `a`: the queues, the job that arrives, and what `a` keeps.
    "up to what it deserves": ([cpu_queue("a", 4), cpu_queue("b", 4)], elastic("b", 8, 1, "b"), 4),
    "down to what the other deserves": ([cpu_queue("a", 6), cpu_queue("b", 4)], elastic("b", 8, 1, "b"), 6),
    "all, from a queue that deserves nothing": ([cpu_queue("a"), cpu_queue("b", 8)], gang("b", 8, 1, "b"), 0),
    "not for a gang beyond what it deserves": ([cpu_queue("a", 2), cpu_queue("b", 4)], gang("b", 5, 1, "b"), 8),
    "not for a queue that deserves nothing": ([cpu_queue("a", 2), cpu_queue("b")], gang("b", 1, 1, "b"), 8),
    "not below a guarantee": ([cpu_queue("a", 6, 6), cpu_queue("b", 4)], gang("b", 1, 3, "b"), 8),
    "down to the last pod": ([cpu_queue("a"), cpu_queue("b", 8)], elastic("b", 8, 1, "b"), 0),
    "not from a queue that is not reclaimable": (
        [cpu_queue("a", reclaimable=False), cpu_queue("b", 4)],
        gang("b", 1, 1, "b"),
        8,
    ),
    "not below a parent's guarantee": (
        [cpu_queue("p", 6, 6), cpu_queue("a", parent="p"), cpu_queue("b", 4)],
        elastic("b", 4, 1, "b"),
        6,
    ),
}


@pytest.mark.parametrize(("queues", "arrival", "kept"), RECLAIMS.values(), ids=RECLAIMS)
@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_reclaim(action, queues, arrival, kept):
    world = world_of(conf(TREE, actions=action), node("n", 8), *queues, elastic("a", 8, 1, "a", priority="high"))
    assert world.run(arrival).wait(30).counts.get("a", 0) == kept
    assert len(world.evicted) == 8 - kept


def test_under_proportion_reclaim_goes_by_weight():
    queues = queue("a"), queue("b", weight=3)
    world = world_of(conf("proportion", actions="reclaim"), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts == {"a": 2, "b": 6}


def test_a_full_parent_is_freed_although_nodes_have_capacity():
    queues = cpu_queue("p", 4, capability=4), cpu_queue("a", 2, parent="p"), cpu_queue("b", 2, parent="p")
    world = world_of(RECLAIM, node("n", 16), *queues, elastic("a", 4, 1, "a"), elastic("stranger", 4))
    assert world.run(gang("b", 2, 1, "b")).counts == {"a": 2, "b": 2, "stranger": 4}


def test_the_queue_of_lowest_priority_loses_first():
    queues = cpu_queue("a"), cpu_queue("b", priority=1), cpu_queue("c", 2)
    world = world_of(RECLAIM, node("n", 6), *queues, elastic("a", 3, 1, "a"), elastic("b", 3, 1, "b"))
    assert world.run(gang("c", 2, 1, "c")).counts == {"a": 1, "b": 3, "c": 2}


def test_one_large_pod_makes_capacity_for_a_gang_and_does_not_win_it_back():
    queues = queue("a", deserved={GPU: "2"}), queue("b", deserved={GPU: "2"})
    world = world_of(RECLAIM, node("n", gpu=4), *queues, gang("a", 1, None, "a", gpu=4))
    world.run(gang("b", 2, None, "b", gpu=1)).wait(60)
    assert (world.evicted, world.counts) == (["a-w-0"], {"b": 2})


def ancestor_level(level):
    return conf(TREE | {"arguments": {"ancestorReclaimLevel": level}}, actions="reclaim")


@pytest.mark.parametrize(("level", "placed"), [(0, 0), (1, 4)])
def test_a_leaf_may_reclaim_on_what_its_parent_deserves(level, placed):
    queues = cpu_queue("a", 4), cpu_queue("p", 4), cpu_queue("b", parent="p")
    world = world_of(ancestor_level(level), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts.get("b", 0) == placed


@pytest.mark.parametrize(("level", "placed"), [(0, 4), (1, 2)])
def test_a_leaf_is_shielded_by_what_its_parent_deserves(level, placed):
    queues = cpu_queue("p", 6), cpu_queue("a", 1, parent="p"), cpu_queue("b", 4)
    world = world_of(ancestor_level(level), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts["b"] == placed


def test_siblings_do_not_reclaim_from_each_other_on_what_their_parent_deserves():
    queues = cpu_queue("p", 16), cpu_queue("a", parent="p"), cpu_queue("b", parent="p")
    world = world_of(ancestor_level(1), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert not world.run(gang("b", 1, 1, "b")).evicted


@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_gangs_within_what_their_queues_deserve_do_not_take_each_others_launchers(action):
    def training(name):
        return job(name, task("launcher", 1, 3), task("w", 2, None, gpu=1), queue=name)

    queues = (queue(name, deserved={GPU: "2"}) for name in "ab")
    world = world_of(conf(TREE, actions=action), node("n", gpu=4), *queues, training("a")).run(training("b"))
    assert (world.evicted, world.counts) == ([], {"a": 3})


def test_two_queues_do_not_pass_the_last_pod_slot_back_and_forth():
    world = world_of(conf("proportion", actions="reclaim"), node("n", 16, pods=5), queue("a"), queue("b"))
    world.run(elastic("a", 5, 1, "a")).run(elastic("b", 5, 1, "b"))
    assert (len(world.evicted), world.counts) == (2, {"a": 3, "b": 2})


def test_a_job_that_can_never_run_causes_no_reclaim_when_it_comes_or_after_a_restart():
    nodes, queues = [node(name, 3) for name in "nm"], [queue(name) for name in "abc"]
    held = gang("a", 2, 2, "a"), gang("b", 1, 2, "b")
    world = world_of(conf("proportion", actions="reclaim"), *nodes, *queues, held[0]).run(held[1])
    assert not world.run(gang("huge", 1, 7, "c")).restart().run().evicted


def test_a_gang_that_was_evicted_does_not_reclaim_gpus_on_its_queues_cpus():
    queues = queue("a", deserved=amounts(8, gpu=1)), queue("b", deserved=amounts(1, gpu=2))
    world = world_of(conf("capacity", actions="reclaim"), node("n", 16, gpu=2), *queues, gang("a", 1, 1, "a", gpu=2))
    assert world.run(gang("b", 1, 1, "b", gpu=2)).counts == {"b": 1}
    # Queue b is now further over in CPUs than queue a would be in GPUs.
    assert world.run(gang("more", 1, 4, "b")).wait(60).evicted == ["a-w-0"]
