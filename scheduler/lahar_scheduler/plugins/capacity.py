"""`capacity`: each queue deserves what its spec says, borrows beyond that, and can take its own back."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lahar_api.quantities import PODS
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.points import ReclaimRule
from lahar_scheduler.shares.by_deserved import SharePlugin
from lahar_scheduler.shares.sizing import part_of_deserved
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import QueueNode


class Settings(NamedTuple):
    hierarchical: bool
    ancestor_reclaim_level: int


class Capacity(SharePlugin[Settings]):
    name = "capacity"

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        return Settings(entry.on("enableHierarchy"), int(entry.arguments.get("ancestorReclaimLevel", 0.0)))

    @property
    def hierarchical(self) -> bool:
        return self.settings.hierarchical

    def deserved(self) -> Mapping[QueueNode, dict[str, float]]:
        return {queue: _stated(queue, capped=not self.hierarchical) for queue in self.cluster.queues}

    def reclaim(self, gang: Gang, members: Sequence[Member], for_elastic: bool) -> ReclaimRule | None:
        assert gang.queue
        needed = {name: amount for name, amount in requests_of(members).items() if name != PODS}
        depth = 1 + (self.settings.ancestor_reclaim_level if self.hierarchical else 0)
        claims = {}
        for level in gang.queue.path[:-1][:depth]:
            parts = [part_of_deserved(level, name, n) for name, n in needed.items() if level.deserved.get(name)]
            # One resource within its deserved amount is enough for a gang's minimum.
            if parts and (max(parts) if for_elastic else min(parts)) <= 1:
                claims[level] = max(parts)
        return _OverDeserved(gang.queue, frozenset(needed), claims, depth) if claims else None


class _OverDeserved(NamedTuple):
    queue: QueueNode
    resources: frozenset[str]
    claims: dict[QueueNode, float]  # The levels that entitle the gang, with their shares once it runs.
    depth: int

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


def _stated(queue: QueueNode, *, capped: bool) -> dict[str, float]:
    deserved: dict[str, float] = {}
    for resource in (queue.stated_deserved.keys() | queue.guarantee.keys()) - {PODS}:
        amount = queue.stated_deserved.get(resource, 0)
        if capped:
            amount = min(amount, queue.real_capability.get(resource, 0))
        deserved[resource] = max(amount, queue.guarantee.get(resource, 0))
    return deserved
