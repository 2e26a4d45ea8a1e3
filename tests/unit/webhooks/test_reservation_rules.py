import msgspec
import pytest
from hypothesis import given, settings

from lahar_api.node import Node
from lahar_api.reservation import Reservation
from lahar_webhooks.reservations import findings_in_cluster, reservation_findings
from tests.e2e.support.objects import node, reservation
from tests.unit.webhooks.expecting import expect
from tests.unit.webhooks.mangling import SAMPLES, mangled

NOW, HOUR = 1_800_000_000, 3600
NODES = [msgspec.convert(node(name, labels={"rack": name[0]}), Node) for name in ("a1", "a2", "b1", "b2")]
A, B = {"rack": "a"}, {"rack": "b"}


def window(name, hours=1, duration="2h", has=(), **spec):
    return reservation(name, hours * HOUR, duration, NOW, **spec) | {"status": {"nodes": list(has)}}


def booking(name, hours=1, **spec):
    return window(name, hours, queues=["nlp"], **spec)


def findings(new, *stored):
    if own := reservation_findings(new):
        return own
    new, *stored = (msgspec.convert(each, Reservation) for each in (new, *stored))
    return list(findings_in_cluster(new, stored, {"nlp"}, NODES, NOW))


REFUSED = {
    "a duration in words": ([window("r", duration="soon", nodeCount=1)], "spec.duration: 'soon' is not a duration"),
    "no duration at all": ([window("r", duration="0s", nodeCount=1)], "spec.duration: '0s' must be longer"),
    "a negative drain": ([window("r", nodeCount=1, drainPeriod="-1h")], "spec.drainPeriod"),
    "a time without a zone": ([window("r", nodeCount=1, start="2030-01-01T08:00:00")], "spec.start"),
    "the end of time": ([window("r", nodeCount=1, start="9999-12-31T23:00:00Z")], "spec.start: the year"),
    "no nodes named": ([window("r")], "spec.nodeSelector: give nodeSelector or nodeCount"),
    "a pod's kind of selector": ([window("r", nodeSelector=A)], "spec.nodeSelector.rack: unknown field"),
    "a wrong operator": (
        [window("r", nodeSelector={"matchExpressions": [{"key": "rack", "operator": "Is"}]})],
        "spec.nodeSelector.matchExpressions[0].operator",
    ),
    "a misspelt queue": ([window("r", nodeCount=1, queues=["nlpp"])], "spec.queues[0]: there is no queue nlpp; did"),
    "more than there are": ([booking("r", nodeCount=3, labels=A)], "spec.nodeCount: it asks for 3 nodes, and only 2"),
    "two that are too many": ([booking("r", 2, nodeCount=2), booking("old", nodeCount=3)], "reservation old"),
    "one rack twice": ([booking("r", labels=A), booking("old", labels=A)], "only 0 would be left by reservation old"),
    "a booking during maintenance": ([booking("r", nodeCount=3), window("old", labels=A)], "reservation old"),
    "maintenance during a booking": ([window("r", labels=A), booking("old", nodeCount=3)], "from reservation old"),
    "the nodes of one that runs": (
        [window("r", 0, labels=A), booking("old", -1, nodeCount=1, has=["a1"])],
        "from reservation old",
    ),
    "an extension into the next": (
        [booking("r", duration="3h", nodeCount=4), booking("r", nodeCount=4), booking("next", 3, nodeCount=1)],
        "reservation next",
    ),
}


@pytest.mark.parametrize(("objects", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(objects, message):
    (finding,) = findings(*objects)
    assert message in str(finding)
    assert not finding.warning


ACCEPTED = {
    "the whole cluster, in so many words": [window("r", nodeSelector={})],
    "one after the other": [booking("r", 3, nodeCount=4), booking("old", nodeCount=4)],
    "beside two that follow each other": [
        booking("r", duration="9h", nodeCount=2),
        booking("early", nodeCount=2, has=["a1", "a2"]),
        booking("late", 4, nodeCount=2, has=["b1", "b2"]),
    ],
    "the other can move": [booking("r", labels=A, nodeCount=2), booking("old", nodeCount=2, has=["a1", "a2"])],
    "maintenance of a rack and of all": [window("r", labels=A), window("old", nodeSelector={})],
    "an update does not compete with itself": [booking("r", 2, nodeCount=4), booking("r", nodeCount=4)],
    "an update of one that has lost nodes": [booking("r", 2, nodeCount=5), booking("r", nodeCount=5)],
    "a queue that was deleted since": [window("r", 2, labels=B, queues=["x"]), window("r", labels=B, queues=["x"])],
    "beside one that is stored broken": [booking("r", nodeCount=4), window("old", duration="soon", nodeCount=4)],
}


@pytest.mark.parametrize("objects", ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(objects):
    assert findings(*objects) == []


@pytest.mark.parametrize("new", [window("r", -3, nodeCount=1), window("r", labels={"rack": "z"})])
def test_one_without_effect_gets_a_warning(new):
    (finding,) = findings(new)
    assert finding.warning
    assert "no effect" in finding.message


def test_a_booking_of_any_nodes_is_warned_if_only_some_have_gpus():
    def said(new, *others):
        nodes = msgspec.convert([node("g1", gpu=8, labels=A), node("g2", gpu=8, labels=A), *others], list[Node])
        return findings_in_cluster(msgspec.convert(new, Reservation), [], {"nlp"}, nodes, NOW)

    expect(said(booking("r", nodeCount=1), node("c")), ("spec.nodeCount", "some nodes have nvidia.com/gpu", "warning"))
    expect(said(booking("r", nodeCount=1)))
    expect(said(booking("r", nodeCount=3), node("c")))
    expect(said(booking("r", nodeCount=1, labels=A), node("c")))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(mangled(SAMPLES["Reservation"]))
def test_a_damaged_one_is_judged(document):
    assert all(finding.message for finding in findings(document))
