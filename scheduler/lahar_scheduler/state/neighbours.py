"""Where the pods are that other pods care about: by label, by their own rules, and by host port."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import TypeVar

from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.selections import Label, Selection, Tally
from lahar_scheduler.state.signatures import PodRule, Signature

K = TypeVar("K")
V = TypeVar("V")


class _Index:
    """The members and selections of one namespace, or of all.

    Both are indexed by label, so that neither a new pod nor a new rule is compared with all the others.
    """

    def __init__(self) -> None:
        self.members: set[Member] = set()
        self.selections: dict[Label | None, set[Selection]] = defaultdict(set)
        self._by_label: dict[str, dict[str, set[Member]]] = {}  # For the keys that some selection has asked for.

    def add(self, member: Member) -> None:
        self.members.add(member)
        labels = member.pod.metadata.labels
        for key in self._by_label.keys() & labels.keys() if self._by_label else ():
            self._by_label[key].setdefault(labels[key], set()).add(member)

    def remove(self, member: Member) -> None:
        self.members.remove(member)
        labels = member.pod.metadata.labels
        for key in self._by_label.keys() & labels.keys() if self._by_label else ():
            _discard(self._by_label[key], labels[key], member)

    def having(self, label: Label | None) -> Iterable[Member]:
        if label is None:
            return self.members
        key, value = label
        if (index := self._by_label.get(key)) is None:
            index = self._by_label[key] = {}
            for member in self.members:
                if (own := member.pod.metadata.labels.get(key)) is not None:
                    index.setdefault(own, set()).add(member)
        return index.get(value, ())


class Neighbours:
    def __init__(self, checkpoint: Callable[[], None]) -> None:
        self._checkpoint = checkpoint
        self.selections: dict[bytes, Selection] = {}
        self.ports: dict[tuple[str, int], dict[str, Tally]] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._selected: dict[Selection, set[Member]] = defaultdict(set)
        # A rule about some namespaces costs the pods of the others nothing.
        self._indexes: dict[str | None, _Index] = defaultdict(_Index)

    def add_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
            if (selection := self.selections.get(rule.key)) is None:
                selection = self.selections[rule.key] = Selection(rule.tests, self._filed_under)
                for namespace, label in product(selection.namespaces, selection.labels):
                    self._indexes[namespace].selections[label].add(selection)
                self._populate(selection)
            selection.users += 1

    def remove_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
            selection = self.selections[rule.key]
            selection.users -= 1
            if not selection.users:
                del self.selections[rule.key]
                self._empty(selection)
                for namespace, label in product(selection.namespaces, selection.labels):
                    _discard(self._indexes[namespace].selections, label, selection)
                    self._drop_if_empty(namespace)

    def add(self, member: Member) -> None:
        """Take in a member that has no node yet."""
        meta = member.pod.metadata
        for index in (self._indexes[meta.namespace], self._indexes[None]):
            index.add(member)
            for label in (None, *meta.labels.items()) if index.selections else ():
                for selection in index.selections.get(label, ()):
                    self._offer(selection, member)

    def remove(self, member: Member) -> None:
        """Forget a member that has no node any more."""
        for namespace in (member.pod.metadata.namespace, None):
            self._indexes[namespace].remove(member)
            self._drop_if_empty(namespace)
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

    def _filed_under(self, namespace: str | None, label: Label) -> int:
        index = self._indexes.get(namespace)
        return len(index.selections.get(label, ())) if index else 0

    def _populate(self, selection: Selection) -> None:
        for namespace, label in product(selection.namespaces, selection.labels):
            for member in self._indexes[namespace].having(label):
                self._checkpoint()
                self._offer(selection, member)

    def _empty(self, selection: Selection) -> None:
        for member in self._selected.pop(selection, ()):
            self._checkpoint()
            del member.selections[selection]
        selection.tally = Tally()

    def _offer(self, selection: Selection, member: Member) -> None:
        if all(test.matches(member.pod, self._namespaces) for test in selection.tests):
            self._selected[selection].add(member)
            member.selections[selection] = None
            if member.state.stays or member.state.occupies:
                selection.tally.add(member.row, 1, stays=member.state.stays)

    def _drop_if_empty(self, namespace: str | None) -> None:
        if not (self._indexes[namespace].members or self._indexes[namespace].selections):
            del self._indexes[namespace]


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
