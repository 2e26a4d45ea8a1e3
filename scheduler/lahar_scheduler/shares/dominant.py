"""Dominant resource fairness: of one gang, and over the tree that queues' annotations describe."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lahar_api import keys
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

Standing = tuple[tuple[bool, float], ...]  # From the top: whether a branch is saturated, and its share by weight.


def dominant_share(amounts: Mapping[str, float], total: Amounts) -> float:
    return max((amount / total[name] for name, amount in amounts.items() if total.get(name)), default=0.0)


@dataclass
class _Branch:
    weight: float = 1
    branches: dict[str, "_Branch"] = field(default_factory=dict)
    gangs: list[Gang] = field(default_factory=list)
    standing: tuple[bool, float] = (False, 0)


def standings(cluster: Cluster, changes: Mapping[Gang, Amounts]) -> dict[QueueNode, Standing]:
    """Rank the queues, lowest first, as if `changes` were added to what those gangs hold."""
    top, paths = _Branch(), {}
    for queue in cluster.queues.values():
        if queue.gangs:
            paths[queue] = _grow(top, queue)
            paths[queue][-1].gangs += queue.gangs
    total = cluster.nodes.total
    exhausted = {
        name for name in total if cluster.nodes.free(name) - sum(c.get(name, 0) for c in changes.values()) <= 0
    }

    def of_gang(gang: Gang) -> tuple[dict[str, float], bool]:
        held = {name: float(n) for name, n in sum_of((gang.usage.allocated, changes.get(gang, {}))).items() if n > 0}
        wanted = sum_of((gang.usage.allocated, gang.asked))
        return held, not gang.members or any(n >= wanted.get(name, 0) or name in exhausted for name, n in held.items())

    def of_branch(branch: _Branch) -> tuple[dict[str, float], bool]:
        parts = [*map(of_branch, branch.branches.values()), *map(of_gang, branch.gangs)]
        shares = [dominant_share(held, total) for held, _ in parts]
        least = min(
            (each for each, (_, saturated) in zip(shares, parts, strict=True) if each and not saturated), default=0
        )
        usage: dict[str, float] = {}
        for own, (held, saturated) in zip(shares, parts, strict=True):
            for name, amount in held.items():
                usage[name] = usage.get(name, 0) + amount * (1 if saturated or not own else least / own)
        branch.standing = (
            all(saturated for _, saturated in parts),
            round(dominant_share(usage, total) / branch.weight, 9),
        )
        return usage, branch.standing[0]

    of_branch(top)
    return {queue: tuple(branch.standing for branch in path) for queue, path in paths.items()}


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
