"""HyperNodes as domains: sets of rows, each at a tier."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import re2
from numpy.typing import NDArray

from lahar_api.hypernode import HyperNode, MemberSelector
from lahar_scheduler.state.nodes import Floats, NodeTable, Rows

_QUIET = re2.Options()
_QUIET.log_errors = False


@dataclass(frozen=True, slots=True, eq=False)
class Domain:
    name: str
    tier: int
    number: int  # Its place in `Network.domains`.
    rows: Rows


@dataclass(frozen=True, slots=True)
class Defect:
    reason: str
    message: str
    usable: bool = False


class Network:
    """Rebuilt when a HyperNode or a node changes. A broken HyperNode is left out; those below it still serve."""

    def __init__(self, hyper_nodes: dict[str, HyperNode], nodes: NodeTable) -> None:
        children = {name: _children(each, hyper_nodes) for name, each in hyper_nodes.items()}
        below = {name: _descendants(name, children) for name in hyper_nodes}
        self.errors = _errors(children, below)
        own_rows = {name: self._own_rows(each, nodes) for name, each in hyper_nodes.items()}
        self.node_counts: dict[str, int] = {}
        self.tiers_by_name: dict[str, int] = {}
        self.domains: list[Domain] = []  # Lowest tier first.
        self._holding: dict[int, list[Domain]] = defaultdict(list)
        for name, each in sorted(hyper_nodes.items(), key=lambda item: (item[1].spec.tier, item[0])):
            rows = sorted(own_rows[name].union(*(own_rows[lower] for lower in below[name])))
            self.node_counts[name] = len(rows)
            self.tiers_by_name.setdefault(each.spec.tier_name, each.spec.tier)
            if rows and (name not in self.errors or self.errors[name].usable):
                domain = Domain(name, each.spec.tier, len(self.domains), np.array(rows, np.intp))
                self.domains.append(domain)
                for row in rows:
                    self._holding[row].append(domain)
        self.tiers = np.array([domain.tier for domain in self.domains], np.float64)
        self.sizes = np.array([len(domain.rows) for domain in self.domains], np.intp)
        self.all_rows: Rows = np.concatenate([np.empty(0, np.intp), *(domain.rows for domain in self.domains)])
        self._starts = np.cumsum(self.sizes) - self.sizes
        self.first_rows: Rows = self.all_rows[self._starts]

    def holding(self, row: int) -> list[Domain]:
        return self._holding.get(row, [])

    def holding_all(self, rows: Iterable[int]) -> list[Domain]:
        """Return the common ancestors of one or more rows, lowest first."""
        first, *others = set(rows)
        common = self.holding(first)
        for row in others:
            holding = self.holding(row)
            common = [domain for domain in common if domain in holding]
        return common

    def sums(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Add up a value for each domain."""
        return np.add.reduceat(by_row[self.all_rows], self._starts) if self.domains else by_row[:0]

    def spread_over_rows(self, by_domain: NDArray[Any], size: int) -> Floats:
        """Give each row the sum of a value over the domains that hold it."""
        return np.bincount(self.all_rows, np.repeat(by_domain, self.sizes), size).astype(np.float64)

    def _own_rows(self, hyper_node: HyperNode, nodes: NodeTable) -> set[int]:
        rows: set[int] = set()
        for member in hyper_node.spec.members:
            try:
                rows.update(_selected(member.selector, nodes) if member.type == "Node" else ())
            except re2.error:
                self.errors[hyper_node.metadata.name] = Defect("BadPattern", "a regexMatch pattern is not valid RE2")
        return rows


class Topology:
    """The HyperNodes, and the network that follows from them and the nodes. That is built when it is first needed."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._network: Network | None = None
        self.hyper_nodes: dict[str, HyperNode] = {}
        self.version = 0  # Rises with each change that a HyperNode's status could show.

    @property
    def network(self) -> Network:
        if self._network is None:
            self._network = Network(self.hyper_nodes, self._nodes)
        return self._network

    def put(self, hyper_node: HyperNode, *, exists: bool) -> bool:
        """Return whether the network has changed."""
        old = self.hyper_nodes.pop(hyper_node.key, None)
        if exists:
            self.hyper_nodes[hyper_node.key] = hyper_node
        self.version += 1
        if changed := not (old and exists and old.spec == hyper_node.spec):
            self.invalidate()
        return changed

    def invalidate(self) -> None:
        self._network = None
        self.version += 1


def _selected(selector: MemberSelector, nodes: NodeTable) -> list[int]:
    if selector.exact_match:
        row = nodes.row_of.get(selector.exact_match.name)
        return [row] if row is not None and nodes.objects[row] else []
    if selector.regex_match:
        text = selector.regex_match.pattern
        pattern = cache(lambda: re2.compile(text, _QUIET))  # Only a node that has changed is matched again.
        mask = nodes.derived(("name", text), lambda node: pattern().search(node.metadata.name) is not None)
    elif selector.label_match and not selector.label_match.empty:
        mask = nodes.matching(selector.label_match)
    else:
        return []
    rows: list[int] = np.flatnonzero(mask).tolist()
    return rows


def _children(hyper_node: HyperNode, known: dict[str, HyperNode]) -> set[str]:
    named = (member.selector.exact_match for member in hyper_node.spec.members if member.type == "HyperNode")
    return {match.name for match in named if match and match.name in known}


def _descendants(name: str, children: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    frontier = children[name]
    while frontier:
        found |= frontier
        frontier = {child for each in frontier for child in children[each]} - found
    return found


def _errors(children: dict[str, set[str]], below: dict[str, set[str]]) -> dict[str, Defect]:
    parents = defaultdict(list)
    for name in sorted(children):
        for child in children[name]:
            parents[child].append(name)
    errors: dict[str, Defect] = {}
    for child, claimants in sorted(parents.items()):
        if len(claimants) > 1:
            message = f"HyperNode {child} has more than one parent: {', '.join(claimants)}"
            errors.setdefault(child, Defect("SecondParent", message, usable=True))
            errors.update(dict.fromkeys(claimants, Defect("SecondParent", message)))
    for name, lower in below.items():
        if name in lower:
            cycle = sorted(other for other in lower if name in below[other])
            errors[name] = Defect("Cycle", f"these HyperNodes form a cycle: {', '.join(cycle)}")
    return errors
