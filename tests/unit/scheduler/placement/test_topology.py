"""Tier limits for jobs and partitions, replacements, and eviction inside one domain."""

import pytest

from lahar_api import keys
from lahar_scheduler.configuration import SHIPPED
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, task
from tests.unit.scheduler.placement.builders import SOFT, busy, fabric, gang, hard, nodes_of, partitions, plugins
from tests.unit.scheduler.world import World

AWARE = plugins("nodeorder", "network-topology-aware")

LIMITS = {
    "the lowest tier that fits": (busy(0, 2), gang(2, hard(3)), "n4 n5"),
    "the next tier if no rack fits": (busy(0, 2, 4, 6, 7), gang(2, hard(2)), "n1 n3"),
    "the fullest rack": (busy(5), gang(1, hard(1)), "n4"),
    "the fullest spine": (busy(5), gang(3, hard(2)), "n4 n6 n7"),
    "never past the limit": (busy(0, 2, 4, 6), gang(2, hard(1)), ""),
    "by tier name": (busy(0, 2, 4, 6), gang(2, hard("spine")), "n1 n3"),
    "never past a named limit": ([], gang(5, hard("spine")), ""),
    "an unknown tier name": ([], gang(1, hard("pod")), ""),
    "a limit below every tier": ([], gang(1, hard(0)), ""),
    "a rack whose room is in pieces is passed over": (
        [*busy(0, 2, cpu=1), *busy(1, 3, cpu=2)],
        job("j", task("w", 1, 4), networkTopology=hard(1)),
        "n4",
    ),
    "a rack with a cordoned node is passed over": ([node("n1", unschedulable=True)], gang(2, hard(1)), "n2 n3"),
    "soft keeps to a rack if it can": (busy(0), gang(2, SOFT), "n2 n3"),
    "soft spans as few racks as it can": (busy(0, 2), gang(5, SOFT | {"highestTierAllowed": 1}), "n1 n4 n5 n6 n7"),
    "an elastic job starts with its minimum": (busy(0, 2, 4, 6), gang(4, hard(1), minimum=1), "n1"),
    "an elastic job picks a rack that it can grow in": (busy(0), gang(2, hard(1), minimum=1), "n2 n3"),
    "an elastic soft job takes what there is": (busy(*range(6)), gang(4, SOFT, minimum=1), "n6 n7"),
    "smaller pods make up the minimum": (
        busy(0, 2, 4, 6),
        job(
            "j",
            task("big", 2, 4, minAvailable=0),
            task("small", 2, 2, minAvailable=0),
            minAvailable=2,
            networkTopology=hard(1),
        ),
        "n1 n1",
    ),
}


@pytest.mark.parametrize("conf", [SHIPPED, AWARE], ids=["without the plugin", "with it"])
@pytest.mark.parametrize(("others", "submitted", "expected"), LIMITS.values(), ids=LIMITS)
def test_limits(conf, others, submitted, expected):
    assert nodes_of(World(*fabric(), *others, submitted, conf=conf).run()) == expected


@pytest.mark.parametrize(("topology", "count"), [(hard(), 0), (hard(9), 0), (SOFT, 5)])
def test_only_soft_joins_trees_with_no_common_ancestor(topology, count):
    assert len(World(*fabric(connected=False), gang(5, topology)).run().placed("j")) == count


@pytest.mark.parametrize(("topology", "count"), [(hard(1), 0), (SOFT, 1)])
def test_hard_needs_a_real_hyper_node(topology, count):
    assert len(World(node("a"), gang(1, topology)).run().placed("j")) == count


def test_pods_that_ask_for_nothing_keep_to_the_limit_too():
    world = World(*fabric(pods=1), gang(3, hard(1), cpu=None), gang(2, hard(1), cpu=None, name="small")).run()
    assert (world.counts, nodes_of(world, "small")) == ({"small": 2}, "n0 n1")


def anchor(world):
    return world.group("j").metadata.annotations.get(keys.ANCHOR)


