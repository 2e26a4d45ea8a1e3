"""Nodes as rows of integer arrays."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lahar_api.node import Node, Taint
from lahar_api.quantities import Amounts, add_to, parse_amounts
from lahar_api.selectors import LabelSelector, Requirement
from lahar_api.shared_gpus import REGISTER

Rows = NDArray[np.intp]  # Always in ascending order.
Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
CapacityByRow = dict[int, Amounts]

LARGEST_AMOUNT = 2**50  # Leaves 64-bit sums over thousands of nodes exact.
DOWN_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "node.kubernetes.io/out-of-service")
_SPARE_COLUMNS = 256
_DERIVED_KEPT = 4096
_REMEMBERED_KEPT = 65536


class Column:
    """One resource on every node."""

    __slots__ = ("capacity", "future", "now", "reciprocal")

    def __init__(self, size: int) -> None:
        self.capacity: Integers = np.zeros(size, np.int64)
        self.now: Integers = np.zeros(size, np.int64)  # Free at this moment.
        self.future: Integers = np.zeros(size, np.int64)  # Free once leaving pods have gone and nominated ones come.
        self.reciprocal: Floats = np.zeros(size)  # Of the capacity, or 0.


class Provided(NamedTuple):
    """Capacity that is not in the nodes' allocatable. A device that several nodes reach is once in the totals."""

    by_row: CapacityByRow
    total: Amounts
    usable_total: Amounts


@dataclass(slots=True)
class _Derived:
    values: NDArray[Any]
    version: int = 0


