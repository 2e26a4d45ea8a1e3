"""Scores from how full a node would be. All but one are linear, so they fold into one weight for each resource."""

from collections import defaultdict
from typing import Annotated, Any

import msgspec

from lahar_api.quantities import CPU, MEMORY, PODS
from lahar_scheduler.policy import STRATEGY_SIGNS, Packing, Scores
from lahar_scheduler.state.nodes import NodeTable, Rows
from lahar_scheduler.state.shapes import STRATEGY_TYPE, STRATEGY_WEIGHTS, Shape

_BALANCED = (CPU, MEMORY, "nvidia.com/gpu")
_WEIGHTS = msgspec.json.Decoder(dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e6)]])


class Fullness:
    def __init__(self, nodes: NodeTable, scores: Scores, shape: Shape) -> None:
        weights = _weights(scores, shape)
        balances = scores.balanced and not shape.best_effort
        balanced = {name for name in _BALANCED if balances and (name in shape.requests or name in (CPU, MEMORY))}
        self._balance_weight = 100 * scores.balanced
        self._terms = [
            (nodes.column(name), shape.requests.get(name, 0), weights.get(name, 0.0), name in balanced)
            for name in sorted(weights.keys() | balanced)
        ]

    def score(self, rows: Rows | int) -> Any:
        """Score many rows, or one: the same arithmetic serves both."""
        score: Any = rows * 0.0
        fractions = []
        for column, amount, weight, balanced in self._terms:
            fraction = 1 - (column.future[rows] - amount) * column.reciprocal[rows]
            if weight:
                score = score + weight * fraction
            if balanced:
                fractions.append(fraction)
        if fractions:
            mean = sum(fractions) / len(fractions)
            score = (
                score - self._balance_weight * (sum((each - mean) ** 2 for each in fractions) / len(fractions)) ** 0.5
            )
        return score


def packing_weights(packing: Packing, requests: dict[str, int]) -> dict[str, float]:
    """Share 100 times the packing's weight among the resources that are asked for."""
    found = {name: weight for name in requests if (weight := _look_up(packing.resources, name))}
    total = sum(map(abs, found.values()))
    return {name: 100 * packing.weight * weight / total for name, weight in found.items()}


def own_strategy(shape: Shape) -> dict[str, float]:
    """Return the weights that the pod's annotations ask for, if any. Raise ValueError if they make no sense."""
    kind, weights = shape.strategy
    if not (kind or weights):
        return {}
    if kind not in STRATEGY_SIGNS:
        raise ValueError(f"{STRATEGY_TYPE} must be {' or '.join(STRATEGY_SIGNS)}, not {kind[:64]!r}")
    try:
        table = _WEIGHTS.decode(weights or "{}") or {CPU: 1.0, MEMORY: 1.0}
    except msgspec.DecodeError as error:
        raise ValueError(f'{STRATEGY_WEIGHTS} must be a map such as {{"cpu": 2, "memory": 1}}: {error}') from error
    return {name: STRATEGY_SIGNS[kind] * weight for name, weight in table.items()}


def _weights(scores: Scores, shape: Shape) -> dict[str, float]:
    weights: dict[str, float] = defaultdict(float)
    # A pod that asks for nothing would not change the score, and all such pods would pile on one node.
    for name in (CPU, MEMORY, PODS) if shape.best_effort else (CPU, MEMORY):
        weights[name] += 50 * (scores.most_requested - scores.least_requested)
    for packing in (scores.binpack, scores.strategy_fit and _strategy(shape, scores.strategy_fit)):
        for name, weight in packing_weights(packing, shape.requests).items() if packing else ():
            weights[name] += weight
    return weights


def _strategy(shape: Shape, default: Packing) -> Packing:
    try:
        return Packing(default.weight, own_strategy(shape) or default.resources)
    except ValueError:
        return default  # The gang gets an event for it when it starts.


def _look_up(table: dict[str, float], name: str) -> float:
    """An exact name wins over the longest pattern that ends in a star."""
    if name in table:
        return table[name]
    patterns = [pattern for pattern in table if pattern.endswith("*") and name.startswith(pattern[:-1])]
    return table[max(patterns, key=len)] if patterns else 0
