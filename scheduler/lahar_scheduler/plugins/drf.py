"""`drf`: dominant resource fairness among gangs and, with `enableHierarchy`, over a tree in queues' annotations."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lahar_api import keys
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.configuration_file import ConfigurationError, PluginEntry
from lahar_scheduler.framework.plugin import Plugin, QueueField
from lahar_scheduler.framework.points import Evicts, Orders, PreemptionRule, ReclaimRule, SortKey
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import QueueNode

_TOLERANCE = 1e-6


class Drf(Plugin[None], Orders, Evicts):
    name = "drf"
    queue_fields = (QueueField(keys.HIERARCHY, needs="enableHierarchy"),)

    @classmethod
    def read(cls, entry: PluginEntry) -> None:
        if not entry.on("enableHierarchy"):
            entry.fix("enableQueueOrder", on=False)
            entry.fix("enableReclaimable", on=False)
        elif (proportion := entry.file.plugin("proportion")) and proportion.tier == entry.tier:
            message = "proportion and drf with enableHierarchy conflict in one tier; remove one of them"
            raise ConfigurationError("", message)

    def gang_order(self, gang: Gang) -> SortKey:
        return (dominant_share(gang.usage.allocated, self.cluster.nodes.total),)

    def queue_order(self) -> Mapping[QueueNode, SortKey]:
        return _standings(self.cluster, {}, _evened_out)

    def preemption(self, gang: Gang, members: Sequence[Member]) -> PreemptionRule:
        return _LargerShare(self.cluster.nodes.total, sum_of((gang.usage.allocated, requests_of(members))))

    def reclaim(self, gang: Gang, needed: Amounts, for_elastic: bool) -> ReclaimRule:
        return _Fairer(self.cluster, gang, sum_of((gang.usage.allocated, needed)), for_elastic)


class _LargerShare:
    """An elastic pod may go if its gang keeps at least the share that the preemptor will have."""

    allows_up_to = tolerates_up_to = math.inf

    def __init__(self, total: Amounts, held_after: Amounts) -> None:
        self._total = total
        self._share = dominant_share(held_after, total)

    def allows(self, victim: Member, theirs: Gang) -> bool:
        left = {name: held - victim.signature.requests.get(name, 0) for name, held in theirs.usage.allocated.items()}
        return theirs.members.is_elastic(victim) and self._share <= dominant_share(left, self._total) + _TOLERANCE

    def outranks(self, mate: Member) -> bool:
        return False

    def reason(self, theirs: Gang) -> str:
        return "it holds a smaller share of the cluster than this gang"


class _Fairer(NamedTuple):
    cluster: Cluster
    gang: Gang
    held_after: Amounts
    for_elastic: bool

    def may_take_from(self, queue: QueueNode) -> bool:
        return True

    def allows(self, victim: Member, theirs: Gang) -> bool:
        """Whether the gang's queue would still come first in the tree after the exchange."""
        assert self.gang.queue
        assert theirs.queue
        if self.for_elastic and not (theirs.ready and theirs.members.is_elastic(victim)):
            return False
        held = self.gang.usage.allocated
        gain = {name: amount - held.get(name, 0) for name, amount in self.held_after.items()}
        loss = {name: -amount for name, amount in victim.signature.requests.items()}
        # An evened-out share can fall when a queue gains a pod. By that alone, gangs could evict in a circle.
        trees = (_standings(self.cluster, {self.gang: gain, theirs: loss}, way) for way in (_summed, _evened_out))
        return all(_shares(after[self.gang.queue]) < _shares(after[theirs.queue]) for after in trees)


class Standing(NamedTuple):
    saturated: bool = False  # It has no use for more.
    share: float = 0  # Divided by its weight.


@dataclass
class _Branch:
    weight: float = 1
    branches: dict[str, "_Branch"] = field(default_factory=dict)
    gangs: list[Gang] = field(default_factory=list)
    standing: Standing = field(default_factory=Standing)


class _Part(NamedTuple):
    held: Mapping[str, float]
    standing: Standing


def _shares(path: tuple[Standing, ...]) -> list[float]:
    """Saturation is left out, as taking the last free capacity saturates either side."""
    return [level.share for level in path]


def _standings(
    cluster: Cluster, changes: Mapping[Gang, Amounts], usage_of: Callable[[list[_Part]], Mapping[str, float]]
) -> dict[QueueNode, tuple[Standing, ...]]:
    """Return the standings from the top down to each queue, as if `changes` were added to what those gangs hold."""
    top, paths = _Branch(), {}
    for queue in cluster.queues:
        if queue.gang_keys:
            paths[queue] = _grow(top, queue)
            paths[queue][-1].gangs += cluster.gangs.of_queue(queue)
    total, changed = cluster.nodes.total, sum_of(changes.values())
    exhausted = {name for name in total if cluster.nodes.free(name) <= changed.get(name, 0)}

    def of_gang(gang: Gang) -> _Part:
        held = {name: n for name, n in sum_of((gang.usage.allocated, changes.get(gang, {}))).items() if n > 0}
        wanted = sum_of((gang.usage.allocated, gang.members.asked))
        saturated = not gang.members or any(n >= wanted.get(name, 0) or name in exhausted for name, n in held.items())
        return _Part(held, Standing(saturated, dominant_share(held, total)))

    def of_branch(branch: _Branch) -> _Part:
        parts = [*map(of_branch, branch.branches.values()), *map(of_gang, branch.gangs)]
        held = usage_of(parts)
        share = round(dominant_share(held, total) / branch.weight, 9)
        branch.standing = Standing(all(part.standing.saturated for part in parts), share)
        return _Part(held, branch.standing)

    of_branch(top)
    return {queue: tuple(branch.standing for branch in path) for queue, path in paths.items()}


def _evened_out(parts: list[_Part]) -> dict[str, float]:
    """Sum the parts, with those that want more scaled down to the least of them, so that none starves its siblings."""
    least = min((share for _, (saturated, share) in parts if share and not saturated), default=0)
    return _summed(parts, scale=lambda own: 1 if own.saturated or not own.share else least / own.share)


def _summed(parts: list[_Part], scale: Callable[[Standing], float] = lambda _: 1) -> dict[str, float]:
    usage: dict[str, float] = {}
    for held, standing in parts:
        for name, amount in held.items():
            usage[name] = usage.get(name, 0) + amount * scale(standing)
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
