"""`capacity`: each queue deserves what its spec says, borrows beyond that, and can take its own back."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import QueueField
from lahar_scheduler.framework.points import ReclaimRule
from lahar_scheduler.shares.by_deserved import SharePlugin
from lahar_scheduler.shares.sizing import part_of_deserved
from lahar_scheduler.shares.weights import by_weight, could_use
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode


class Settings(NamedTuple):
    hierarchical: bool
    ancestor_reclaim_level: int
    deserved_by_weight: bool
    protects_only_deserved: bool


class Capacity(SharePlugin[Settings]):
    name = "capacity"
    queue_fields = (
        QueueField("deserved"),
        QueueField("guarantee"),
        QueueField("priority"),
        QueueField("weight", needs="deservedByWeight"),
    )

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        get = entry.arguments.get
        level = int(get("ancestorReclaimLevel", 0.0))
        return Settings(
            entry.on("enableHierarchy"), level, get("deservedByWeight", False), get("protectOnlyDeserved", False)
        )

    @property
    def hierarchical(self) -> bool:
        return self.settings.hierarchical

    @property
    def follows_demand(self) -> bool:
        return self.settings.deserved_by_weight

    @property
    def protects_only_deserved(self) -> bool:
        return self.settings.protects_only_deserved

    def deserved(self) -> Mapping[QueueNode, dict[str, float]]:
        queues = self.cluster.queues
        deserved = {queue: _stated(queue, capped=not self.hierarchical) for queue in queues}
        for parent in queues if self.follows_demand else ():
            whole = deserved[parent] if len(parent.path) > 1 else parent.real_capability
            deserved |= _share_the_rest(parent, whole, self.cluster.nodes.usable_total, deserved)
        return deserved

    def reclaim(self, gang: Gang, needed: Amounts, for_elastic: bool) -> ReclaimRule | None:
        assert gang.queue
        needed = {name: amount for name, amount in needed.items() if name != PODS}
        depth = 1 + (self.settings.ancestor_reclaim_level if self.hierarchical else 0)
        claims = {}
        for level in gang.queue.path[:-1][:depth]:
            parts = {name: part_of_deserved(level, name, n) for name, n in needed.items() if name in level.deserved}
            in_all = for_elastic or (self.follows_demand and not level.stated_deserved)
            if parts and (max(parts.values()) if in_all else self._decisive(gang, parts)) <= 1:
                claims[level] = max(parts.values())
        return _OverDeserved(gang.queue, frozenset(needed), claims, depth) if claims else None

    def _decisive(self, gang: Gang, parts: Mapping[str, float]) -> float:
        """For a gang's minimum, one resource within the amount that its queue states is enough.

        Two gangs could then evict each other for ever, each on another resource. So one that has been evicted must be
        within its queue's devices or, if it needs none, within everything.
        """
        devices = [part for name, part in parts.items() if "/" in name]
        if gang.lifecycle.eviction or (devices and self.protects_only_deserved):
            return max(devices or parts.values())
        return min(parts.values())


class _OverDeserved(NamedTuple):
    queue: QueueNode
    resources: frozenset[str]
    claims: dict[QueueNode, float]  # The levels that entitle the gang, with their shares once it runs.
    depth: int

    def may_take_from(self, queue: QueueNode) -> bool:
        return not any(map(self._is_within, queue.apart_from(self.queue)[: self.depth]))

    def _is_within(self, level: QueueNode) -> bool:
        deserved, held = level.deserved, level.usage.allocated
        return self.resources <= deserved.keys() and all(held.get(name, 0) <= n for name, n in deserved.items())

    def allows(self, victim: Member, theirs: Gang) -> bool:
        """The borrower must be further over than the gang's queue will be, or it could take the nodes back."""
        assert theirs.queue
        if self.resources.isdisjoint(victim.signature.requests):
            return False
        # An ancestor's claim is good only against queues outside it.
        path = theirs.queue.path
        mine = min((part for level, part in self.claims.items() if level not in path), default=math.inf)
        levels = theirs.queue.apart_from(self.queue)[: self.depth]
        return bool(levels) and all(_excess(level, theirs, victim) > max(1, mine) for level in levels)


def _excess(queue: QueueNode, gang: Gang, member: Member) -> float:
    """Return how far over the queue is in the member's resources, of those that it is said to deserve.

    A pod with none of them, such as the launcher of GPU workers, is as safe as the gang that needs it.
    """
    named = queue.deserved.keys() & member.signature.requests.keys()
    if not named and gang.entry and not (gang.ready and gang.members.is_elastic(member)):
        named = queue.deserved.keys() & {name for name, amount in gang.entry.request.items() if amount}
    return max((part_of_deserved(queue, name) for name in named), default=math.inf)


def _share_the_rest(
    parent: QueueNode, whole: Mapping[str, float], usable: Amounts, deserved: Mapping[QueueNode, dict[str, float]]
) -> dict[QueueNode, dict[str, float]]:
    """Divide what the other children leave of the whole among those that have jobs and state no amount."""
    sharing = [child for child in parent.children if not child.stated_deserved and (child.gang_keys or child.children)]
    others = [deserved[child] for child in parent.children if child not in sharing]
    shares: dict[QueueNode, dict[str, float]] = {child: {} for child in sharing}
    for resource, amount in whole.items() if sharing else ():
        total = usable.get(resource, 0)
        rest = max(0, min(amount, total) - sum(each.get(resource, 0) for each in others))
        ceilings = {child: could_use(child, resource, total) for child in sharing}
        for child, part in by_weight(resource, rest, ceilings).items():
            shares[child][resource] = round(part, 3)
    return shares


def _stated(queue: QueueNode, *, capped: bool) -> dict[str, float]:
    deserved: dict[str, float] = {}
    for resource in (queue.stated_deserved.keys() | queue.guarantee.keys()) - {PODS}:
        amount = queue.stated_deserved.get(resource, 0)
        if capped:
            amount = min(amount, queue.real_capability.get(resource, 0))
        deserved[resource] = max(amount, queue.guarantee.get(resource, 0))
    return deserved
