"""Counts, by node, of the pods that some rule is about."""

from collections.abc import Callable

import numpy as np

from lahar_api.selectors import LabelSelector
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.signatures import PodTest

Label = tuple[str, str]

_SPARSE_ROWS = 128
_MOST_ENTRIES = 1024  # Of one selection in the index.


class Tally:
    """How many pods of some kind each node has."""

    __slots__ = ("_by_label", "_dense", "leaving", "staying")

    def __init__(self) -> None:
        self.staying: dict[int, int] = {}
        self.leaving: dict[int, int] = {}
        self._dense: Integers | None = None  # `staying` again, by row, once reading the dict would be slow.
        self._by_label: dict[str, tuple[int, Rows, Floats]] = {}  # Likewise: what `by_domain` last returned.

    def __bool__(self) -> bool:
        return bool(self.staying or self.leaving)

    def add(self, row: int, sign: int, *, stays: bool) -> None:
        counts = self.staying if stays else self.leaving
        if count := counts.get(row, 0) + sign:
            counts[row] = count
        else:
            del counts[row]
        if self._dense is not None and stays:
            if row < len(self._dense):
                self._dense[row] = count
            else:
                self._dense = None
        for _, domains, by_domain in self._by_label.values() if stays else ():
            if row < len(domains):  # A later row has no node yet, and the node will bring a new version.
                by_domain[domains[row]] += sign

    def by_domain(self, label: str, domains: Rows, bound: int, version: int) -> Floats:
        """Return the staying pods in each domain of a label. `version` rises whenever a node's domain may change."""
        if (known := self._by_label.get(label)) and known[0] == version and len(known[2]) == bound:
            return known[2]
        rows, counts = self.arrays()
        by_domain = np.bincount(domains[rows], counts, bound).astype(np.float64)
        self._by_label.pop(label, None)
        if len(rows) > _SPARSE_ROWS:
            self._by_label[label] = version, domains.copy(), by_domain
        return by_domain

    def rows(self, *, with_leaving: bool) -> Rows:
        rows = np.fromiter(self.staying, np.intp) if len(self.staying) <= _SPARSE_ROWS else self.arrays()[0]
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

    def __init__(self, tests: tuple[PodTest, ...], filed_under: Callable[[str | None, Label], int]) -> None:
        """`filed_under` counts the selections that a namespace's index has for a label."""
        self.tests = tests
        # Each passing pod is in exactly one of these; None stands for every namespace.
        self.namespaces = (None,) if tests[0].namespace_labels else tuple(dict.fromkeys(tests[0].namespaces))
        self.labels = index_labels(tests[0].labels, lambda label: filed_under(self.namespaces[0], label))
        if len(self.namespaces) * len(self.labels) > _MOST_ENTRIES:
            self.labels = [None]
        self.users = 0
        self.tally = Tally()
        self.owners: dict[tuple[str, str, int], Tally] = {}  # By the rule's kind, node label and weight.


def index_labels(selector: LabelSelector | None, filed_under: Callable[[Label], int]) -> list[Label | None]:
    """Return labels of which each passing pod has exactly one; None stands for every pod.

    It takes the least used, so that selectors which share one label and differ in another are told apart.
    """
    if selector is None:
        return []
    choices = [[label] for label in sorted(selector.match_labels.items())]
    lists = (each for each in selector.match_expressions if each.operator == "In")
    choices += ([(each.key, value) for value in dict.fromkeys(each.values)] for each in lists)
    return [*min(choices, key=lambda labels: len(labels) + sum(map(filed_under, labels)))] if choices else [None]
