"""Gangs start whole: minimums, placeholders, admission, and what happens to one that is only partly placed."""

from collections import Counter

import pytest

from lahar_scheduler import plan
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, scheduler_conf, task
from tests.unit.scheduler.world import World


def roles(world, name="j"):
    return Counter(each.split("-")[1] for each in world.placed(name))


def partitions(total, size, least):
    return {"totalPartitions": total, "partitionSize": size, "minPartitions": least}


HIGH = {"priorityClassName": "high"}
PLACED = {
    "all or nothing": (3, job("j", task("w", 4)), {}),
    "the minimum, and the spares that fit": (3, job("j", task("w", 5), minAvailable=2), {"w": 3}),
    "each role's minimum before a higher priority's spares": (
        5,
        job("j", task("m", 5, minAvailable=3, pod=HIGH), task("w", 4, minAvailable=2)),
        {"m": 3, "w": 2},
    ),
    "spares by priority": (
        4,
        job("j", task("w", 3, minAvailable=1), task("m", 3, minAvailable=1, pod=HIGH)),
        {"m": 3, "w": 1},
    ),
    "other pods may make up a minimum that names no roles": (
        2,
        job("j", task("big", 2, cpu=9), task("small", 2), minAvailable=2),
        {"small": 2},
    ),
    "whole partitions only": (5, job("j", task("w", 6, partitionPolicy=partitions(3, 2, 1))), {"w": 4}),
    "a single pod makes up the minimum where another partition is too much": (
        5,
        job("j", task("a", 4, partitionPolicy=partitions(2, 2, 1)), task("b", 4, minAvailable=2), minAvailable=5),
        {"a": 2, "b": 3},
    ),
    "another partition makes up the minimum where a single pod is larger": (
        10,
        job("j", task("a", 4, partitionPolicy=partitions(2, 2, 1)), task("b", 4, 3, minAvailable=2), minAvailable=5),
        {"a": 4, "b": 2},
    ),
    "a partition that fits goes before single pods of a lower priority": (
        6,
        job(
            "j",
            task("a", 4, pod=HIGH, partitionPolicy=partitions(2, 2, 1)),
            task("b", 4, minAvailable=2),
            minAvailable=5,
        ),
        {"a": 4, "b": 2},
    ),
    "no partition if the least number does not fit": (
        3,
        job("j", task("w", 6, partitionPolicy=partitions(3, 2, 2))),
        {},
    ),
    "held-back tasks must fit too": (2, job("j", task("m"), task("w", 2, dependsOn={"name": ["m"]})), {}),
    "held-back tasks follow": (3, job("j", task("m"), task("w", 2, dependsOn={"name": ["m"]})), {"m": 1, "w": 2}),
    "a pipeline starts without room for later tasks": (
        1,
        job("j", task("m"), task("w", 2, dependsOn={"name": ["m"]}), minAvailable=1),
        {"m": 1},
    ),
}


@pytest.mark.parametrize(("cpus", "given", "placed"), PLACED.values(), ids=PLACED)
def test_what_is_placed(cpus, given, placed):
    assert roles(World(priority_class("high", 9), node("n", cpu=cpus), given).run()) == placed


@pytest.mark.parametrize(
    ("cpus_for_b", "placed", "spared"), [(2, {"a": 4, "b": 2}, 1), (3, {"a": 2, "b": 3}, 3)], ids=["partition", "pod"]
)
def test_a_gang_preempts_for_a_further_partition_only_if_no_single_pod_will_do(cpus_for_b, placed, spared):
    conf = scheduler_conf("enqueue, allocate, preempt, backfill", ["priority", "gang"], ["predicates"])
    on_a, on_b = ({"nodeSelector": {"pool": pool}} for pool in "ab")
    nodes = node("a", cpu=5, labels={"pool": "a"}), node("b", cpu=cpus_for_b, labels={"pool": "b"})
    world = World(priority_class("high", 9), *nodes, job("low", task("w", 5, pod=on_a), minAvailable=1), conf=conf)
    a, b = task("a", 4, pod=on_a, partitionPolicy=partitions(2, 2, 1)), task("b", 4, pod=on_b, minAvailable=2)
    world.run().run(job("j", a, b, minAvailable=5, **HIGH)).wait(30)
    assert (roles(world), world.counts["low"]) == (placed, spared)


