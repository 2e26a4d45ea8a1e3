"""Where the pods are that other pods care about: by label, by their own rules, and by host port."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.selections import Label, Selection, Tally
from lahar_scheduler.state.signatures import PodRule, Signature

K = TypeVar("K")
V = TypeVar("V")


class Neighbours:
    def __init__(self) -> None:
        self.selections: dict[bytes, Selection] = {}
        self.ports: dict[tuple[str, int], dict[str, Tally]] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._members: set[Member] = set()
        self._selected: dict[Selection, set[Member]] = defaultdict(set)
        # Both sides are indexed by label, so that neither a new pod nor a new rule is compared with all the others.
        self._selections_by_label: dict[Label | None, set[Selection]] = defaultdict(set)
        self._members_by_label: dict[str, dict[str, set[Member]]] = {}

    def add_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
            if (selection := self.selections.get(rule.key)) is None:
                selection = self.selections[rule.key] = Selection(rule.tests)
                for label in selection.labels:
                    self._selections_by_label[label].add(selection)
                self._populate(selection)
            selection.users += 1

    def remove_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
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
            self._selected[selection].remove(member)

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
            selection.tally.add(member.row, sign, stays=member.state.stays)
        for rule in member.signature.rules:
            if rule.kind != "spreads":
                _tally(self.selections[rule.key].owners, _owner_key(rule), member, sign)
        for port in member.signature.ports:
            addresses = self.ports.setdefault((port.protocol, port.number), {})
            _tally(addresses, port.address, member, sign)
            if not addresses:
                del self.ports[port.protocol, port.number]

    def _populate(self, selection: Selection) -> None:
        for label in selection.labels:
            for member in self._members if label is None else self._having(label):
                self._offer(selection, member)

    def _empty(self, selection: Selection) -> None:
        for member in self._selected.pop(selection, ()):
            member.selections = tuple(other for other in member.selections if other is not selection)
        selection.tally = Tally()

    def _offer(self, selection: Selection, member: Member) -> None:
        if all(test.matches(member.pod, self._namespaces) for test in selection.tests):
            self._selected[selection].add(member)
            member.selections += (selection,)
            if member.state.stays or member.state.occupies:
                selection.tally.add(member.row, 1, stays=member.state.stays)

    def _having(self, label: Label) -> Iterable[Member]:
        key, value = label
        if (index := self._members_by_label.get(key)) is None:
            index = self._members_by_label[key] = {}
            for member in self._members:
                if (own := member.pod.metadata.labels.get(key)) is not None:
                    index.setdefault(own, set()).add(member)
        return index.get(value, ())


def _owner_key(rule: PodRule) -> tuple[str, str, int]:
    return rule.kind, rule.label, rule.weight


def _tally(tallies: dict[K, Tally], key: K, member: Member, sign: int) -> None:
    tally = tallies.setdefault(key, Tally())
    tally.add(member.row, sign, stays=member.state.stays)
    if not tally:
        del tallies[key]


def _discard(index: dict[K, set[V]], key: K, value: V) -> None:
    index[key].remove(value)
    if not index[key]:
        del index[key]