class NodeTable:
    """A row lives while its node exists or a pod names it: a pod may be seen before its node."""

    def __init__(self) -> None:
        self.size = 16
        self.row_of: dict[str, int] = {}
        self.names: list[str] = []
        self.objects: list[Node | None] = []
        self.total: Amounts = {}
        self._in_service: Amounts = {}
        self._set_aside: list[int] = []
        self.images: dict[str, dict[int, int]] = {}
        self.version = 0
        self.capacity_version = 0  # Unlike `version`, it also rises when a plugin provides other capacity.
        self._columns: dict[str, Column] = {}
        self._most_columns = _SPARE_COLUMNS
        self._changed_at = np.zeros(self.size, np.int64)
        self._unused_rows: list[int] = []
        self._derived: dict[Hashable, _Derived] = {}
        self._remembered: dict[Hashable, Rows] = {}
        self._domain_numbers: dict[str, dict[str, int]] = {}
        self._label_keys: Counter[str] = Counter()
        self._taint_numbers: dict[tuple[Taint, ...], int] = {}
        self._order: tuple[Rows, Floats] | None = None
        self._provided: dict[Hashable, Provided] = {}

    def column(self, resource: str) -> Column:
        if (column := self._columns.get(resource)) is None:
            if len(self._columns) >= self._most_columns:
                self._drop_empty_columns()
            column = self._columns[resource] = Column(self.size)
        return column

    def row(self, name: str) -> int:
        if (row := self.row_of.get(name)) is None:
            row = self.row_of[name] = self._unused_rows.pop() if self._unused_rows else self._new_row()
            self.names[row] = name
        return row

    def recycle(self, row: int) -> None:
        """Give up a row that has neither a node nor pods."""
        del self.row_of[self.names[row]]
        self._unused_rows.append(row)

    def put(self, row: int, node: Node | None) -> bool:
        """Set or remove the row's node. Return whether anything that placement reads has changed."""
        old, self.objects[row] = self.objects[row], node
        if not (old and node and old.status.images == node.status.images):
            self._index_images(row, old, node)
        if _placement_view(old) == _placement_view(node):
            return False
        self._label_keys.subtract(old.metadata.labels.keys() if old else ())
        self._label_keys.update(node.metadata.labels.keys() if node else ())
        before, after = _capacity(old), _capacity(node)
        add_to(self.total, before, -1)
        add_to(self.total, after)
        add_to(self._in_service, before, -_is_usable(old))
        add_to(self._in_service, after, _is_usable(node))
        self._resize(row, before, after)
        self.version += 1
        self._remembered.clear()
        self._changed_at[row] = self.version
        if old is None or node is None:
            self._order = None
        return True

    def provide(self, owner: Hashable, provided: Provided) -> None:
        """Replace the capacity that a plugin adds to the nodes. It must follow the nodes as they come and go."""
        old, self._provided[owner] = self._provided.get(owner) or Provided({}, {}, {}), provided
        for row in old.by_row.keys() | provided.by_row.keys():
            if (before := old.by_row.get(row, {})) != (after := provided.by_row.get(row, {})):
                self._resize(row, before, after)
        for sign, each in ((-1, old), (1, provided)):
            add_to(self.total, each.total, sign)
            add_to(self._in_service, each.usable_total, sign)

    @property
    def rows(self) -> Rows:
        """The rows that have a node."""
        return self._ordered()[0]

    @property
    def tie_break(self) -> Floats:
        """A score too small to matter, except that it sends ties to the first name."""
        return self._ordered()[1]

    def take(self, row: int | Rows, amounts: Amounts, *, future: int, now: int = 0) -> None:
        """Take so many times the amounts from a row's free capacity, or give them back. Nothing else changes it."""
        for resource, amount in amounts.items():
            column = self._columns.get(resource) or self.column(resource)
            if future:
                column.future[row] -= future * amount
            if now:
                column.now[row] -= now * amount

    def mask_of(self, rows: Rows | list[int]) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        mask[rows] = True
        return mask

    def named(self, names: Iterable[str]) -> Mask:
        return self.mask_of([self.row_of[name] for name in names if name in self.row_of])

    def free(self, resource: str) -> int:
        return int(np.maximum(self.column(resource).future, 0).sum())

    @property
    def usable(self) -> Mask:
        """The nodes that take new pods: they are ready, and not cordoned."""
        return self.derived("usable", _is_usable)

    def set_aside(self, rows: Iterable[int]) -> bool:
        """Take these rows, and no others, out of what the queues share. Return whether that is a change."""
        old, self._set_aside = self._set_aside, sorted(set(rows))
        return old != self._set_aside

    @property
    def usable_total(self) -> Amounts:
        """What the queues share: the capacity of the usable nodes that are not set aside."""
        if not self._set_aside:
            return self._in_service
        rows, usable = self._set_aside, self.usable[self._set_aside]
        aside = {name: int(self.column(name).capacity[rows].sum(where=usable)) for name in self._in_service}
        return {name: max(0, amount - aside[name]) for name, amount in self._in_service.items()}

    def usable_free(self, resource: str) -> int:
        free = np.maximum(self.column(resource).future, 0)
        free[self._set_aside] = 0
        return int(free.sum(where=self.usable))

    def derived(self, key: Hashable, compute: Callable[[Node], float], dtype: DTypeLike = np.bool_) -> NDArray[Any]:
        """Return `compute` of every node. It is cached under `key`, and runs again only for nodes that changed."""
        entry = self._derived.pop(key, None) or _Derived(np.zeros(self.size, dtype))
        self._derived[key] = entry
        if len(self._derived) > _DERIVED_KEPT:
            del self._derived[next(iter(self._derived))]
        if entry.version != self.version:
            for row in np.flatnonzero(self._changed_at > entry.version).tolist():
                node = self.objects[row]
                entry.values[row] = compute(node) if node else 0
            entry.version = self.version
        return entry.values

    def computed(self, key: Hashable, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Like `derived`, for what is computed for all rows at once. Rows without a node get 0."""
        entry = self._derived.pop(key, None)
        if entry is None or entry.version != self.version or len(entry.values) != self.size:
            entry = _Derived(compute() * self.derived("exists", lambda _: True), self.version)
        self._derived[key] = entry
        if len(self._derived) > _DERIVED_KEPT:
            del self._derived[next(iter(self._derived))]
        return entry.values

    def by_taints(self, compute: Callable[[tuple[Taint, ...]], int]) -> Integers:
        """Return `compute` of each row's taints. It runs once for each distinct list of them."""
        numbers = self._taint_numbers
        if len(numbers) > self.size:
            numbers.clear()
            self._derived.pop("taints", None)

        def number(node: Node) -> int:
            taints = tuple(Taint(each.key, each.effect, each.value) for each in node.spec.taints)
            return numbers.setdefault(taints, len(numbers) + 1)

        rows = self.derived("taints", number, np.intp)
        values: Integers = np.array([0, *map(compute, numbers)], np.int64)[rows]
        return values

    def remembered(self, key: Hashable, select: Callable[[], Mask]) -> Rows:
        """Return the selected rows, kept until a node changes. This suits many selections of a few nodes each."""
        if (rows := self._remembered.get(key)) is None:
            if len(self._remembered) == _REMEMBERED_KEPT:
                self._remembered.clear()
            rows = self._remembered[key] = np.flatnonzero(select())
        return rows

    def has_label(self, label: str) -> bool:
        return self._label_keys[label] > 0

    def domains(self, label: str) -> tuple[Rows, int]:
        """Number the values of a label from 1, with 0 where it is absent. Also return a bound on the numbers."""
        if not self.has_label(label):  # Users can name any number of such labels, so nothing is kept for them.
            return np.zeros(self.size, np.intp), 1
        numbers = self._domain_numbers.setdefault(label, {})
        if len(numbers) > 4 * self.size:  # Hosts come and go, and their names with them.
            numbers.clear()
            self._derived.pop(("domains", label), None)

        def number(node: Node) -> int:
            value = node.metadata.labels.get(label)
            return 0 if value is None else numbers.setdefault(value, len(numbers) + 1)

        return self.derived(("domains", label), number, np.intp), len(numbers) + 1

    def having(self, label: str, values: Iterable[str]) -> Mask:
        """Return the nodes that have the label with one of these values."""
        domains, bound = self.domains(label)
        numbers = self._domain_numbers.get(label, {}) if bound > 1 else {}
        wanted = np.zeros(bound, np.bool_)
        wanted[[numbers[value] for value in values if value in numbers]] = True
        return wanted[domains]

    def matching(self, selector: LabelSelector) -> Mask:
        """There may be a selector for each node, so the usual kind is answered without a cached mask of its own."""
        mask = self.derived("exists", lambda _: True).copy()
        for key, value in selector.match_labels.items():
            mask &= self.having(key, [value])
        for requirement in selector.match_expressions:
            mask &= self.meeting(requirement)
        return mask

    def meeting(self, requirement: Requirement) -> Mask:
        key, operator = requirement.key, requirement.operator
        if operator in ("In", "NotIn"):
            return self.having(key, requirement.values) ^ (operator == "NotIn")
        if operator in ("Exists", "DoesNotExist"):
            has_it: Mask = self.domains(key)[0] > 0
            return has_it ^ (operator == "DoesNotExist")
        self.domains(key)
        return self.having(
            key, [each for each in self._domain_numbers.get(key, ()) if requirement.matches({key: each})]
        )

    def _drop_empty_columns(self) -> None:
        """Users can name any number of resources that no node has."""
        columns = self._columns.items()
        self._columns = {name: each for name, each in columns if np.any((each.capacity, each.now, each.future))}
        self._most_columns = 2 * len(self._columns) + _SPARE_COLUMNS

    def _resize(self, row: int, before: Amounts, after: Amounts) -> None:
        self.capacity_version += before != after
        for resource in before.keys() | after.keys():
            column, growth = self.column(resource), after.get(resource, 0) - before.get(resource, 0)
            column.capacity[row] += growth
            column.now[row] += growth
            column.future[row] += growth
            column.reciprocal[row] = 1 / column.capacity[row] if column.capacity[row] else 0

    def _ordered(self) -> tuple[Rows, Floats]:
        if self._order is None:
            rows = [row for row, node in enumerate(self.objects) if node]
            tie_break = np.zeros(self.size)
            tie_break[sorted(rows, key=self.names.__getitem__)] = np.arange(len(rows)) * -1e-9
            self._order = np.array(rows, np.intp), tie_break
        return self._order

    def _new_row(self) -> int:
        if len(self.names) == self.size:
            padding = (0, self.size)
            self.size *= 2
            self._changed_at = np.pad(self._changed_at, padding)
            for column in self._columns.values():
                for name in Column.__slots__:
                    setattr(column, name, np.pad(getattr(column, name), padding))
            for entry in self._derived.values():
                entry.values = np.pad(entry.values, padding)
            self._order = None
        self.names.append("")
        self.objects.append(None)
        return len(self.names) - 1

    def _index_images(self, row: int, old: Node | None, new: Node | None) -> None:
        for name in _images(old):
            del self.images[name][row]
            if not self.images[name]:
                del self.images[name]
        for name, size in _images(new).items():
            self.images.setdefault(name, {})[row] = size


def _is_usable(node: Node | None) -> bool:
    return node is not None and not (
        node.spec.unschedulable or any(each.key in DOWN_TAINTS for each in node.spec.taints)
    )


def _placement_view(node: Node | None) -> object:
    return node and (node.metadata.labels, node.spec, node.status.allocatable, node.metadata.annotations.get(REGISTER))


def _capacity(node: Node | None) -> Amounts:
    amounts = parse_amounts(node.status.allocatable) if node else {}
    return {resource: min(amount, LARGEST_AMOUNT) for resource, amount in amounts.items() if amount > 0}


def _images(node: Node | None) -> dict[str, int]:
    return {name: image.size_bytes for image in node.status.images for name in image.names or ()} if node else {}
