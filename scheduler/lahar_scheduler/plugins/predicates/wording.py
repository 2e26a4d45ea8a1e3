"""Selectors as kubectl writes them, and the nearest label that nodes have to one that none has."""

from bisect import bisect_left
from collections import defaultdict
from difflib import get_close_matches

from lahar_api.selectors import LabelSelector, Requirement
from lahar_api.wording import some_of
from lahar_scheduler.state.nodes import NodeTable

_VALUES_COMPARED = 25  # On each side in the alphabet. A label may have a value for each node.
_HINTS_KEPT = 4096


def requirement_text(requirement: Requirement) -> str:
    key, values = requirement.key, some_of(requirement.values)
    if requirement.operator == "In" and len(requirement.values) == 1:
        return f"{key}={values}"
    forms = {"Exists": key, "DoesNotExist": f"!{key}", "Gt": f"{key}>{values}", "Lt": f"{key}<{values}"}
    return forms.get(requirement.operator, f"{key} {requirement.operator.lower()} ({values})")


def as_requirements(labels: dict[str, str]) -> list[Requirement]:
    return [Requirement(key, "In", (value,)) for key, value in labels.items()]


def selector_text(selector: LabelSelector | None) -> str:
    if selector is None:
        return "no pods"
    parts = [*map(requirement_text, (*as_requirements(selector.match_labels), *selector.match_expressions))]
    return f"pods with {some_of(parts)}" if parts else "any pod"


class NodeLabels:
    """It reads the nodes only when it is asked, and keeps its answers until their labels change."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._version = -1
        self._values: dict[str, list[str]] = {}  # Sorted, by key.
        self._hints: dict[Requirement, str] = {}

    def hint(self, requirement: Requirement) -> str:
        """Return what to add to a requirement that no node meets for want of the label, or else nothing."""
        self._refresh()
        if requirement not in self._hints:
            if len(self._hints) == _HINTS_KEPT:
                self._hints.clear()
            self._hints[requirement] = self._hint(requirement)
        return self._hints[requirement]

    def _refresh(self) -> None:
        if self._version == self._nodes.version:
            return
        found: dict[str, set[str]] = defaultdict(set)
        for node in filter(None, self._nodes.objects):
            for key, value in node.metadata.labels.items():
                found[key].add(value)
        self._version, values = self._nodes.version, {key: sorted(each) for key, each in found.items()}
        if values != self._values:
            self._values, self._hints = values, {}

    def _hint(self, requirement: Requirement) -> str:
        key, wanted = requirement.key, requirement.values if requirement.operator == "In" else ()
        if requirement.operator in ("NotIn", "DoesNotExist"):
            return ""
        if key in self._values and not (wanted and set(wanted).isdisjoint(self._values[key])):
            return ""
        near = key if key in self._values else self._nearest_key(key, wanted)
        if near and wanted:
            near += f"={self._nearest_value(near, wanted[0])}"
        return f" (no node has that label{f'; the nearest is {near}' if near else ''})"

    def _nearest_key(self, key: str, wanted: tuple[str, ...]) -> str:
        """Failing a similar key, take one that differs in its prefix, or that has the wanted value."""
        similar = get_close_matches(key, self._values, n=1, cutoff=0.7)
        renamed = (each for each in sorted(self._values) if each.rpartition("/")[2] == key.rpartition("/")[2])
        telling = set(wanted) - {"", "true", "false"}
        with_value = (each for each in sorted(self._values) if not telling.isdisjoint(self._values[each]))
        return next(iter(similar), "") or next(renamed, "") or next(with_value, "")

    def _nearest_value(self, key: str, value: str) -> str:
        start = max(0, bisect_left(self._values[key], value) - _VALUES_COMPARED)
        around = {each.lower(): each for each in self._values[key][start : start + 2 * _VALUES_COMPARED]}
        return around[get_close_matches(value.lower(), around, n=1, cutoff=0)[0]]
