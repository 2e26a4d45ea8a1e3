"""HyperNodes: their members, their status, and broken trees."""

import pytest

from tests.e2e.support.objects import hyper_node, node
from tests.unit.scheduler.placement.builders import busy, fabric, gang, hard, nodes_of
from tests.unit.scheduler.world import World


def selecting(*selectors):
    members = [{"type": "Node", "selector": selector} for selector in selectors]
    return hyper_node("rack", 1) | {"spec": {"tier": 1, "members": members}}


def labelled(operator, *values):
    return {"labelMatch": {"matchExpressions": [{"key": "rack", "operator": operator, "values": list(values)}]}}


def counts(world):
    return {each.key: each.status.node_count for each in world.all("HyperNode")}


def validation_errors(world):
    conditions = {each.key: each.status.conditions[0] for each in world.all("HyperNode")}
    return {name: condition.reason for name, condition in conditions.items() if condition.status == "False"}


MEMBERS = {
    "by name": ([{"exactMatch": {"name": "gpu-1"}}], "gpu-1"),
    "a name that no node has": ([{"exactMatch": {"name": "gpu-9"}}], ""),
    "a pattern matches anywhere": ([{"regexMatch": {"pattern": "pu-1"}}], "cpu-1 gpu-1 gpu-10"),
    "an anchored pattern": ([{"regexMatch": {"pattern": "^gpu-1$"}}], "gpu-1"),
    "by label": ([{"labelMatch": {"matchLabels": {"rack": "a"}}}], "gpu-1"),
    "by a set of values": ([labelled("In", "a", "b")], "gpu-1 gpu-10"),
    "NotIn takes unlabelled nodes too": ([labelled("NotIn", "a")], "cpu-1 gpu-10"),
    "an empty selector matches none": ([{"labelMatch": {}}], ""),
    "a node counts once": ([{"exactMatch": {"name": "gpu-1"}}, labelled("Exists")], "gpu-1 gpu-10"),
}


@pytest.mark.parametrize(("selectors", "members"), MEMBERS.values(), ids=MEMBERS)
def test_members(selectors, members):
    nodes = node("cpu-1"), node("gpu-1", labels={"rack": "a"}), node("gpu-10", labels={"rack": "b"})
    world = World(*nodes, selecting(*selectors), gang(3, hard(1), minimum=1)).run()
    assert nodes_of(world) == members
    assert counts(world) == {"rack": len(members.split())}


def test_the_count_follows_the_real_nodes_of_the_subtree():
    world = World(*fabric()).run()
    assert counts(world) == {"r0": 2, "r1": 2, "r2": 2, "r3": 2, "s0": 4, "s1": 4, "top": 8}
    world.delete("Node", "n0").delete("HyperNode", "r3").run()
    assert counts(world) == {"r0": 1, "r1": 2, "r2": 2, "s0": 3, "s1": 2, "top": 5}


def test_a_relabelled_node_leaves_one_rack_and_joins_it_again():
    world = World(node("a", labels={"rack": "a"}), selecting(labelled("In", "a"))).run()
    world.patch("Node", "a", {"metadata": {"labels": {"rack": "b"}}}).run(gang(1, hard(1)))
    assert (counts(world), nodes_of(world)) == ({"rack": 0}, "")
    world.patch("Node", "a", {"metadata": {"labels": {"rack": "a"}}}).run()
    assert (counts(world), nodes_of(world)) == ({"rack": 1}, "a")


def test_capacity_that_is_on_its_way_is_given_up_if_its_node_leaves_the_rack():
    nodes = [node(f"n{number}", labels={"rack": "a"}) for number in range(2)]
    world = World(*nodes, selecting(labelled("In", "a")), *busy(1), stop_delay=30).run().delete("Pod", "on-n1")
    assert world.add(gang(2, hard(1))).settle().waiting("j").cause == "RoomOnItsWay"
    assert nodes_of(world.patch("Node", "n1", {"metadata": {"labels": {"rack": "b"}}}).run()) == ""


BROKEN = {
    "a cycle": (
        [hyper_node("s0", 2, "r0", "r1", "loop"), hyper_node("loop", 3, "s0")],
        {"s0": "Cycle", "loop": "Cycle"},
    ),
    "its own member": ([hyper_node("s0", 2, "r0", "r1", "s0")], {"s0": "Cycle"}),
    "a second parent": ([hyper_node("extra", 2, "r1")], dict.fromkeys(("s0", "extra", "r1"), "SecondParent")),
}


@pytest.mark.parametrize(("changes", "expected"), BROKEN.values(), ids=BROKEN)
def test_a_broken_part_stops_only_the_jobs_that_need_it(changes, expected):
    world = World(*fabric(connected=False), *changes).run(gang(4, hard(3), name="elsewhere"))
    assert validation_errors(world) == expected
    assert nodes_of(world, "elsewhere") == "n4 n5 n6 n7"

    world.run(gang(3, hard(3)), gang(1, hard(1), name="below"))
    assert world.counts == {"elsewhere": 4, "below": 1}
    assert "left out as broken" in world.waiting("j").message

    for each in changes:
        world.delete("HyperNode", each["metadata"]["name"])
    world.run(hyper_node("s0", 2, "r0", "r1"))
    assert (validation_errors(world), world.counts["j"]) == ({}, 3)


def test_a_pattern_that_admission_never_saw_breaks_only_its_own_hyper_node():
    world = World(*fabric(), *busy(0), selecting({"regexMatch": {"pattern": "("}}), gang(2, hard(1))).run()
    assert validation_errors(world) == {"rack": "BadPattern"}
    assert nodes_of(world) == "n2 n3"
