"""Where the pods are that other pods care about: by label, by their own rules, and by host port.

A rule may be about every pod of the cluster, so nothing is kept for each pair of a rule and a pod. A rule's pods are
counted when a pod with that rule is tried, and only the counts that were read last are kept up to date.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from lahar_api.limits import MAX_POD_RULES
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.pod_table import PodTable
from lahar_scheduler.state.selections import Selection, SelectionIndex, Tally
from lahar_scheduler.state.signatures import PodRule, Signature

K = TypeVar("K")

_TALLIES_KEPT = 2 * MAX_POD_RULES
_MOST_ROWS_SUMMED = 32  # A rule whose pods are on more nodes is quicker to check by itself, as an array.
_WORK_PER_TALLY = 100  # The same in any cluster, so that its size makes no gang count as costly.


class PlacedRule(NamedTuple):
    """A rule, and where the pods are that have it."""

    kind: str
    label: str
    weight: int
    owners: Tally


class Neighbours:
    def __init__(self, nodes: NodeTable, checkpoint: Callable[[], None]) -> None:
        self._nodes = nodes
        self._checkpoint = checkpoint
        self.selections: dict[bytes, Selection] = {}
        self.ports: dict[tuple[str, int], dict[str, Tally]] = {}
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._members: dict[Member, None] = {}
        self._table: PodTable | None = None  # From the first tally on: a cluster without rules does not pay for it.
        self._index = SelectionIndex(self._namespaces, checkpoint)
        self._tallies: dict[Selection, Tally] = {}  # The one that was read last is last.
        self._tallied = SelectionIndex(self._namespaces, checkpoint)  # The keys of `_tallies`.
        self._summed: tuple[object, list[PlacedRule]] = None, []  # The last sums of `rules_about`, and what of.
        self._work = 0

    @property
    def work(self) -> int:
        """What matching rules with pods has cost so far, in steps that each take about as long as one test of a pod."""
        return self._work + self._index.tests

    def add_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
            if (selection := self.selections.get(rule.key)) is None:
                selection = self.selections[rule.key] = Selection(rule.tests, self._index.filed_under)
                self._index.add(selection)
            selection.users += 1

    def remove_signature(self, signature: Signature) -> None:
        for rule in signature.rules:
            selection = self.selections[rule.key]
            selection.users -= 1
            if not selection.users:
                del self.selections[rule.key]
                self._index.remove(selection)
                self._drop_tally(selection)

    def add(self, member: Member) -> None:
        """Take in a member that has no node yet."""
        member.selection_index = self._index
        self._members[member] = None
        if self._table:
            self._table.add(member)

    def remove(self, member: Member) -> None:
        """Forget a member that has no node any more."""
        del self._members[member]
        if self._table:
            self._table.remove(member)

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
            self._drop_tally(selection)
        self._index.forget_answers()
        return bool(affected)

    def cares_about(self, member: Member) -> bool:
        """Whether `count` and `moved` must be told when the member moves."""
        return bool(self._table or member.signature.rules or member.signature.ports)

    def count(self, member: Member, sign: int) -> None:
        """Add a member to the tallies of its node, or take it out of them."""
        for selection in self._tallied.selecting(member.pod):
            self._tallies[selection].add(member.row, sign, stays=member.state.stays)
        for rule in member.signature.rules:
            if rule.kind != "spreads":
                _tally(self.selections[rule.key].owners, _owner_key(rule), member, sign)
                self._summed = None, []
        for port in member.signature.ports:
            addresses = self.ports.setdefault((port.protocol, port.number), {})
            _tally(addresses, port.address, member, sign)
            if not addresses:
                del self.ports[port.protocol, port.number]

    def moved(self, member: Member) -> None:
        if self._table:
            self._table.move(member)

    def tally(self, rule: PodRule) -> Tally:
        """Return where the pods are that a rule is about. It holds until the next move."""
        selection = self.selections[rule.key]
        if (tally := self._tallies.pop(selection, None)) is None:
            self._checkpoint()
            tally = self._pod_table().tally(selection.tests, self._namespaces)
            self._tallied.add(selection)
            self._work += _WORK_PER_TALLY
        self._tallies[selection] = tally
        if len(self._tallies) > _TALLIES_KEPT:
            self._drop_tally(next(iter(self._tallies)))
        return tally

    def rules_about(self, member: Member) -> list[PlacedRule]:
        """Return the rules of placed pods that select the member. Of very many, those that are alike come as one."""
        selections = member.selections
        if self._summed[0] == (selections, self._nodes.version):
            return self._summed[1]
        rules = [PlacedRule(*key, owners) for each in selections for key, owners in each.owners.items()]
        if len(rules) > MAX_POD_RULES:
            self._work += len(rules)
            rules = _summed([rule for rule in rules if self._nodes.has_label(rule.label)])
            self._summed = (selections, self._nodes.version), rules
        return rules

    def _pod_table(self) -> PodTable:
        if self._table is None:
            table = PodTable()
            for member in self._members:
                self._checkpoint()
                table.add(member)
            self._table = table
        return self._table

    def _drop_tally(self, selection: Selection) -> None:
        if self._tallies.pop(selection, None) is not None:
            self._tallied.remove(selection)


def _summed(rules: list[PlacedRule]) -> list[PlacedRule]:
    """A pod whose rule has the weight -3 counts as three pods whose rules have the weight -1."""
    sums: dict[tuple[str, str, int], Tally] = defaultdict(Tally)
    large = []
    for rule in rules:
        kind, label, weight, owners = rule
        if len(owners.staying) + len(owners.leaving) > _MOST_ROWS_SUMMED:
            large.append(rule)
        else:
            sums[kind, label, (weight > 0) - (weight < 0)].include(owners, times=abs(weight) or 1)
    return large + [PlacedRule(*key, owners) for key, owners in sums.items()]


def _owner_key(rule: PodRule) -> tuple[str, str, int]:
    return rule.kind, rule.label, rule.weight


def _tally(tallies: dict[K, Tally], key: K, member: Member, sign: int) -> None:
    tally = tallies.setdefault(key, Tally())
    tally.add(member.row, sign, stays=member.state.stays)
    if not tally:
        del tallies[key]
