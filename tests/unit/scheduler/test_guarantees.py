"""A guarantee is there when its queue wants it: either it was not lent, or it is reclaimed."""

import pytest

from lahar_api import keys
from tests.e2e.support.objects import amounts, node, pod, pod_group, queue
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of

each_plugin = pytest.mark.parametrize("plugin", ["proportion", "capacity", TREE], ids=["proportion", "flat", "tree"])
each_action = pytest.mark.parametrize("actions", ["", "preempt", "reclaim", "gangreclaim"])


def filling(*queues, **more):
    return (gang(f"{name}{number}", 1, 1, name, **more) for number in range(8) for name in queues)


def on(name):
    return {"nodeSelector": {"kubernetes.io/hostname": name}}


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


def test_a_plan_for_another_queue_keeps_nobody_from_its_guarantee():
    queues = cpu_queue("a"), cpu_queue("b"), cpu_queue("owner", 2, 2)
    nodes = node("n"), node("m", 3)
    world = world_of(conf("capacity", "reservation"), *nodes, *queues, gang("running", 1, 1, "a", pod=on("n")))
    world.run(gang("wide", 1, 4, "b")).wait(700)
    assert world.run(gang("owner", 2, 1, "owner", pod=on("n"))).counts == {"running": 1, "owner": 2}


def test_a_guarantee_lets_no_job_pass_the_plan_of_its_own_queue():
    world = world_of(conf("capacity", "reservation"), node("n"), cpu_queue("q", 2, 2), gang("running", 1, 1, "q"))
    world.run(gang("wide", 1, 4, "q")).wait(700)
    assert world.run(gang("small", 1, 1, "q")).waiting("small").cause == "Reserved"


def application(name, queue, cpu):
    return pod_group(name, queue=queue, minMember=1, minResources=amounts(cpu)), pod(f"{name}-driver", group=name)


def test_what_is_promised_to_others_keeps_nobody_from_its_guarantee():
    world = world_of(conf("overcommit", "proportion"), node("n", 8), cpu_queue("a"), cpu_queue("b"))
    world.run(*application("a", "a", 4), *application("b", "b", 4)).run(cpu_queue("owner", 2, 2))
    assert world.run(gang("owner", 2, 1, "owner")).counts == {"a": 1, "b": 1, "owner": 2}


@pytest.mark.parametrize("queues", ["ab", "oo"], ids=["beside it", "within it"])
def test_two_applications_do_not_deadlock_on_a_guarantee(queues):
    given = (
        node("n", 8),
        cpu_queue("a"),
        cpu_queue("b"),
        cpu_queue("o", 4, 4),
        cpu_queue("idle", 4, 4 * ("o" in queues)),
    )
    world = world_of(conf("overcommit", "proportion"), *given)
    world.run(*application("first", queues[0], 4), *application("second", queues[1], 4)).wait(60)
    assert world.run(pod("executor", 3, group="first")).counts == {"first": 2}
