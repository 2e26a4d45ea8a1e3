"""Dominant resource fairness: of one gang, and over the tree that queues' annotations describe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lahar_api import keys
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


class Standing(NamedTuple):
    saturated: bool = False  # It has no use for more.
    share: float = 0  # Divided by its weight.


def dominant_share(amounts: Mapping[str, float], total: Amounts) -> float:
    return max((amount / total[name] for name, amount in amounts.items() if total.get(name)), default=0.0)


@dataclass
class _Branch:
    weight: float = 1
    branches: dict[str, "_Branch"] = field(default_factory=dict)
    gangs: list[Gang] = field(default_factory=list)
    standing: Standing = field(default_factory=Standing)


class _Part(NamedTuple):
    held: Mapping[str, float]
    standing: Standing


def standings(cluster: Cluster, changes: Mapping[Gang, Amounts]) -> dict[QueueNode, tuple[Standing, ...]]:
    """Return the standings from the top down to each queue, as if `changes` were added to what those gangs hold."""
    top, paths = _Branch(), {}
    for queue in cluster.queues.values():
        if queue.gangs:
            paths[queue] = _grow(top, queue)
            paths[queue][-1].gangs += queue.gangs
    total, changed = cluster.nodes.total, sum_of(changes.values())
    exhausted = {name for name in total if cluster.nodes.free(name) <= changed.get(name, 0)}

    def of_gang(gang: Gang) -> _Part:
        held = {name: n for name, n in sum_of((gang.usage.allocated, changes.get(gang, {}))).items() if n > 0}
        wanted = sum_of((gang.usage.allocated, gang.asked))
        saturated = not gang.members or any(n >= wanted.get(name, 0) or name in exhausted for name, n in held.items())
        return _Part(held, Standing(saturated, dominant_share(held, total)))

    def of_branch(branch: _Branch) -> _Part:
        parts = [*map(of_branch, branch.branches.values()), *map(of_gang, branch.gangs)]
        held = _evened_out(parts)
        share = round(dominant_share(held, total) / branch.weight, 9)
        branch.standing = Standing(all(part.standing.saturated for part in parts), share)
        return _Part(held, branch.standing)

    of_branch(top)
    return {queue: tuple(branch.standing for branch in path) for queue, path in paths.items()}


def _evened_out(parts: list[_Part]) -> dict[str, float]:
    """Sum the parts, with those that want more scaled down to the least of them, so that none starves its siblings."""
    least = min((share for _, (saturated, share) in parts if share and not saturated), default=0)
    usage: dict[str, float] = {}
    for held, (saturated, share) in parts:
        for name, amount in held.items():
            usage[name] = usage.get(name, 0) + amount * (1 if saturated or not share else least / share)
    return usage


def _grow(top: _Branch, queue: QueueNode) -> list[_Branch]:
    """Return the branches from the top to the queue. One with no path of its own hangs under root."""
    notes = queue.queue.metadata.annotations
    names = notes.get(keys.HIERARCHY, f"{keys.ROOT_QUEUE}/{queue.name}").split("/")
    weights = notes.get(keys.HIERARCHY_WEIGHTS, "").split("/")
    path = [top]
    for level, name in enumerate(names):
        try:
            weight = max(1.0, float(weights[level]))
        except (IndexError, ValueError):
            weight = 1.0
        path.append(path[-1].branches.setdefault(name, _Branch(weight)))
    return path[1:]
