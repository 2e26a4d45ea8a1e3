"""What a gang may take from other queues: what they hold beyond their shares, while its own queue is within its."""

import math

from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_scheduler.shares.dominant import standings
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.queues import QueueNode


class Reclaiming:
    def __init__(self, cluster: Cluster, gang: Gang, members: list[Member], *, for_spares: bool) -> None:
        assert gang.queue
        shares, tree = cluster.policy.shares, cluster.policy.drf_tree
        self._cluster, self._gang, self._queue = cluster, gang, gang.queue
        self._by_deserved = bool(shares and shares.reclaims)
        self._by_weight = bool(shares and shares.kind == "proportion")
        self._hierarchical = bool(shares and shares.hierarchical)
        self._levels = 1 + (shares.ancestor_reclaim_level if shares and shares.hierarchical else 0)
        self._needed = sum_of(member.shape.requests for member in members)
        self._held_after = sum_of((gang.usage.allocated, self._needed))
        self._resources = self._needed.keys() - {PODS}
        self._claims = self._find_claims(for_spares=for_spares)

        entitled = bool(self._claims) if self._by_deserved else bool(tree and tree.reclaims)
        lenders = sorted(filter(self._lends, cluster.queues.values() if entitled else ()), key=self._victim_order)
        self.queues = {queue: turn for turn, queue in enumerate(lenders)}
        self.highest_priority = math.inf
        self.own: Gang | None = None
        self.breaks_gangs = not for_spares

    def allows(self, victim: Member) -> bool:
        theirs, requests = victim.gang, victim.shape.requests
        assert theirs
        assert theirs.queue
        if not (self.breaks_gangs or (theirs.ready and theirs.is_spare(victim))):
            return False
        if not self._keeps_guarantees(theirs.queue, requests):
            return False
        if not self._by_deserved:
            return self._fairer(theirs, requests)
        if self._by_weight:
            return self._over_its_share(theirs.queue, requests)
        return self._over_deserved(theirs, victim)

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        assert gang.queue
        lost = sum_of(member.shape.requests for member in members)
        return (bool(self._resources) or lost.keys() <= {PODS}) and self._keeps_guarantees(gang.queue, lost)

    def reason(self, victim: Member) -> str:
        assert victim.gang
        return f"queue {victim.gang.queue_name} holds more than it deserves, and queue {self._queue.name} less"

    def _find_claims(self, *, for_spares: bool) -> dict[QueueNode, float]:
        """Return the levels whose deserved amounts entitle the gang, each with its share once the gang runs."""
        claims = {}
        for level in self._queue.path[:-1][: self._levels]:
            named = {name for name in self._resources if level.deserved.get(name)}
            parts = [_part(level, name, self._needed[name]) for name in named]
            if not parts or (self._by_weight and named != self._resources):
                continue
            # Under capacity, one resource within its deserved amount is enough for a gang's minimum.
            if (max(parts) if self._by_weight or for_spares else min(parts)) <= 1:
                claims[level] = max(parts)
        return claims

    def _apart(self, other: QueueNode) -> list[QueueNode]:
        """Return the other queue, and those of its ancestors that are not the gang's too."""
        return [level for level in other.path if level not in self._queue.path]

    def _lends(self, other: QueueNode) -> bool:
        return (
            other is not self._queue
            and bool(other.holders.entries)
            and all(level.queue.spec.reclaimable is not False for level in self._apart(other))
            and any(held > other.deserved.get(name, 0) for name, held in other.usage.allocated.items())
        )

    def _keeps_guarantees(self, theirs: QueueNode, lost: Amounts) -> bool:
        return all(
            level.usage.allocated.get(name, 0) - lost[name] >= amount
            for level in self._apart(theirs)
            for name, amount in level.guarantee.items()
            if name in lost
        )

    def _over_its_share(self, theirs: QueueNode, requests: Amounts) -> bool:
        """Under proportion. Shares move with every job, so only the resources that the gang competes for count."""
        # Pod slots are no limit on a queue, so the gang's own may be over in them too.
        slots = _part(self._queue, PODS, self._needed[PODS])
        return _part(theirs, PODS) > max(1, slots) or any(
            _part(theirs, name) > 1 for name in self._resources & requests.keys()
        )

    def _over_deserved(self, theirs: Gang, victim: Member) -> bool:
        """Under capacity. The lender must be further over than the gang's queue will be, or it could take it back."""
        assert theirs.queue
        if self._resources.isdisjoint(victim.shape.requests):
            return False
        # An ancestor's claim is good only against queues outside it.
        path = theirs.queue.path
        mine = min((part for level, part in self._claims.items() if level not in path), default=math.inf)
        levels = self._apart(theirs.queue)[: self._levels]
        return bool(levels) and all(_strain(level, theirs, victim) > max(1, mine) for level in levels)

    def _fairer(self, theirs: Gang, requests: Amounts) -> bool:
        """Whether, in the tree of hierarchical drf, the gang's queue would still come first after the exchange."""
        assert theirs.queue
        held = self._gang.usage.allocated
        gain = {name: amount - held.get(name, 0) for name, amount in self._held_after.items()}
        after = standings(self._cluster, {self._gang: gain, theirs: {name: -n for name, n in requests.items()}})
        # Only the shares are compared: taking the last free room saturates either side.
        return [level.share for level in after[self._queue]] < [level.share for level in after[theirs.queue]]

    def _victim_order(self, other: QueueNode) -> tuple[int, int, float, str]:
        kinship = len(other.path) - len(self._apart(other)) if self._hierarchical else 0
        return -kinship, other.queue.spec.priority, -share(other) if other.deserved else -math.inf, other.name


def _part(queue: QueueNode, resource: str, more: int = 0) -> float:
    """Return what the queue holds, and so much more, as a part of what it deserves."""
    deserved = queue.deserved.get(resource)
    return (queue.usage.allocated.get(resource, 0) + more) / deserved if deserved else math.inf


def _strain(queue: QueueNode, gang: Gang, member: Member) -> float:
    """Return how far over the queue is in the member's resources, of those that it is said to deserve.

    A pod with none of them, such as the launcher of GPU workers, is as safe as the gang that needs it.
    """
    named = queue.deserved.keys() & member.shape.requests.keys()
    if not named and gang.entry and not (gang.ready and gang.is_spare(member)):
        named = queue.deserved.keys() & {name for name, amount in gang.entry.request.items() if amount}
    return max((_part(queue, name) for name in named), default=math.inf)
