"""Where the pods are that other pods care about: by label, by their own rules, and by host port."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Integers, Rows
from lahar_scheduler.state.shapes import PodRule, PodTest, Shape

K = TypeVar("K")
V = TypeVar("V")
Label = tuple[str, str]

_SPARSE_ROWS = 128


class Tally:
    """How many pods of some kind each node has."""

    __slots__ = ("_dense", "leaving", "staying")

    def __init__(self) -> None:
        self.staying: dict[int, int] = {}
        self.leaving: dict[int, int] = {}
        self._dense: Integers | None = None  # `staying` again, by row, once reading the dict would be slow.

    def __bool__(self) -> bool:
        return bool(self.staying or self.leaving)

    def add(self, member: Member, sign: int) -> None:
        counts, row = self.staying if member.state.stays else self.leaving, member.row
        if count := counts.get(row, 0) + sign:
            counts[row] = count
        else:
            del counts[row]
        if self._dense is not None and member.state.stays:
            if row < len(self._dense):
                self._dense[row] = count
            else:
                self._dense = None

    def rows(self, *, with_leaving: bool) -> Rows:
        rows = self.arrays()[0]
        return np.append(rows, list(self.leaving)) if with_leaving and self.leaving else rows

    def arrays(self) -> tuple[Rows, Integers]:
        """Return the rows that have staying pods, in any order, and how many each has."""
        if self._dense is not None:
            rows = np.flatnonzero(self._dense > 0)
            return rows, self._dense[rows]
        rows, counts = np.fromiter(self.staying, np.intp), np.fromiter(self.staying.values(), np.int64)
        if len(rows) > _SPARSE_ROWS:
            self._dense = np.zeros(2 * rows.max(), np.int64)
            self._dense[rows] = counts
        return rows, counts


class Selection:
    """The pods that pass some tests, and the placed pods that have a rule about them."""

    def __init__(self, tests: tuple[PodTest, ...]) -> None:
        self.tests = tests
        self.labels = _index_labels(tests)
        self.users = 0
        self.members: set[Member] = set()
        self.tally = Tally()
        self.owners: dict[tuple[str, str, int], Tally] = {}  # By the rule's kind, node label and weight.


class Neighbours:
    def __init__(self) -> None:
        self.selections: dict[bytes, Selection] = {}
        self.ports: dict[tuple[str, int], dict[str, Tally]] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._members: set[Member] = set()
        # Both sides are indexed by label, so that neither a new pod nor a new rule is compared with all the others.
        self._selections_by_label: dict[Label | None, set[Selection]] = defaultdict(set)
        self._members_by_label: dict[str, dict[str, set[Member]]] = {}

    def add_shape(self, shape: Shape) -> None:
        for rule in shape.rules:
            if (selection := self.selections.get(rule.key)) is None:
                selection = self.selections[rule.key] = Selection(rule.tests)
                for label in selection.labels:
                    self._selections_by_label[label].add(selection)
                self._populate(selection)
            selection.users += 1

    def remove_shape(self, shape: Shape) -> None:
        for rule in shape.rules:
            selection = self.selections[rule.key]
            selection.users -= 1
            if not selection.users:
                del self.selections[rule.key]
                self._empty(selection)
                for label in selection.labels:
                    _discard(self._selections_by_label, label, selection)

    def add(self, member: Member) -> None:
        """Take in a member that has no node yet."""
        self._members.add(member)
        labels = member.pod.metadata.labels
        for key, index in self._members_by_label.items():
            if key in labels:
                index.setdefault(labels[key], set()).add(member)
        if self.selections:
            for label in (None, *labels.items()):
                for selection in self._selections_by_label.get(label, ()):
                    self._offer(selection, member)

    def remove(self, member: Member) -> None:
        """Forget a member that has no node any more."""
        self._members.remove(member)
        labels = member.pod.metadata.labels
        for key, index in self._members_by_label.items():
            if key in labels:
                _discard(index, labels[key], member)
        for selection in member.selections:
            selection.members.remove(member)

    def set_namespace(self, name: str, labels: Mapping[str, str] | None) -> bool:
        """Return whether a rule may now select other pods."""
        if self._namespaces.get(name) == labels:
            return False
        if labels is None:
            del self._namespaces[name]
        else:
            self._namespaces[name] = labels
        affected = [each for each in self.selections.values() if any(test.namespace_labels for test in each.tests)]
        for selection in affected:
            self._empty(selection)
            self._populate(selection)
        return bool(affected)

    def count(self, member: Member, sign: int) -> None:
        """Add a member to the tallies of its node, or take it out of them."""
        for selection in member.selections:
            selection.tally.add(member, sign)
        for rule in member.shape.rules:
            if rule.kind != "spreads":
                _tally(self.selections[rule.key].owners, _owner_key(rule), member, sign)
        for port in member.shape.ports:
            addresses = self.ports.setdefault((port.protocol, port.number), {})
            _tally(addresses, port.address, member, sign)
            if not addresses:
                del self.ports[port.protocol, port.number]

    def _populate(self, selection: Selection) -> None:
        for label in selection.labels:
            for member in self._members if label is None else self._having(label):
                self._offer(selection, member)

    def _empty(self, selection: Selection) -> None:
        for member in selection.members:
            member.selections = tuple(other for other in member.selections if other is not selection)
        selection.members, selection.tally = set(), Tally()

    def _offer(self, selection: Selection, member: Member) -> None:
        if all(test.matches(member.pod, self._namespaces) for test in selection.tests):
            selection.members.add(member)
            member.selections += (selection,)
            if member.state.stays or member.state.occupies:
                selection.tally.add(member, 1)

    def _having(self, label: Label) -> Iterable[Member]:
        key, value = label
        if (index := self._members_by_label.get(key)) is None:
            index = self._members_by_label[key] = {}
            for member in self._members:
                if (own := member.pod.metadata.labels.get(key)) is not None:
                    index.setdefault(own, set()).add(member)
        return index.get(value, ())


def _index_labels(tests: tuple[PodTest, ...]) -> list[Label | None]:
    """Return labels of which each passing pod has exactly one; None stands for every pod."""
    selector = tests[0].labels
    if selector is None:
        return []
    if selector.match_labels:
        return [min(selector.match_labels.items())]
    for requirement in selector.match_expressions:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return [None]


def _owner_key(rule: PodRule) -> tuple[str, str, int]:
    return rule.kind, rule.label, rule.weight


def _tally(tallies: dict[K, Tally], key: K, member: Member, sign: int) -> None:
    tally = tallies.setdefault(key, Tally())
    tally.add(member, sign)
    if not tally:
        del tallies[key]


def _discard(index: dict[K, set[V]], key: K, value: V) -> None:
    index[key].remove(value)
    if not index[key]:
        del index[key]
