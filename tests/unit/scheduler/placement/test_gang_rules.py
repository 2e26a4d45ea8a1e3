"""Rules between pods, where they meet gangs. Single pods are compared with kube-scheduler end to end."""

import pytest

from benchmarks import packing
from tests.e2e.support.objects import container, job, node, pod, task
from tests.unit.scheduler.placement.builders import (
    HOST,
    REQUIRED,
    ZONE,
    apart,
    busy,
    gang,
    near,
    nodes_of,
    plugins,
    spread,
    term,
)
from tests.unit.scheduler.world import World

OURS = {"app": "ours"}
PORT = {"containers": [container(1, ports=[{"containerPort": 80, "hostPort": 80}])]}
ZONES = [node(f"n{number}", labels={ZONE: zone}) for number, zone in enumerate("abbc")]

RULES = {
    "one pod a node": ([gang(4, cpu=1, labels=OURS, pod=apart(HOST, **OURS))], "n0 n1 n2 n3"),
    "one pod a zone, or none at all": ([gang(4, cpu=1, labels=OURS, pod=apart(ZONE, **OURS))], ""),
    "a host port": ([*busy(0, **PORT), gang(3, pod=PORT)], "n1 n2 n3"),
    "spread": ([gang(3, cpu=1, labels=OURS, pod=spread(ZONE, **OURS))], "n0 n1 n3"),
    "pods that need one another take a zone that holds all": ([gang(2, labels=OURS, pod=near(ZONE, **OURS))], "n1 n2"),
    "also if they keep to a node each": (
        [
            gang(
                2,
                cpu=1,
                labels=OURS,
                pod={"affinity": near(ZONE, **OURS)["affinity"] | apart(HOST, **OURS)["affinity"]},
            )
        ],
        "n1 n2",
    ),
    "a leader goes where its followers fit": (
        [job("j", task("w", 1, 4, pod=near(ZONE, **OURS)), task("leader", 1, 1, labels=OURS))],
        "n1 n2",
    ),
    "another pod's rule keeps the gang away": ([*busy(1, cpu=1, **apart(ZONE, **OURS)), gang(2, labels=OURS)], "n0 n3"),
}


@pytest.mark.parametrize(("objects", "expected"), RULES.values(), ids=RULES)
def test_rules(objects, expected):
    assert nodes_of(World(*ZONES, *objects, conf=plugins("binpack")).run()) == expected


def test_a_gang_starts_when_the_pod_that_it_needs_arrives():
    world = World(*ZONES, gang(1, cpu=1, pod=near(HOST, **OURS))).run()
    assert nodes_of(world) == ""
    assert nodes_of(world.run(*busy(2, cpu=1, labels=OURS))) == "n2"


def test_a_terminating_pod_repels_but_does_not_attract():
    world = World(node("n0"), *busy(0, cpu=1, labels=OURS), stop_delay=30).run().delete("Pod", "on-n0")
    world.add(gang(1, cpu=1, pod=apart(HOST, **OURS)), gang(1, cpu=1, name="drawn", pod=near(HOST, **OURS)))
    assert world.settle().counts == {}
    assert world.run().counts == {"j": 1}


def test_a_relabelled_namespace_changes_whom_a_rule_selects():
    elsewhere = term(HOST, **OURS) | {
        "namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["x"]}]}
    }
    world = World(
        node("n0"), {"kind": "Namespace", "metadata": {"name": "b"}}, *busy(0, cpu=1, labels=OURS, namespace="b")
    )
    assert nodes_of(world.run(gang(1, cpu=1, pod={"affinity": {"podAntiAffinity": {REQUIRED: [elsewhere]}}}))) == ""
    assert nodes_of(world.patch("Namespace", "b", {"metadata": {"labels": {"team": "x"}}}).run()) == "n0"


def test_a_relabelled_pod_keeps_the_rule_that_it_was_created_with():
    merged = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["ours"]}]}
    rule = {"topologyKey": HOST, "labelSelector": merged, "matchLabelKeys": ["app"]}
    other = pod("p", nodeName="n0", labels={"app": "new"}, affinity={"podAntiAffinity": {REQUIRED: [rule]}})
    assert nodes_of(World(node("n0"), other, gang(1, cpu=1, labels=OURS)).run()) == ""


def test_pods_with_one_spec_keep_apart_only_from_those_with_their_own_label():
    rule = term(HOST, **OURS) | {"matchLabelKeys": ["run"]}
    world = World(node("n0"))
    for name, run in (("first", "a"), ("other", "b"), ("again", "b")):
        world.run(
            gang(
                1,
                cpu=1,
                name=name,
                labels=OURS | {"run": run},
                pod={"affinity": {"podAntiAffinity": {REQUIRED: [rule]}}},
            )
        )
    assert world.counts == {"first": 1, "other": 1}


def test_pods_with_one_spec_keep_apart_only_within_their_namespace():
    elsewhere = busy(0, cpu=1, labels=OURS, namespace="b", **apart(HOST, **OURS))
    here = pod("here", 1, nodeName="n1", labels={"app": "another"}, **apart(HOST, **OURS))
    world = World(node("n0"), node("n1"), *elsewhere, here, gang(1, cpu=1, labels=OURS))
    assert nodes_of(world.run()) == "n0"


def test_a_spread_constraint_follows_the_zones_that_come_and_go():
    world = World(node("n0", labels={ZONE: "a"}), gang(1, cpu=1, name="first", labels=OURS, pod=spread(ZONE, **OURS)))
    world.run().run(node("n1", labels={ZONE: "b"}), *busy(1), gang(1, cpu=1, labels=OURS, pod=spread(ZONE, **OURS)))
    assert nodes_of(world) == ""
    assert nodes_of(world.delete("Node", "n1").run()) == "n0"


def test_a_rule_over_hundreds_of_nodes_follows_its_pods():
    nodes = [node(f"n{number}") for number in range(150)]
    world = World(*nodes, gang(151, cpu=1, minimum=150, labels=OURS, pod=apart(HOST, **OURS))).run()
    assert len(set(world.placed("j").values())) == world.counts["j"] == 150
    freed = world.placed("j")["j-w-7"]
    assert world.finish("j-w-7").run().placed("j")["j-w-150"] == freed


@pytest.mark.parametrize("rule", packing.RULES)
def test_mixed_shapes_start_whenever_an_exhaustive_search_fits_them(rule):
    could_fit, waited = packing.measure(rule, 60)
    assert could_fit > 3
    assert waited == 0