def test_without_the_gang_plugin_pods_start_one_by_one():
    world = World(node("n", cpu=3), job("j", task("w", 4)), conf=scheduler_conf("allocate", ["predicates"])).run()
    assert world.counts == {"j": 3}


def test_a_higher_priority_gets_freed_capacity_though_its_pods_do_not_exist_yet():
    world = World(priority_class("high", 9), node("n", cpu=4), job("old", task("w", 4))).run()
    world.run(pod_group("low", minMember=1), pod("p", group="low"), job("high", task("w", 4), **HIGH))
    assert not world.pods("high")
    assert world.finish("old").run().counts == {"high": 4}


def held_back_world():
    """Task m is bound and has not started, so the pods of task w do not exist."""
    world = World(node("n", cpu=3), job("j", task("m"), task("w", 2, dependsOn={"name": ["m"]}, minAvailable=2)))
    control = world._control
    world._control = lambda each: None if each.metadata.name == "j" and world.placed("j") else control(each)
    return world.run(), control


def test_capacity_is_held_for_held_back_tasks_across_a_restart():
    world, _ = held_back_world()
    assert world.run(job("other", task("w"))).wait(100).counts == {"j": 1}
    assert world.restart().wait(100).counts == {"j": 1}
    assert not world.made(plan.Release)


def test_a_job_whose_held_capacity_was_taken_goes_first_for_the_next():
    world, control = held_back_world()
    world.run(job("other", task("w", 2)), pod("thief", cpu=2, nodeName="n", schedulerName="other"))
    world.finish("thief").run()
    world._control = control
    assert world.run().counts == {"j": 3}


def test_capacity_is_not_held_for_long_for_pods_that_never_come():
    world = World(node("n", cpu=2), job("refused", task("w", 2)))
    control = world._control
    world._control = lambda each: None if each.metadata.name == "refused" and world.group("refused") else control(each)
    assert world.run().run(job("other", task("w", 2))).counts == {}
    assert world.wait(6).counts == {"other": 2}
    assert world.waiting("refused").cause == "MissingPods"


def test_a_job_whose_pods_were_late_has_placeholders_again_once_it_must_be_admitted_anew():
    world = World(node("n", cpu=2), job("late", task("w", 2))).run()
    control = world._control
    world._control = lambda each: None if each.metadata.name == "late" else control(each)
    world.delete("Pod", "late-w-0").run().wait(6)
    gang = world.scheduler.cluster.gangs.by_key[world.group("late").key]
    assert gang.members.size == 1
    assert world.delete("Pod", "late-w-1").run().pods() == {}
    assert gang.members.size == 2


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_replica_counts_for_the_gang_after_its_pod_is_gone(phase):
    world = World(node("n"), job("j", task("w", 2))).run().finish("j-w-0", phase=phase).run()
    world.delete("Pod", "j-w-0").delete("Pod", "j-w-1").run().restart()
    assert list(world.run().placed("j")) == ["j-w-1"]


def test_a_job_that_fits_no_node_holds_no_quota_and_only_ten_get_pods():
    world = World(node("a", cpu=8), node("b", cpu=8), queue("q", capability={"cpu": "99"}))
    world.run(
        *(job(f"big{i:02}", task("w", cpu=9), queue="q") for i in range(12)), job("over", task("w", cpu=100), queue="q")
    )
    assert sorted(world.pods()) == [f"big{i:02}-w-0" for i in range(10)]
    assert world.run(job("small", task("w", cpu=8), queue="q")).counts == {"small": 1}


