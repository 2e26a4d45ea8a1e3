"""Many affinity terms, about many pods, must not hold up another tenant. The work is counted, not timed."""

import random
from collections import Counter
from unittest.mock import Mock, patch

import msgspec
import pytest

from lahar_api.selectors import LabelSelector
from lahar_scheduler.plan import Bind
from lahar_scheduler.plugins import nodeorder
from lahar_scheduler.queue import turns
from lahar_scheduler.state import neighbours, pod_table
from lahar_scheduler.state.pod_table import PodTable
from lahar_scheduler.state.signatures import PodTest
from tests.e2e.support.objects import job, pod, pod_group, priority_class, task
from tests.unit.scheduler.test_neighbours import REQUIRED, counting, nodes
from tests.unit.scheduler.world import World
from tests.unit.webhooks.test_size_limits import PREFERRED

HOST = "kubernetes.io/hostname"


def about_all(name, count=64, by=HOST):
    """Distinct terms, each of which selects every pod of the cluster."""
    selectors = ({"matchExpressions": [{"key": f"{name}-{n}", "operator": "DoesNotExist"}]} for n in range(count))
    return [{"labelSelector": each, "topologyKey": by, "namespaceSelector": {}} for each in selectors]


def preferring(terms, weight=1, kind="podAntiAffinity"):
    return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": term} for term in terms]}}


def lone_pod(name, namespace, **spec):
    return pod_group(name, minMember=1, namespace=namespace), pod(name, "1m", group=name, namespace=namespace, **spec)


def running(name, on, **spec):
    return pod(name, "1m", nodeName=on, schedulerName="other", **spec)


def bound(decisions):
    return [each.pod.metadata.name for each in decisions if isinstance(each, Bind)]


def test_new_terms_are_not_tried_on_the_other_pods_one_by_one():
    world = World(*nodes(3), *(running(f"r{n}", f"n{n % 2}", labels={"own": str(n)}) for n in range(100))).run()
    with counting(PodTest, "matches") as tests:
        assert world.run(*lone_pod("p", "other", affinity=preferring(about_all("k")))).placed()["p"] == "n2"
    assert tests.call_count <= 2 * 64


def test_the_terms_of_a_pod_that_is_not_tried_cost_no_test_and_no_count():
    world = World(*nodes(1), job("j", task("w", 2))).run()
    with counting(PodTest, "matches") as tests, counting(PodTable, "tally") as counts:
        world.run(*(running(f"r{n}", "n0", affinity=preferring(about_all(f"k{n}", 40))) for n in range(10)))
    assert (tests.call_count, counts.call_count) == (40, 0)  # The first pod's are few enough to ask.


def test_pods_that_differ_in_no_label_that_is_read_share_their_tests_and_the_sums_of_the_rules():
    world = World(*nodes(4), *(running(f"r{n}", "n0", affinity=preferring(about_all(f"k{n}"))) for n in range(3))).run()
    with (
        counting(PodTest, "matches") as tests,
        counting(neighbours, "_summed") as sums,
        counting(nodeorder, "counts_by_domain") as scores,
    ):
        assert "n0" not in world.run(job("j", task("w", 6))).placed("j").values()
    assert (tests.call_count, sums.call_count, scores.call_count) == (3 * 64, 1, 6)


def test_summed_rules_keep_their_weights_and_still_repel():
    world = World(
        *nodes(4),
        running("many", "n0", affinity=preferring(about_all("a"), 1, "podAffinity")),
        running("heavy", "n1", affinity=preferring(about_all("b", 1), 100, "podAffinity")),
        running(
            "torn", "n2", affinity=preferring(about_all("c", 2), 100, "podAffinity") | preferring(about_all("d"), 2)
        ),
        running("lost", "n3", affinity=preferring(about_all("e", by="absent"), 100, "podAffinity")),
    )
    assert world.run(*lone_pod("first", "ns")).placed()["first"] == "n1"
    world.run(running("alone", "n1", affinity={"podAntiAffinity": {REQUIRED: about_all("f", 1)}}))
    assert world.run(*lone_pod("second", "ns")).placed()["second"] == "n2"


def test_a_namespace_with_costly_gangs_takes_turns_and_keeps_its_order():
    names = [f"p{n:02}" for n in range(12)]
    world = World(*nodes(2), *(each for n in names for each in lone_pod(n, "other", affinity=preferring(about_all(n)))))
    first = bound(world.add(*lone_pod("plain", "ns")).cycle())
    assert first == ["p00", "plain"]
    assert "late" in bound(world.add(*lone_pod("late", "ns")).cycle())
    world.delete("Pod", "other/p05").delete("PodGroup", "other/p05").run(*lone_pod("p99", "other"))
    assert [name for name in bound(world.decisions) if name[1].isdigit()] == [*names[:5], *names[6:], "p99"]


