"""Every member's node and labels as arrays, so that a rule is tried on all pods at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lahar_api.selectors import Requirement
from lahar_scheduler.state.gangs import NO_ROW, Member
from lahar_scheduler.state.nodes import Mask
from lahar_scheduler.state.selections import Tally
from lahar_scheduler.state.signatures import PodTest

_NAMESPACE = "(namespace)"  # It is kept like a label. No label can have this key.
_FIRST_SIZE = 64
_COLUMNS_KEPT = 128


@dataclass(slots=True)
class _Column:
    """One label of every pod. Its values are numbered from 1, with 0 where it is absent."""

    by_slot: NDArray[np.int32]
    numbers: dict[str, int]

    def put(self, slot: int, value: str) -> None:
        self.by_slot[slot] = self.numbers.setdefault(value, len(self.numbers) + 1)

    def having(self, values: Iterable[str]) -> Mask:
        numbers = [self.numbers[value] for value in values if value in self.numbers]
        found: Mask = self.by_slot == numbers[0] if len(numbers) == 1 else np.isin(self.by_slot, numbers)
        return found

    def meeting(self, requirement: Requirement) -> Mask:
        match requirement.operator:
            case "In":
                return self.having(requirement.values)
            case "NotIn":
                return ~self.having(requirement.values)
            case "Exists":
                return self.by_slot > 0
            case "DoesNotExist":
                return self.by_slot < 1
        return self.having(value for value in self.numbers if requirement.matches({requirement.key: value}))


class PodTable:
    """Each member has a slot, which is its place in every array."""

    def __init__(self) -> None:
        self._slots: dict[Member, int] = {}
        self._free: list[int] = []
        self._rows = np.full(_FIRST_SIZE, NO_ROW, np.int32)
        self._stays = np.zeros(_FIRST_SIZE, np.bool_)
        self._having_key: dict[str, set[Member]] = defaultdict(set)
        self._columns: dict[str, _Column] = {}  # For the keys that rules have asked for.

    def add(self, member: Member) -> None:
        slot = self._slots[member] = self._free.pop() if self._free else len(self._slots)
        if slot == len(self._rows):
            self._grow()
        self.move(member)
        for key, value in _labels(member).items():
            self._having_key[key].add(member)
            if column := self._columns.get(key):
                column.put(slot, value)
                if len(column.numbers) > 2 * len(self._rows):  # Jobs come and go, and their names with them.
                    del self._columns[key]

    def remove(self, member: Member) -> None:
        """Forget a member that has no node any more."""
        self._free.append(slot := self._slots.pop(member))
        for key in _labels(member):
            self._having_key[key].remove(member)
            if not self._having_key[key]:
                del self._having_key[key]
            if column := self._columns.get(key):
                column.by_slot[slot] = 0

    def move(self, member: Member) -> None:
        slot = self._slots[member]
        self._rows[slot], self._stays[slot] = member.row, member.state.stays

    def tally(self, tests: Iterable[PodTest], labels_of_namespace: Mapping[str, Mapping[str, str]]) -> Tally:
        """Count the pods on each node that pass all the tests."""
        passes = self._rows != NO_ROW
        for test in tests:
            if test.labels is None:
                return Tally()
            namespaces = self._column(_NAMESPACE)
            if test.namespace_labels is None:
                passes &= namespaces.having(test.namespaces)
            elif not test.namespace_labels.empty:
                passes &= namespaces.having(
                    each for each in namespaces.numbers if test.covers(each, labels_of_namespace)
                )
            for key, value in test.labels.match_labels.items():
                passes &= self._column(key).having([value])
            for requirement in test.labels.match_expressions:
                passes &= self._column(requirement.key).meeting(requirement)
        return Tally.of(self._rows[passes & self._stays], self._rows[passes & ~self._stays])

    def _column(self, key: str) -> _Column:
        if (column := self._columns.pop(key, None)) is None:
            column = _Column(np.zeros(len(self._rows), np.int32), {})
            for member in self._having_key.get(key, ()):
                meta = member.pod.metadata
                column.put(self._slots[member], meta.namespace if key == _NAMESPACE else meta.labels[key])
        if column.numbers:  # Users can name any number of labels that no pod has.
            self._columns[key] = column
        if len(self._columns) > _COLUMNS_KEPT:
            del self._columns[next(iter(self._columns))]
        return column

    def _grow(self) -> None:
        more = (0, len(self._rows))
        self._rows, self._stays = np.pad(self._rows, more, constant_values=NO_ROW), np.pad(self._stays, more)
        for column in self._columns.values():
            column.by_slot = np.pad(column.by_slot, more)


def _labels(member: Member) -> dict[str, str]:
    return member.pod.metadata.labels | {_NAMESPACE: member.pod.metadata.namespace}
