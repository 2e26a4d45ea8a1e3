"""A guarantee is there when its queue wants it: either it was not lent, or it is reclaimed."""

import pytest

from lahar_api import keys
from tests.e2e.support.objects import amounts, node, pod, queue
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of

each_plugin = pytest.mark.parametrize("plugin", ["proportion", "capacity", TREE], ids=["proportion", "flat", "tree"])
each_action = pytest.mark.parametrize("actions", ["", "preempt", "reclaim", "gangreclaim"])


def filling(*queues, **more):
    return (gang(f"{name}{number}", 1, 1, name, **more) for number in range(8) for name in queues)


def held(world):
    return sum(world.counts.values())


@each_plugin
@each_action
def test_against_several_siblings_together(plugin, actions):
    queues = cpu_queue("a", 8, 1), cpu_queue("b", 8, 1), cpu_queue("owner", 3, 3)
    world = world_of(conf(plugin, actions=actions), node("n", 8), *queues, *filling("a", "b"))
    assert held(world) == (8 if "reclaim" in actions else 5)
    assert world.run(gang("owner", 3, 1, "owner")).wait(60).counts["owner"] == 3


@each_plugin
@each_action
@pytest.mark.parametrize("capability", [None, 6])
def test_at_every_level(plugin, actions, capability):
    inner = (cpu_queue(name, 2, 2 if name == "owner" else None, parent="p") for name in ("a", "b", "owner"))
    queues = cpu_queue("p", 6, 2, capability), *inner, cpu_queue("c")
    world = world_of(conf(plugin, actions=actions), node("n", 8), *queues, *filling("a", "b")).run(*filling("c"))
    assert world.run(gang("owner", 2, 1, "owner")).wait(60).counts["owner"] == 2


DOWN = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
TAKEN = {
    "a cordoned node": [node("m", unschedulable=True)],
    "a node that is down": [node("m", taints=[DOWN])],
    "another scheduler's pod": [node("m"), pod("other", 4, nodeName="m", schedulerName="other")],
}


@each_plugin
@each_action
@pytest.mark.parametrize("objects", TAKEN.values(), ids=TAKEN)
def test_out_of_the_capacity_that_is_usable(plugin, actions, objects):
    queues = cpu_queue("a", 6), cpu_queue("owner", 2, 2)
    world = world_of(conf(plugin, actions=actions), node("n"), *objects, *queues, *filling("a"))
    assert world.run(gang("owner", 2, 1, "owner")).wait(60).counts["owner"] == 2


BUDGET = {"kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": {"selector": {}}, "status": {}}
PROTECTED = {  # Of the borrowers' jobs, of their queues, and other objects.
    "the mark": ({"annotations": {keys.PREEMPTABLE: "false"}}, {}, []),
    "a pod's label": ({"labels": {keys.PREEMPTABLE: "false"}}, {}, []),
    "a cooldown": ({"labels": {keys.COOLDOWN_TIME: "1h"}}, {}, []),
    "a critical class": ({"pod": {"priorityClassName": "system-node-critical"}}, {}, []),
    "a budget": ({}, {}, [BUDGET]),
    "not reclaimable": ({}, {"reclaimable": False}, []),
}


@pytest.mark.parametrize(("of_jobs", "of_queues", "others"), PROTECTED.values(), ids=PROTECTED)
def test_it_is_not_lent_to_what_cannot_be_reclaimed(of_jobs, of_queues, others):
    queues = cpu_queue("a", **of_queues), cpu_queue("b", **of_queues), cpu_queue("owner", 3, 3)
    world = world_of(conf(TREE, actions="reclaim"), node("n", 8), *queues, *others, *filling("a", "b", **of_jobs))
    assert held(world) == 5
    assert "3 are guaranteed to queue owner" in world.waiting("b2").message
    assert (world.run(gang("owner", 3, 1, "owner")).counts["owner"], world.evicted) == (3, [])


def test_a_protected_job_may_use_what_is_not_guaranteed_while_others_borrow():
    queues = cpu_queue("a"), cpu_queue("b"), cpu_queue("owner", 3, 3)
    world = world_of(conf(TREE, actions="reclaim"), node("n", 8), *queues, elastic("plain", 5, 1, "a"))
    assert world.run(gang("marked", 3, 1, "b", annotations={keys.PREEMPTABLE: "false"})).counts["marked"] == 3
    assert world.run(gang("owner", 3, 1, "owner")).counts == {"plain": 2, "marked": 3, "owner": 3}


def test_a_protected_job_that_must_wait_holds_up_no_equal_job_that_may_borrow():
    queues = cpu_queue("a", reclaimable=False), cpu_queue("b"), cpu_queue("owner", 3, 3)
    world = world_of(
        conf(TREE, actions="reclaim"), node("n", 8), *queues, gang("a", 5, 1, "a"), gang("first", 3, 1, "b")
    )
    world.run(gang("marked", 3, 1, "b", annotations={keys.PREEMPTABLE: "false"}), gang("plain", 3, 1, "b"))
    assert world.finish("first").run().counts == {"a": 5, "plain": 3}


@each_plugin
def test_owners_do_not_keep_each_other_from_too_little_capacity(plugin):
    queues = cpu_queue("a", 3, 3), cpu_queue("b", 3, 3)
    world = world_of(conf(plugin), node("n"), node("m", unschedulable=True), *queues, gang("a", 3, 1, "a"))
    assert world.counts == {"a": 3}


def test_an_unused_guarantee_of_cpus_shelters_no_borrowed_gpus():
    a = queue("a", guarantee={"resource": amounts(8, gpu=1)}, deserved=amounts(8, gpu=1))
    world = world_of(conf(TREE, actions="reclaim"), node("n", 16, gpu=4), a, queue("b", deserved=amounts(gpu=3)))
    world.run(elastic("a", 4, 1, "a", gpu=1)).run(gang("b", 3, 1, "b", gpu=1))
    assert world.counts == {"a": 1, "b": 3}


def test_guarantee_priority_and_share_do_not_evict_in_a_circle():
    owner = queue("owner", guarantee={"resource": amounts(gpu=1)}, deserved=amounts(1, gpu=1))
    world = world_of(conf(TREE, actions="gangreclaim, gangpreempt"), node("n", 8, gpu=1), owner, cpu_queue("a", 8))
    world.run(gang("fair", 1, 8, "a")).run(gang("urgent", 1, 8, "owner", "high"), gang("gpu", 1, 1, "owner", gpu=1))
    assert world.wait(600).evicted.count("fair-w-0") == 1