def test_an_admitted_job_that_cannot_start_blocks_none_that_could():
    world = World(node("a", cpu=4), node("b", cpu=4), *(pod(n, cpu=2, nodeName=n, schedulerName="x") for n in "ab"))
    world.run(job("stuck", task("w", cpu=4)))
    assert world.phase("stuck") == "Inqueue"
    assert world.run(job("small", task("w", 2, cpu=2))).counts["small"] == 2


def half_bound(world):
    world.refuse = lambda decision: decision.pod.metadata.name.endswith("1") and "denied"
    return world.run()


def test_a_refused_bind_is_tried_again():
    world = half_bound(World(node("n"), job("j", task("w", 2))))
    assert world.waiting("j").cause == "WriteRefused"
    assert "denied" in world.waiting("j").message
    world.refuse = lambda decision: None
    assert world.wait(2).counts == {"j": 2}


def test_a_gang_that_never_reached_its_minimum_is_released():
    world = half_bound(World(node("n"), job("j", task("w", 2))))
    assert not world.wait(59).made(plan.Release)
    assert [[each.metadata.name for each in made.pods] for made in world.wait(2).made(plan.Release)] == [["j-w-0"]]


def test_pods_that_nobody_would_remake_are_not_released():
    world = half_bound(World(node("n"), pod_group("g", minMember=2), pod("p0", group="g"), pod("p1", group="g")))
    assert world.wait(200).counts == {"g": 1}


def test_a_gang_that_has_run_keeps_its_pods_and_goes_first():
    world = World(node("a", cpu=1), node("b", cpu=1), job("early", task("w", 3)), job("j", task("w", 2))).run()
    world.run(job("other", task("w"))).delete("Node", "b").delete("Pod", "j-w-1").run().restart().wait(200)
    assert (world.phase("j"), world.counts) == ("Unknown", {"j": 1})
    assert world.run(node("c", cpu=1)).counts == {"j": 2}
    assert world.phase("j") == "Running"


def test_capacity_on_its_way_is_kept_but_free_capacity_is_better():
    world = World(node("a", cpu=2), job("old", task("w", 2)), stop_delay=30).run()
    world.delete("Job", "old").add(job("j", task("w", 2))).settle()
    assert world.waiting("j").cause == "RoomOnItsWay"
    assert set(world.add(node("b", cpu=2)).settle().placed("j").values()) == {"b"}


def test_a_pod_that_never_terminates_is_not_waited_for():
    world = World(node("a", cpu=1), job("old", task("w")), stop_delay=1).run()
    world._remove, world._ends = lambda obj: None, list
    world.delete("Pod", "old-w-0").add(job("j", task("w"))).wait(100)
    assert {world.waiting(name).cause for name in ("old", "j")} == {"NodeResources"}


def test_a_pod_may_be_seen_before_its_node_its_group_and_its_queue():
    world = World(pod("early", cpu=3, nodeName="n", schedulerName="x"), pod("p", cpu=2, group="g")).run()
    assert "g" not in world.run(pod_group("g", minMember=1, queue="q")).run(queue("q")).run(node("n", cpu=4)).counts
    assert "g" in world.finish("early").run().counts


def test_capacity_is_given_up_at_once_when_the_job_says_that_its_pods_are_refused():
    world = World(node("n", cpu=2), job("refused", task("w", 2)))
    control = world._control
    world._control = lambda each: None if each.metadata.name == "refused" and world.group("refused") else control(each)
    world.run().run(job("other", task("w", 2)))
    assert world.patch("Job", "refused", {"status": {"state": {"reason": "QuotaExceeded"}}}).run().counts == {
        "other": 2
    }


def test_a_gang_that_lacked_pods_gets_its_share_once_it_is_whole():
    world = World(node("n1"), pod_group("g", minMember=2), pod("p0", group="g"))
    world.settle()
    world.run(pod_group("lone", minMember=1), pod("lone", group="lone"))
    world.run(pod("p1", group="g"))
    assert world.get("PodGroup", "g").status.phase == "Running"