def lose_n1(world):
    [name] = [name for name, host in world.placed("j").items() if host == "n1"]
    return world.delete("Node", "n1").delete("Pod", name).run()


REPLACEMENTS = {
    "tier 1 waits though all else is empty": (hard(1), (), "n0", "r0"),
    "tier 2 takes the next rack": (hard(2), (), "n0 n2", "s0"),
    "tier 2 waits if that is full": (hard(2), (2, 3), "n0", "r0"),
    "tier 3 then takes the other spine": (hard(3), (2, 3), "n0 n4", "top"),
    "the nearest, not the fullest": (hard(3), (4,), "n0 n2", "s0"),
    "soft takes the nearest too": (SOFT, (4,), "n0 n2", "s0"),
}


@pytest.mark.parametrize("restarted", [False, True], ids=["", "after a restart"])
@pytest.mark.parametrize(("topology", "full", "expected", "expected_anchor"), REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_replacements(topology, full, expected, expected_anchor, restarted):
    world = World(*fabric(), gang(2, topology), conf=AWARE).run()
    assert (nodes_of(world), anchor(world)) == ("n0 n1", "r0")
    world.run(*busy(*full))
    lose_n1(world.restart() if restarted else world)
    assert (nodes_of(world), anchor(world)) == (expected, expected_anchor)
    assert anchor(world.restart().run()) == expected_anchor


def test_the_anchor_shrinks_with_the_pods_and_goes_with_the_last():
    world = World(*fabric(), gang(3, hard(2))).run()
    assert anchor(world) == "s0"
    assert anchor(world.finish("j-w-2").run()) == "r0"
    assert anchor(world.finish("j").run()) is None


def test_partitions_without_a_limit_of_their_own_anchor_the_job_after_a_restart():
    world = World(*fabric(), gang(2, hard(1), **partitions(2, 1, 2))).run().restart()
    assert nodes_of(lose_n1(world)) == "n0"


def test_running_pods_stay_when_the_network_changes_under_them():
    world = World(*fabric(), gang(3, hard(2))).run()
    lose_n1(world.delete("HyperNode", "s0"))
    assert nodes_of(world) == "n0 n2"
    assert world.waiting("j").message.startswith("no HyperNode of tier 2 or lower holds all the pods that are already")


PARTITIONS = {
    "each in one rack": (busy(0, 5), gang(4, **partitions(2, 2, 2, hard(1))), ["n2 n3", "n6 n7"]),
    "further ones follow whole": (busy(0, 5), gang(6, **partitions(3, 2, 1, hard(1))), ["n2 n3", "n6 n7", ""]),
    "none without the minimum": (busy(0, 2, 5), gang(4, **partitions(2, 2, 2, hard(1))), ["", ""]),
    "all inside the job's domain": (busy(0), gang(4, hard(2), **partitions(2, 2, 2, hard(1))), ["n4 n5", "n6 n7"]),
    "near one another rather than in the fullest racks": (
        [*busy(0, 1, 4, cpu=1), *busy(6, 7)],
        gang(6, hard(3), cpu=3, **partitions(3, 2, 3, hard(1))),
        ["n0 n1", "n2 n3", "n4 n5"],
    ),
    "they may share a rack": ([], gang(4, cpu=2, **partitions(2, 2, 2, hard(1))), ["n0 n0", "n1 n1"]),
    "whole with no topology": (busy(*range(5)), gang(4, **partitions(2, 2, 1)), ["n5 n6", ""]),
    "whole with a soft one": (busy(0, 2, 4, 6, 7), gang(4, **partitions(2, 2, 1, SOFT)), ["n1 n3", ""]),
    "soft stays inside the job's limit": (busy(0, 1, 2, 4, 5, 6), gang(2, hard(2), **partitions(1, 2, 1, SOFT)), [""]),
}


@pytest.mark.parametrize(("others", "submitted", "expected"), PARTITIONS.values(), ids=PARTITIONS)
def test_partitions(others, submitted, expected):
    placed = World(*fabric(), *others, submitted, conf=plugins("binpack")).run().placed("j")
    found = [
        sorted(host for name, host in placed.items() if int(name[-1]) // 2 == each) for each in range(len(expected))
    ]
    assert list(map(" ".join, found)) == expected


def test_a_replacement_stays_in_the_rack_of_its_partition():
    world = World(*fabric(), gang(4, hard(3), **partitions(2, 2, 2, hard(1)))).run()
    assert nodes_of(lose_n1(world)) == "n0 n2 n3"
    assert nodes_of(world.run(node("n1"))) == "n0 n1 n2 n3"


def test_a_policy_without_keys_makes_one_subgroup():
    policy = {"labelSelector": {"matchLabels": {"a": "b"}}, "subGroupSize": 2, "networkTopology": hard(1)}
    pods = (pod(f"p{number}", 4, group="j", labels={"a": "b"}) for number in range(3))
    world = World(*fabric(), *busy(0, 2, 4), pod_group("j", minMember=1, subGroupPolicy=[policy]), *pods).run()
    assert nodes_of(world) == "n6 n7"


def occupants(*numbers, **spec):
    """A one-pod job that fills each of these nodes."""
    return [
        job(f"low{n}", task("w", 1, 4, pod={"nodeSelector": {"kubernetes.io/hostname": f"n{n}"}}), **spec)
        for n in numbers
    ]


EVICTIONS = {
    "the rack that costs least": (occupants(0, 1, 2, 3, 4, 6, 7), gang(2, hard(1), priority="high"), [4], "n4 n5"),
    "the only rack that can be freed": (
        [*busy(0, 2, 4), *occupants(1, 3, 5, 6, 7)],
        gang(2, hard(1), priority="high"),
        [6, 7],
        "n6 n7",
    ),
    "nothing if no rack can be freed": (
        [*busy(0, 2, 4, 6), *occupants(1, 3, 5, 7)],
        gang(2, hard(1), priority="high"),
        [],
        "",
    ),
    "a rack for each partition": (
        [*busy(0, 4), *occupants(1, 2, 5, 6, 7)],
        gang(4, priority="high", **partitions(2, 2, 2, hard(1))),
        [2, 6, 7],
        "n2 n3 n6 n7",
    ),
    "soft evicts no more than it must": (
        [*busy(0, 2, 4, 6, 7), *occupants(1, 3)],
        gang(3, SOFT, priority="high"),
        [1, 3],
        "n1 n3 n5",
    ),
}


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
@pytest.mark.parametrize(("others", "submitted", "victims", "expected"), EVICTIONS.values(), ids=EVICTIONS)
def test_preemption_frees_one_domain_and_nothing_else(action, others, submitted, victims, expected):
    conf = plugins(actions=f"enqueue, allocate, {action}")
    world = World(*fabric(), priority_class("high", 10), *others, conf=conf).run().run(submitted)
    assert (world.evicted, nodes_of(world)) == ([f"low{number}-w-0" for number in victims], expected)


@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_reclaim_frees_one_domain_and_nothing_else(action):
    queues = queue("borrower", deserved={"cpu": "0"}), queue("owner", deserved={"cpu": "8"})
    world = World(*fabric(), *queues, *busy(0, 2, 4), conf=plugins("capacity", actions=f"enqueue, allocate, {action}"))
    world.run(*occupants(1, 3, 5, 6, 7, queue="borrower"))
    world.run(job("j", task("w", 2, 4), networkTopology=hard(1), queue="owner"))
    assert (world.evicted, nodes_of(world)) == (["low6-w-0", "low7-w-0"], "n6 n7")


def test_a_replacement_evicts_only_beside_its_gang():
    conf = plugins(actions="enqueue, allocate, preempt")
    world = World(*fabric(), priority_class("high", 10), gang(2, hard(2), priority="high"), conf=conf).run()
    lose_n1(world.run(*busy(2), *occupants(3, 4)))
    assert (world.evicted, nodes_of(world)) == (["low3-w-0"], "n0 n3")
