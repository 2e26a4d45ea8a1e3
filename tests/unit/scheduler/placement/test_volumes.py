"""Claims that bind on first use: the whole gang's, before any of its pods."""

import pytest

from lahar_scheduler.plan import BindClaim
from tests.e2e.support.objects import job, node, pod, pod_group, task
from tests.unit.scheduler.placement.builders import (
    bound,
    busy,
    claim,
    gang,
    mounts,
    nodes_of,
    plugins,
    storage_class,
    volume,
)
from tests.unit.scheduler.world import World

SELECTED = "volume.kubernetes.io/selected-node"
CLASSES = storage_class("local"), storage_class("cloud", "disks.example.com")


def users(*claims, cpu=1):
    """A gang with a pod for each claim."""
    pods = (pod(f"p{number}", cpu, group="j", **mounts(name)) for number, name in enumerate(claims))
    return pod_group("j", minMember=len(claims)), *pods


def start(*objects, **options):
    return World(node("n0"), node("n1"), *CLASSES, *objects, **options).run()


def asked(world):
    return [(each.claim.metadata.name, each.volume and each.volume.key, each.node) for each in world.made(BindClaim)]


def complete(world, name, volume_name):
    patch = {
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": volume_name},
    }
    return world.patch("PersistentVolumeClaim", name, patch).run()


def select(world, name, host):
    return world.patch("PersistentVolumeClaim", name, {"metadata": {"annotations": {SELECTED: host}}}).run()


def test_no_pod_binds_until_every_claim_has():
    volumes = volume("v0", "local", "n0"), volume("v1", "local", "n1")
    world = start(*volumes, claim("a", "local"), claim("b", "local"), *users("a", "b"))
    assert asked(world) == [("a", "v0", "n0"), ("b", "v1", "n1")]
    assert complete(world, "a", "v0").placed() == {}
    assert world.waiting("j").cause == "Volume"
    assert complete(world, "b", "v1").placed() == {"p0": "n0", "p1": "n1"}
    assert len(asked(world)) == 2


@pytest.mark.parametrize("later", [0, 3600], ids=["at once", "past the time allowed for the first"])
def test_the_claims_of_a_later_task_are_asked_for_when_its_pods_come(later):
    tasks = task("first", pod=mounts("a")), task("second", pod=mounts("b"), dependsOn={"name": ["first"]})
    world = start(
        claim("a", "cloud"), claim("b", "cloud"), volume("v", "cloud", "n0", "n1", size="1Mi"), job("j", *tasks)
    )
    world.patch("PersistentVolumeClaim", "a", bound(claim("a", "cloud"), "v")).cycle()
    world.now += later
    assert [name for name, _, _ in asked(world.run())] == ["a", "b"]
    assert "waits for 1 claim to be bound: b" in world.waiting("j").message


CHOICES = {
    "none is bound unless all can be": (
        [volume("v0", "local", "n0"), claim("a", "local"), claim("b", "local"), *users("a", "b")],
        [],
    ),
    "none is bound unless the pods fit": (
        [claim("a", "cloud"), claim("b", "cloud"), *busy(0), *users("a", "b", cpu=4)],
        [],
    ),
    "the smallest volume that is large enough": (
        [
            *(volume(f"v{size}", "local", "n1", size=f"{size}Gi") for size in (9, 1, 3)),
            claim("a", "local", "2Gi"),
            *users("a"),
        ],
        [("a", "v3", "n1")],
    ),
    "a shared claim is asked for once": (
        [claim("a", "cloud", access="ReadWriteMany"), *users("a", "a", cpu=4)],
        [("a", None, "n0")],
    ),
    "a disk that all mount is made where all fit": (
        [claim("a", "cloud"), *busy(0, cpu=2), *users("a", "a", cpu=2)],
        [("a", None, "n1")],
    ),
}


@pytest.mark.parametrize(("objects", "expected"), CHOICES.values(), ids=CHOICES)
def test_choice_of_volumes(objects, expected):
    world = start(*objects, conf=plugins("binpack"))
    assert (asked(world), world.placed("j")) == (expected, {})


