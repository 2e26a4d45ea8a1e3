"""The pods that some rule is about: which rules select a pod, and how many such pods each node has."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray

from lahar_api.limits import MAX_POD_RULES
from lahar_api.pod import Pod
from lahar_api.selectors import LabelSelector
from lahar_scheduler.state.nodes import Floats, Integers, Rows
from lahar_scheduler.state.signatures import PodTest

Label = tuple[str, str]

_SPARSE_ROWS = 128
_MOST_ENTRIES = 1024  # Of one selection in the index.
_ANSWERS_KEPT = 1024


class Tally:
    """How many pods of some kind each node has."""

    __slots__ = ("_by_label", "_dense", "leaving", "staying")

    def __init__(self) -> None:
        self.staying: dict[int, int] = {}
        self.leaving: dict[int, int] = {}
        self._dense: Integers | None = None  # `staying` again, by row, once reading the dict would be slow.
        self._by_label: dict[str, tuple[int, Rows, Floats]] = {}  # Likewise: what `by_domain` last returned.

    @classmethod
    def of(cls, staying: NDArray[np.int32], leaving: NDArray[np.int32]) -> "Tally":
        """Each pod is given by its row."""
        tally = cls()
        for counts, pods in ((tally.staying, staying), (tally.leaving, leaving)):
            rows = np.flatnonzero(by_row := np.bincount(pods))
            counts.update(zip(rows.tolist(), by_row[rows].tolist(), strict=True))
        return tally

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

    def include(self, other: "Tally", times: int) -> None:
        for row, count in other.staying.items():
            self.add(row, count * times, stays=True)
        for row, count in other.leaving.items():
            self.add(row, count * times, stays=False)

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
        self.keys = {key for test in tests if test.labels for key in _keys(test.labels)}  # Of the labels that it reads.
        self.users = 0
        self.owners: dict[tuple[str, str, int], Tally] = {}  # By the rule's kind, node label and weight.


class SelectionIndex:
    """Selections by namespace and label, so that a pod is not tested by all of them.

    Pods that agree in their namespace, and in the labels that any selection reads, share one answer.
    """

    def __init__(self, labels_of_namespace: Mapping[str, Mapping[str, str]], checkpoint: Callable[[], None]) -> None:
        self._labels_of_namespace = labels_of_namespace
        self._checkpoint = checkpoint
        self._filed: dict[tuple[str | None, Label | None], dict[Selection, None]] = {}
        self._keys: Counter[str] = Counter()
        self.tests = 0  # Of a pod by a selection, so far.
        self._answers: dict[tuple[str, tuple[Label, ...]], tuple[Selection, ...]] = {}
        self._last: tuple[Pod, tuple[Selection, ...]] | None = None  # Placing a pod asks about it several times.

    def add(self, selection: Selection) -> None:
        for place in product(selection.namespaces, selection.labels):
            self._filed.setdefault(place, {})[selection] = None
        for key in selection.keys:
            self._keys[key] += 1
        self.forget_answers()

    def remove(self, selection: Selection) -> None:
        for place in product(selection.namespaces, selection.labels):
            del self._filed[place][selection]
            if not self._filed[place]:
                del self._filed[place]
        for key in selection.keys:
            self._keys[key] -= 1
            if not self._keys[key]:
                del self._keys[key]
        self.forget_answers()

    def forget_answers(self) -> None:
        self._answers.clear()
        self._last = None

    def filed_under(self, namespace: str | None, label: Label) -> int:
        return len(self._filed.get((namespace, label), ()))

    def selecting(self, pod: Pod) -> tuple[Selection, ...]:
        if not self._filed:
            return ()
        if self._last and self._last[0] is pod:
            return self._last[1]
        question = self._read(pod)
        if (answer := self._answers.get(question)) is None:
            if len(self._answers) == _ANSWERS_KEPT:
                self.forget_answers()
            candidates = chain.from_iterable(self._candidates(*question))
            answer = self._answers[question] = tuple(each for each in candidates if self._selects(each, pod))
        self._last = pod, answer
        return answer

    def may_select(self, pod: Pod) -> bool:
        """Whether any selects the pod. If very many would have to be asked, it says yes without asking."""
        if not self._filed:
            return False
        return sum(map(len, self._candidates(*self._read(pod)))) > MAX_POD_RULES or bool(self.selecting(pod))

    def _read(self, pod: Pod) -> tuple[str, tuple[Label, ...]]:
        return pod.metadata.namespace, tuple([label for label in pod.metadata.labels.items() if label[0] in self._keys])

    def _candidates(self, namespace: str, labels: tuple[Label, ...]) -> list[dict[Selection, None]]:
        return [self._filed[place] for place in product((namespace, None), (None, *labels)) if place in self._filed]

    def _selects(self, selection: Selection, pod: Pod) -> bool:
        self._checkpoint()
        self.tests += 1
        return all(test.matches(pod, self._labels_of_namespace) for test in selection.tests)


def _keys(selector: LabelSelector) -> list[str]:
    return [*selector.match_labels, *(each.key for each in selector.match_expressions)]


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
