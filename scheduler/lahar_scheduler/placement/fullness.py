"""Scores from how full a node or a network domain would be. The plugins' weights fold into one for each resource."""

from typing import Any

import numpy as np

from lahar_api.quantities import CPU, MEMORY, Amounts
from lahar_scheduler.configuration_file import Arguments
from lahar_scheduler.framework.points import FullnessWeights, Packing
from lahar_scheduler.state.network import Network
from lahar_scheduler.state.nodes import Floats, NodeTable, Rows

_BALANCED = (CPU, MEMORY, "nvidia.com/gpu")


class Fullness:
    def __init__(self, nodes: NodeTable, weights: FullnessWeights, requests: Amounts) -> None:
        by_resource, self._balance_weight = weights
        balanced = {name for name in _BALANCED if weights.balance and (name in requests or name in (CPU, MEMORY))}
        self._terms = [
            (nodes.column(name), requests.get(name, 0), by_resource.get(name, 0.0), name in balanced)
            for name in sorted(by_resource.keys() | balanced)
        ]

    def score(self, rows: Rows | int) -> Any:
        """Score many rows, or one: the same arithmetic serves both."""
        score: Any = 0.0
        fractions = []
        read: Any = np.ndarray.item if isinstance(rows, int) else np.ndarray.take  # Python's own numbers are quicker.
        for column, amount, weight, balanced in self._terms:
            fraction = 1 - (read(column.future, rows) - amount) * read(column.reciprocal, rows)
            if weight:
                score = score + weight * fraction
            if balanced:
                fractions.append(fraction)
        if fractions:
            mean = sum(fractions) / len(fractions)
            squares: Any = 0.0
            for each in fractions:
                squares += (each - mean) ** 2
            score = score - self._balance_weight * (squares / len(fractions)) ** 0.5
        return score


def packing_weights(packing: Packing, requests: dict[str, int]) -> dict[str, float]:
    """Share 100 times the packing's weight among the resources that are asked for."""
    found = {name: weight for name in requests if (weight := _look_up(packing.resources, name))}
    total = sum(map(abs, found.values()))
    return {name: 100 * packing.weight * weight / total for name, weight in found.items()}


def read_packing(arguments: Arguments, weight: str, prefix: str) -> Packing:
    """Read the arguments that `binpack` has, under any prefix."""
    resources = {name: arguments.get(f"{prefix}.{name}", 1.0) for name in (CPU, MEMORY)}
    for name in arguments.names(f"{prefix}.resources"):
        resources[name] = arguments.get(f"{prefix}.resources.{name}", 1.0)
    return Packing(arguments.get(weight, 1.0), resources)


def fill_of_domains(nodes: NodeTable, network: Network, requests: Amounts, packing: Packing) -> Floats:
    """Return how full each domain would be, from 0 to 100 times the weight."""
    fill = np.zeros(len(network.domains))
    for name, weight in packing_weights(packing, requests).items():
        column = nodes.column(name)
        capacity = np.maximum(network.sums(column.capacity), 1)
        fill += weight * np.minimum(1, 1 - (network.sums(column.future) - float(requests[name])) / capacity)
    return fill


def _look_up(table: dict[str, float], name: str) -> float:
    """An exact name wins over the longest pattern that ends in a star."""
    if name in table:
        return table[name]
    patterns = [pattern for pattern in table if pattern.endswith("*") and name.startswith(pattern[:-1])]
    return table[max(patterns, key=len)] if patterns else 0
