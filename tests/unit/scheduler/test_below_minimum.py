"""Gangs that lose pods, and gangs whose finished pods are cleaned up."""

import pytest

from lahar_api.podgroup import EVICTED
from lahar_scheduler import plan
from lahar_scheduler.configuration import SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, task
from tests.unit.scheduler import sharing
from tests.unit.scheduler.world import World

PREEMPTING = SHIPPED.replace("backfill", "backfill, preempt")
restarts = pytest.mark.parametrize("restarts", [False, True])


def left_short(conf):
    """A gang of three loses a pod, and its node."""
    world = World(*(node(name, cpu=1) for name in "abc"), job("j", task("w", 3)), conf=conf).run()
    world.patch("Node", world.placed()["j-w-0"], {"spec": {"unschedulable": True}})
    return world.delete("Pod", "j-w-0").wait(10)


def owned(document):
    owner = {"apiVersion": "example.com/v1", "kind": "Training", "name": "t", "uid": "t", "controller": True}
    return document | {"metadata": document["metadata"] | {"ownerReferences": [owner]}}


def running_group(conf=SHIPPED, wrap=owned):
    pods = [wrap(pod(name, group="g")) for name in ("p0", "p1")]
    return World(node("a", cpu=2), pod_group("g", minMember=2, minResources={"cpu": "2"}), *pods, conf=conf).run()


def test_a_gang_below_its_minimum_says_so_and_keeps_its_pods_under_volcanos_configuration():
    world = left_short(SHIPPED).wait(86400)
    assert "below its minimum since" in world.waiting("j").message
    assert "2 of 3 pods, as pod j-w-0 was deleted; its other pods keep their nodes" in world.waiting("j").message
    assert world.counts == {"j": 2}


@restarts
def test_the_profile_releases_it_after_five_minutes_and_it_starts_again_whole(restarts):
    world = left_short(GPU_CLUSTER).wait(200)
    (world.restart() if restarts else world).wait(80)
    assert "as pod j-w-0 was deleted; its other pods are released at" in world.waiting("j").message
    assert world.counts == {"j": 2}
    assert world.wait(30).counts == {}
    assert (
        "only 2 of its 3 pods for 5m after pod j-w-0 was deleted" in world.group("j").status.condition(EVICTED).message
    )
    assert world.run(node("d", cpu=1)).counts == {"j": 3}
    assert len(world.wait(3600).made(plan.Release)) == 1


def test_a_gang_that_is_whole_again_in_time_is_not_released():
    world = left_short(GPU_CLUSTER).wait(200).run(node("d", cpu=1)).wait(3600)
    assert (world.counts, world.made(plan.Release)) == ({"j": 3}, [])


@restarts
def test_a_failed_pod_that_nobody_replaces_releases_the_others(restarts):
    world = running_group(GPU_CLUSTER).finish("p0", phase="Failed").wait(200)
    assert "as pod p0 failed; its other pods are released at" in world.waiting("g").message
    assert (world.restart() if restarts else world).wait(110).counts == {}


def test_raising_the_minimum_releases_nothing():
    world = running_group(GPU_CLUSTER).restart().settle().patch("PodGroup", "g", {"spec": {"minMember": 3}})
    world.run(owned(pod("p2", group="g"))).wait(10).restart().wait(3600)
    assert world.counts == {"g": 2}


def test_an_owner_that_winds_its_gang_down_keeps_the_last_pod():
    assert running_group(GPU_CLUSTER).delete("Pod", "p1").wait(3600).counts == {"g": 1}


def test_pods_that_nobody_would_make_again_are_not_released():
    world = running_group(GPU_CLUSTER, wrap=dict).delete("Pod", "p1").run(pod("large", cpu=2, group="g")).wait(3600)
    assert world.counts == {"g": 1}
    assert "keep their nodes" in world.waiting("g").message


def test_an_eviction_stays_on_record_when_the_pod_has_gone_and_the_scheduler_has_restarted():
    world = running_group(PREEMPTING).run(priority_class("high", 9), job("urgent", task("w"), priorityClassName="high"))
    record = world.wait(5).group("g").status.condition(EVICTED)
    assert record.reason == "PreemptionByScheduler"
    assert "its room goes to job ns/urgent" in record.message
    assert "was evicted from node a (PreemptionByScheduler)" in world.waiting("g").message
    assert world.restart().wait(60).group("g").status.condition(EVICTED) == record


@restarts
def test_a_completed_group_stays_so_while_its_pods_are_cleaned_up(restarts):
    world = running_group().finish("g").run()
    for name in ("p0", "p1"):
        world.delete("Pod", name)
        status = (world.restart() if restarts else world).wait(5).group("g").status
        assert (status.phase, status.succeeded, status.waiting) == ("Completed", 2, None)


@restarts
def test_a_group_completes_although_each_pod_is_cleaned_up_as_it_ends(restarts):
    world = running_group(GPU_CLUSTER).finish("p0").run().delete("Pod", "p0").run()
    (world.restart() if restarts else world).wait(3600)
    assert (world.phase("g"), world.waiting("g"), world.counts) == ("Running", None, {"g": 1})
    assert world.finish("p1").delete("Pod", "p1").run().phase("g") == "Completed"


def test_a_group_that_is_used_again_starts_whole_again():
    world = running_group().finish("p0").run().delete("Pod", "p0").run().finish("p1").run().delete("Pod", "p1").run()
    assert world.run(pod("q0", group="g")).counts == {}
    assert world.run(pod("q1", group="g")).counts == {"g": 2}


def test_pods_that_exit_with_0_when_they_are_deleted_complete_nothing():
    world = running_group().delete("Pod", "p0").delete("Pod", "p1").settle().finish("p0", "p1").run()
    assert world.phase("g") != "Completed"


def test_an_elastic_pod_that_waits_for_its_victim_does_not_start_once_the_others_are_lost():
    queues = sharing.cpu_queue("lender", deserved=3), sharing.cpu_queue("borrower", deserved=1)
    world = sharing.world_of(sharing.conf("capacity", actions="reclaim"), node("b", 2), *queues)
    world.run(sharing.elastic("low", 2, queue="borrower"))
    world.add(node("a", cpu=2), job("j", task("w", 3), minAvailable=2, queue="lender")).settle()
    assert (set(world.placed("j").values()), len(world.evicted)) == ({"a"}, 1)
    world.patch("Node", "a", {"spec": {"unschedulable": True}})
    for name in world.placed("j"):
        world.delete("Pod", name)
    assert world.wait(10).counts == {"low": 2}