def test_the_pod_whose_volume_is_on_one_node_gets_that_node():
    volumes = volume("anywhere", "local", "n0", "n1"), volume("pinned", "local", "n0")
    claims = bound(claim("a", "local"), "anywhere"), bound(claim("b", "local"), "pinned")
    assert start(*volumes, *claims, *users("a", "b", cpu=4)).placed() == {"p0": "n1", "p1": "n0"}


def test_two_gangs_are_not_promised_one_volume():
    world = start(volume("v0", "local", "n0"), claim("a", "local"), claim("b", "local"), *users("a"))
    world.run(gang(1, name="second", cpu=1, pod=mounts("b")))
    assert asked(world) == [("a", "v0", "n0")]
    world.delete("Pod", "p0").run()
    assert asked(world)[1:] == [("b", "v0", "n0")]


@pytest.mark.parametrize("restarted", [False, True], ids=["", "after a restart"])
def test_the_capacity_is_kept_while_a_volume_is_made(restarted):
    world = select(start(claim("a", "cloud"), *busy(0), *users("a", cpu=4)), "a", "n1")
    (world.restart() if restarted else world).run(gang(1, name="later"))
    assert world.counts == {"on-n0": 1}
    complete(world.add(volume("made", "cloud", "n1")), "a", "made")
    assert nodes_of(world) == "n1"


def test_a_provisioner_that_gives_up_is_offered_each_node_in_order_after_a_rest():
    world = start(claim("a", "cloud"), *users("a"))
    for host, rest in (("n0", 2), ("n1", 4), ("n0", 8)):
        assert asked(world) == [("a", None, host)]
        world.decisions.clear()
        select(select(world, "a", host), "a", None)
        assert asked(world.wait(rest - 0.5)) == []
        assert "turned down by its provisioner" in world.waiting("j").message
        world.wait(0.5)


def test_a_volume_made_out_of_reach_moves_the_pod():
    world = select(start(claim("a", "cloud"), *users("a")), "a", "n0")
    assert nodes_of(complete(world.add(volume("made", "cloud", "n1")), "a", "made")) == "n1"


def test_after_the_time_out_the_capacity_goes_to_the_next_in_line():
    conf = plugins(predicates={"volumebinding.bindTimeoutSeconds": 30})
    world = start(claim("a", "cloud"), *busy(0), *users("a", cpu=4), conf=conf).run(gang(1, name="later"))
    assert "later" not in world.wait(25).counts
    assert nodes_of(world.wait(10), "later") == "n1"
    complete(world.finish("later").add(volume("made", "cloud", "n1")), "a", "made")
    assert nodes_of(world.wait(60)) == "n1"


def test_a_refused_claim_is_tried_again():
    world = World(node("n0"), *CLASSES, claim("a", "cloud"), *users("a"))
    world.refuse = lambda decision: "forbidden"
    assert world.run().waiting("j").cause == "WriteRefused"
    world.refuse = lambda decision: None
    assert asked(world.wait(1)) == [("a", None, "n0")] * 2


def test_the_gangs_own_volumes_count_towards_the_attach_limit():
    drivers = {"drivers": [{"name": "disks.example.com", "allocatable": {"count": 1}}]}
    limits = [{"kind": "CSINode", "metadata": {"name": name}, "spec": drivers} for name in ("n0", "n1")]
    world = start(*limits, claim("a", "cloud"), claim("b", "cloud"), *users("a", "b"), conf=plugins("binpack"))
    assert asked(world) == [("a", None, "n0"), ("b", None, "n1")]


@pytest.mark.parametrize("late", [volume("near", "local", "n0"), node("n1")], ids=["volume", "node"])
def test_a_waiting_claim_sees_what_comes_later(late):
    world = World(node("n0"), *CLASSES, volume("far", "local", "n1"), claim("c", "local"), *users("c")).run()
    assert world.made(BindClaim) == []
    [asked] = world.run(late).made(BindClaim)
    assert asked.volume.key == ("far" if late["kind"] == "Node" else "near")
