"""Counts, by node, of the pods that some rule is about."""

import numpy as np

from lahar_scheduler.state.nodes import Integers, Rows
from lahar_scheduler.state.signatures import PodTest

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
        self.tally = Tally()
        self.owners: dict[tuple[str, str, int], Tally] = {}  # By the rule's kind, node label and weight.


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