def test_gangs_with_usual_terms_are_all_tried_in_one_cycle():
    def apart(name):
        term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": HOST}
        return lone_pod(name, "ns", labels={"app": name}, affinity={"podAntiAffinity": {REQUIRED: [term]}})

    assert len(bound(World(*nodes(1), *(each for n in range(100) for each in apart(f"p{n}"))).cycle())) == 100


def test_a_higher_priority_does_not_wait_behind_gangs_that_were_put_off():
    def costly(name):
        return lone_pod(name, "other", affinity=preferring(about_all(name)))

    world = World(*nodes(2), priority_class("high", 10), *(each for n in range(5) for each in costly(f"p{n}")))
    assert bound(world.cycle()) == ["p0"]
    for name in ("x", "y"):
        world.add(pod_group(name, minMember=1, namespace="other", priorityClassName="high"), costly(name)[1])
    assert [bound(world.cycle()) for _ in range(3)] == [["x"], ["y"], ["p1"]]


def test_other_pods_terms_do_not_make_a_namespace_take_turns():
    terms = [{**about_all("a", 1)[0], "labelSelector": {"matchExpressions": [{"key": "own", "operator": "Exists"}]}}]
    world = World(
        *nodes(2), *(running(f"r{n}", "n0", affinity=preferring(terms + about_all(f"k{n}", 63))) for n in range(2))
    ).run()
    with patch.object(turns, "_COSTLY_ATTEMPT", 1), patch.object(turns, "_TURN", 1):
        world.add(*(each for n in range(5) for each in lone_pod(f"p{n}", "ns", labels={"own": str(n)})))
        assert len(bound(world.cycle())) == 5


class Members(list):
    pending = True


def test_a_costly_gang_that_is_tried_in_every_cycle_does_not_keep_the_turn():
    order, gangs = turns.Turns(), [Mock(namespace="ns", priority=0, members=Members([Mock()])) for _ in range(5)]
    tried = []
    with patch.object(turns, "_DUE_AT_ONCE", 2):
        for _ in gangs:
            for gang in filter(order.take, gangs):
                order.charge(gang, 10**6)
                tried.append(gang)
            assert order.end_cycle()
    assert tried == gangs


def test_the_host_can_pause_while_terms_are_tried():
    pauses = Mock()
    world = World(*nodes(1), *(running(f"r{n}", "n0") for n in range(100)), checkpoint=pauses).run()
    pauses.reset_mock()
    world.add(*lone_pod("p", "ns", affinity=preferring(about_all("k")))).cycle()
    assert pauses.call_count >= 100 + 2 * 64


@pytest.mark.parametrize("seed", range(3))
def test_the_arrays_count_what_testing_each_pod_would(seed):
    rng, of_namespace = random.Random(seed), {"a": {"team": "1"}, "b": {"team": "2"}}

    def selector(keys):
        operators = rng.choices(["In", "NotIn", "Exists", "DoesNotExist", "Gt"], k=rng.randrange(3))
        tests = [{"key": rng.choice(keys), "operator": each, "values": values()} for each in operators]
        labels = rng.choice([{}, {rng.choice(keys): "1"}])
        return msgspec.convert({"matchLabels": labels, "matchExpressions": tests}, LabelSelector)

    def values():
        return rng.sample("123", rng.choice([1, 2]))

    table, members = PodTable(), []
    with patch.object(pod_table, "_COLUMNS_KEPT", 3):
        for _ in range(150):
            labels = {key: rng.choice("123") for key in "xyz" if rng.random() < 0.7}
            meta = Mock(namespace=rng.choice("abc"), labels=labels)
            members.append(Mock(pod=Mock(metadata=meta), row=rng.randrange(4), state=Mock(stays=rng.random() < 0.8)))
            table.add(members[-1])
            if rng.random() < 0.3:
                gone = members.pop(rng.randrange(len(members)))
                gone.row = -1
                table.move(gone)
                table.remove(gone)
            test = PodTest(selector("xyzw"), tuple(rng.sample("abc", 1)), rng.choice([None, selector(["team"])]))
            passing = [each for each in members if test.matches(each.pod, of_namespace)]
            tally = table.tally([test], of_namespace)
            assert tally.staying == Counter(each.row for each in passing if each.state.stays)
            assert tally.leaving == Counter(each.row for each in passing if not each.state.stays)
