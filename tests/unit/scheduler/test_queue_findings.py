"""A queue that is below what it is due, and fields of a queue that have no effect."""

import pytest

from lahar_api import keys
from lahar_scheduler.configuration import SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import amounts, job, node, pod, priority_class, queue, task
from tests.unit.scheduler.world import World

CAPACITY = SHIPPED.replace("proportion", "capacity")
RECLAIMING = CAPACITY.replace("backfill", "backfill, reclaim")
FOUR = amounts(gpu=4)
BELOW = "queue ours holds 0, below the 4 GPUs that it deserves; queue theirs holds 4 more than it deserves, but "

# The configuration, then what is particular to their queue, their job and our job.
OBSTACLES = {
    "the scheduler's configuration reclaims nothing": (CAPACITY, {}, {}, {}),
    "queue theirs is not reclaimable": (RECLAIMING, {"reclaimable": False}, {}, {}),
    "its pods are protected from eviction": (RECLAIMING, {}, {"annotations": {keys.PREEMPTABLE: "false"}}, {}),
    "PriorityClass meek never evicts": (GPU_CLUSTER, {}, {}, {"priorityClassName": "meek"}),
    "this job would take its queue past what it may reclaim": (GPU_CLUSTER, {}, {}, {"gpu": 6}),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_stands_between_a_queue_and_what_it_deserves(obstacle):
    conf, their_queue, their_job, ours = OBSTACLES[obstacle]
    queues = queue("ours", deserved=FOUR), queue("theirs", deserved=FOUR, **their_queue)
    world = World(node("a", cpu=64, gpu=8), *queues, priority_class("meek", 1, preemptionPolicy="Never"), conf=conf)
    world.run(job("borrower", task("w", 8, gpu=1), queue="theirs", **their_job))
    spec = {key: value for key, value in ours.items() if key != "gpu"}
    wait = world.run(job("j", task("w", gpu=ours.get("gpu", 2)), queue="ours", **spec)).wait(5).waiting("j")
    assert wait.message.endswith(BELOW + obstacle)
    assert wait.remedy.startswith("Wait for jobs of queue theirs")


def test_a_guarantee_that_another_schedulers_pods_have_taken():
    foreign = pod("foreign", gpu=7, nodeName="a", schedulerName="default-scheduler")
    world = World(node("a", gpu=8), queue("ours", guarantee={"resource": FOUR}, deserved=FOUR), foreign)
    message = world.run(job("j", task("w", gpu=2), queue="ours")).waiting("j").message
    assert message.endswith("queue ours holds 0, below its guarantee of 4 GPUs, and pods outside all queues hold 7")


def test_a_queue_that_has_its_due_is_told_nothing():
    world = World(node("a", gpu=4), queue("ours", deserved=FOUR), conf=GPU_CLUSTER)
    world.run(*(job(name, task("w", gpu=4), queue="ours") for name in "ij"))
    assert "deserves" not in world.waiting("j").message


NO_SHARES = SHIPPED.replace("      - name: proportion\n", "")
GUARANTEED = {"guarantee": {"resource": FOUR}, "deserved": FOUR}
GROUPS = {"affinity": {"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["g"]}}}
TREE = {"annotations": {keys.HIERARCHY: "root/q", keys.HIERARCHY_WEIGHTS: "1/1"}}
FIELDS = {
    "defaults": (NO_SHARES, {"weight": 1, "reclaimable": True, "capability": FOUR, "priority": 0}, ""),
    "a priority without shares": (NO_SHARES, {"priority": 1}, "spec.priority: has no effect"),
    "a priority with shares": (SHIPPED, {"priority": 1}, ""),
    "deserved under proportion": (SHIPPED, {"deserved": FOUR}, "spec.deserved: has no effect"),
    "deserved that repeats a guarantee": (SHIPPED, GUARANTEED, ""),
    "a guarantee without shares": (NO_SHARES, GUARANTEED, "lacks the plugin capacity or proportion"),
    "a weight under capacity": (CAPACITY, {"weight": 2}, "spec.weight"),
    "the profile": (GPU_CLUSTER, {"weight": 2, "reclaimable": False, **GUARANTEED}, ""),
    "reclaimable without reclaim": (CAPACITY, {"reclaimable": False}, "lacks the action reclaim"),
    "node groups": (SHIPPED, GROUPS, "lacks the plugin nodegroup"),
    "a tree in annotations": (SHIPPED, TREE, "drf with enableHierarchy"),
}


@pytest.mark.parametrize(("conf", "fields", "words"), FIELDS.values(), ids=FIELDS)
def test_a_field_without_effect_is_a_warning(conf, fields, words):
    world = World(node("a", gpu=8), queue("q", **fields), conf=conf).run()
    warnings = world.get("Queue", "q").status.warnings
    assert [words in each for each in warnings] == [True] * bool(words)
    assert world.notices("UnusedField") == [("q", each) for each in warnings]


def test_the_warning_comes_once_and_goes_with_its_cause():
    world = World(node("a"), queue("q", deserved=FOUR)).run().run(job("j", task("w"), queue="q")).restart().run()
    assert len(world.notices("UnusedField")) == 1
    assert world.configure(CAPACITY).run().get("Queue", "q").status.warnings == ()
