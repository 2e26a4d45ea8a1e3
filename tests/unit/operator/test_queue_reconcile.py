import itertools

import msgspec
import pytest

from lahar_api.kinds import COMMAND, POD_GROUP, QUEUE
from lahar_api.meta import to_json, without_nulls
from lahar_kube.changes import After, Create, Delete, Event, Patch
from lahar_kube.store import Store
from lahar_operator.queues.reconciler import reconcile
from lahar_operator.reconciling import Context, Refusal


def merged(old, patch):
    return old | {
        key: merged(old.get(key, {}), value) if isinstance(value, dict) else value for key, value in patch.items()
    }


def in_order(changes):
    for change in changes:
        yield from in_order([*change.first, *change.then]) if isinstance(change, After) else [change]


class Tree:
    """p has the children busy and mid, and mid has deep."""

    def __init__(self):
        self.store, self.events, self._numbers = Store(), [], itertools.count(1)
        for name, parent in {"p": "", "busy": "p", "mid": "p", "deep": "mid"}.items():
            self.add(QUEUE, name, spec={"parent": parent})
        self.settle()

    def add(self, kind, name, **fields):
        self._put(kind, merged(fields, {"metadata": {"name": name, "uid": f"u{next(self._numbers)}"}}))

    def group(self, name, queue, phase):
        self.add(POD_GROUP, name, spec={"queue": queue}, status={"phase": phase})

    def order(self, *orders):
        for action, name in map(str.split, orders):
            target = {"apiVersion": QUEUE.api_version, "kind": "Queue", "name": name, "uid": "any"}
            self.add(COMMAND, f"c{999 - next(self._numbers)}", action=f"{action}Queue", target=target)

    def changes(self, *refusals):
        return list(in_order(reconcile("*", Context(self.store, 0, refusals)).changes))

    def apply(self, changes):
        for change in changes:
            match change:
                case Create(kind, body):
                    self.add(kind, change.key, **body)
                case Patch(kind, target, body):
                    self._put(kind, merged(to_json(self.store.get(kind, target.key)), body))
                case Delete(kind, target):
                    self.store.remove(kind, target)
                case Event(warning=True):
                    self.events.append(change.message)

    def settle(self):
        """Return the queues that are not Open."""
        for _ in range(20):
            if not (changes := self.changes()):
                return {each.key: each.status.state for each in self.store.all(QUEUE) if each.status.state != "Open"}
            self.apply(changes)
        raise AssertionError("the tree does not come to rest")

    def _put(self, kind, document):
        document["metadata"]["resourceVersion"] = str(next(self._numbers))
        self.store.put(kind, msgspec.convert(without_nulls(document), kind.model))


def closed(*names):
    return dict.fromkeys(names, "Closed")


def test_root_and_default_are_made_and_every_queue_gets_a_parent():
    tree = Tree()
    root, default, top = (tree.store.get(QUEUE, name) for name in ("root", "default", "p"))
    assert (root.spec.reclaimable, default.spec.reclaimable) == (False, True)
    assert (root.spec.parent, default.spec.parent, top.spec.parent) == ("", "root", "root")
    assert tree.settle() == {}


ORDERS = {
    "a close runs down the subtree": (["Close mid"], closed("mid", "deep"), None),
    "so does an open": (["Close p", "Open p"], {}, None),
    "commands keep their order": (["Open mid", "Close mid", "Close busy", "Open busy"], closed("mid", "deep"), None),
    "a child closed first stays closed": (["Close mid", "Close p", "Open p"], closed("mid", "deep"), None),
    "so does one closed under a closed parent": (["Close p", "Close deep", "Open p"], closed("deep"), None),
    "a child opens right after its parent": (["Close deep", "Close p", "Open p", "Open deep"], {}, None),
    "a refused open is not retried": (
        ["Close deep", "Close p", "Open deep", "Open p"],
        closed("deep"),
        "queue p above",
    ),
    "root stays open": (["Close root"], {}, "always open"),
    "a missing queue holds nothing up": (["Close lost", "Close deep"], closed("deep"), "no queue 'lost'"),
    "nor does a wrong action": (["Pause p", "Close deep"], closed("deep"), "takes only"),
}


@pytest.mark.parametrize(("orders", "states", "warning"), ORDERS.values(), ids=ORDERS)
def test_commands(orders, states, warning):
    tree = Tree()
    tree.order(*orders)
    assert tree.settle() == states
    assert not tree.store.all(COMMAND)
    assert [warning in event for event in tree.events] == ([True] if warning else [])


@pytest.mark.parametrize(("orders", "states", "_"), ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("writes", [1, 2, 3])
def test_a_crash_after_any_write_changes_nothing(orders, states, _, writes):
    tree = Tree()
    tree.order(*orders)
    for _ in range(40):
        tree.apply([change for change in tree.changes() if isinstance(change, Patch | Delete)][:writes])
    assert tree.settle() == states


@pytest.mark.parametrize("phase", ["Inqueue", "Running", "Unknown"])
def test_admitted_work_keeps_every_closed_queue_above_it_closing(phase):
    tree = Tree()
    tree.group("g", "deep", phase)
    tree.group("waiting", "busy", "Pending")
    tree.order("Close p")
    assert tree.settle() == {"p": "Closing", "mid": "Closing", "deep": "Closing", "busy": "Closed"}
    tree.group("g", "deep", "Completed")
    assert tree.settle() == closed("p", "mid", "deep", "busy")


def test_a_queue_takes_the_state_of_the_parent_that_it_joins():
    tree = Tree()
    tree.order("Close mid")
    tree.add(QUEUE, "new", spec={"parent": "mid"})
    assert tree.settle() == closed("mid", "deep", "new")
    tree.apply([Patch(QUEUE, tree.store.get(QUEUE, "deep"), {"spec": {"parent": "p"}})])
    assert tree.settle() == closed("mid", "new")


def test_a_missing_parent_or_a_cycle_holds_nothing_up():
    tree = Tree()
    for name, parent in {"orphan": "lost", "x": "y", "y": "x"}.items():
        tree.add(QUEUE, name, spec={"parent": parent})
    assert tree.settle() == {}
    tree.order("Close x")
    assert tree.settle() == closed("x", "y")
    tree.order("Open x")
    assert tree.settle() == {}


def test_a_command_whose_write_is_refused_is_given_up():
    tree = Tree()
    tree.order("Close deep")
    tree.apply(tree.changes(Refusal(tree.changes()[0], 403, "Forbidden", "a policy denies it")))
    assert (tree.settle(), tree.events) == ({}, ["CloseQueue refused: a policy denies it"])


def test_only_the_counters_that_changed_are_written():
    tree = Tree()
    for name, phase in enumerate(["", "Pending", "Running", "Completed"]):
        tree.group(f"g{name}", "deep", phase)
    assert [change.body for change in tree.changes()] == [{"status": {"pending": 2, "running": 1, "completed": 1}}]
    tree.settle()
    tree.group("g2", "deep", "Completed")
    assert [change.body for change in tree.changes()] == [{"status": {"running": None, "completed": 2}}]
