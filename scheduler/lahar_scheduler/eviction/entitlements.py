"""Whose room a gang may take: in its own queue by priority, from other queues by their shares.

Every answer reads the live state, so victims that are already chosen count. Each rule moves room only towards
the stronger claim, which is why eviction comes to rest.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Protocol

from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_scheduler.shares.dominant import dominant_share, standings
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.queues import QueueNode

_TOLERANCE = 1e-6


class Entitlement(Protocol):
    queues: dict[QueueNode, int]  # Those that may lose pods, and their turns.

    highest_priority: float  # That another gang may have, to lose pods.
    own: Gang | None  # The gang that asks, if it may lose pods too.

    def allows(self, victim: Member) -> bool: ...

    def reason(self, victim: Member) -> str: ...


class Preempting:
    def __init__(self, cluster: Cluster, gang: Gang, members: list[Member], needed: Amounts) -> None:
        self._cluster, self._gang, self._rules = cluster, gang, cluster.policy.preemption
        self._share = dominant_share(sum_of((gang.usage.allocated, needed)), cluster.nodes.total)
        self._pod_priority = min(member.priority for member in members)
        self._members = set(members)
        by_share_alone = self._rules.by_share and not self._rules.needs_both
        self.highest_priority = gang.priority - (not by_share_alone) if self._rules.by_priority else math.inf
        lower_pods = (each.state.stays and each.priority < self._pod_priority for each in gang.members)
        self.own = gang if self._rules.by_priority and any(lower_pods) else None
        self.queues = {gang.queue: 0} if gang.queue and (self._rules.by_priority or self._rules.by_share) else {}

    def allows(self, victim: Member) -> bool:
        rules, theirs = self._rules, victim.gang
        assert theirs
        if theirs is self._gang:
            own_spare = victim not in self._members and _spare_of_role(theirs, victim)
            return rules.by_priority and own_spare and victim.priority < self._pod_priority
        outranked = rules.by_priority and theirs.priority < self._gang.priority
        if outranked and not rules.needs_both:
            return True
        if not rules.by_share or theirs.priority > self.highest_priority:
            return False
        left = {name: held - victim.shape.requests.get(name, 0) for name, held in theirs.usage.allocated.items()}
        return theirs.is_spare(victim) and self._share <= dominant_share(left, self._cluster.nodes.total) + _TOLERANCE

    def reason(self, victim: Member) -> str:
        assert victim.gang
        if victim.gang is self._gang:
            return "a pod of its own gang has a higher priority"
        if self._rules.by_priority and victim.gang.priority < self._gang.priority:
            return f"its priority, {self._gang.priority}, is above this gang's, {victim.gang.priority}"
        return "it holds a smaller share of the cluster than this gang"


class Reclaiming:
    def __init__(self, cluster: Cluster, gang: Gang, needed: Amounts, *, for_spares: bool) -> None:
        assert gang.queue
        self._cluster, self._gang, self._queue = cluster, gang, gang.queue
        self._shares = shares = cluster.policy.shares
        self.highest_priority = math.inf
        self.own: Gang | None = None
        self._needed = needed
        self._held_after = sum_of((gang.usage.allocated, needed))
        self._resources = needed.keys() - {PODS}
        self._reach = shares.ancestor_reclaim_level if shares and shares.hierarchical else 0
        self._claims = self._find_claims(for_spares=for_spares)
        tree = cluster.policy.drf_tree
        self._by_tree = bool(tree and tree.reclaims)
        entitled = self._claims if shares and shares.reclaims else self._by_tree
        lenders = [other for other in cluster.queues.values() if entitled and self._lends(other)]
        self.queues = {queue: turn for turn, queue in enumerate(sorted(lenders, key=self._victim_order))}

    def allows(self, victim: Member) -> bool:
        assert victim.gang
        assert victim.gang.queue
        theirs, requests = victim.gang.queue, victim.shape.requests
        if not self.keeps_guarantees(theirs, requests):
            return False
        if self._shares and self._shares.reclaims:
            return self._over_deserved(theirs, requests)
        held = self._gang.usage.allocated
        gain = {name: amount - held.get(name, 0) for name, amount in self._held_after.items()}
        after = standings(self._cluster, {self._gang: gain, victim.gang: {name: -n for name, n in requests.items()}})
        # Only the shares are compared: taking the last free room saturates either side.
        return [level[1] for level in after[self._queue]] < [level[1] for level in after[theirs]]

    def keeps_guarantees(self, theirs: QueueNode, lost: Mapping[str, int]) -> bool:
        return all(
            level.usage.allocated.get(name, 0) - lost[name] >= amount
            for level in theirs.path
            if level not in self._queue.path
            for name, amount in level.guarantee.items()
            if amount and lost.get(name)
        )

    def reason(self, victim: Member) -> str:
        assert victim.gang
        return f"queue {victim.gang.queue_name} holds more than it deserves, and queue {self._queue.name} less"

    def _find_claims(self, *, for_spares: bool) -> dict[QueueNode, float]:
        """Return the levels whose deserved amounts entitle the gang, each with its share once the gang runs."""
        if not self._shares:
            return {}
        claims = {}
        for level in self._queue.path[:-1][: self._reach + 1]:
            named = {name for name in self._resources if level.deserved.get(name)}
            parts = [(level.usage.allocated.get(name, 0) + self._needed[name]) / level.deserved[name] for name in named]
            if self._shares.kind == "proportion":
                within = bool(parts) and named == self._resources and max(parts) <= 1
            else:
                within = bool(parts) and (max(parts) if for_spares else min(parts)) <= 1
            if within:
                claims[level] = max(parts)
        return claims

    def _lends(self, other: QueueNode) -> bool:
        unshared = (level for level in other.path if level not in self._queue.path)
        return (
            other is not self._queue
            and bool(other.holders.entries)
            and all(level.queue.spec.reclaimable is not False for level in unshared)
            and any(held > other.deserved.get(name, 0) for name, held in other.usage.allocated.items())
        )

    def _over_deserved(self, theirs: QueueNode, requests: Amounts) -> bool:
        assert self._shares
        if self._shares.kind == "capacity" and self._resources.isdisjoint(requests):
            return False
        # An ancestor's claim is good only against queues outside it.
        mine = min((part for level, part in self._claims.items() if level not in theirs.path), default=math.inf)
        levels = [level for level in theirs.path[: self._reach + 1] if level not in self._queue.path]
        return bool(levels) and all(self._strain(level, requests) > max(1, mine) for level in levels)

    def _strain(self, queue: QueueNode, requests: Amounts) -> float:
        """Return the largest part of its deserved amount that the queue holds, among the resources of a pod."""
        assert self._shares
        held, deserved = queue.usage.allocated, queue.deserved
        named = [name for name in requests if name in deserved and held.get(name)]
        if self._shares.kind == "capacity" and not named:
            return math.inf
        return max((held[name] / deserved[name] if deserved[name] else math.inf for name in named), default=0)

    def _victim_order(self, other: QueueNode) -> tuple[int, int, float, str]:
        kinship = len(set(other.path) & set(self._queue.path)) if self._shares and self._shares.hierarchical else 0
        return -kinship, other.queue.spec.priority, -share(other) if other.deserved else -math.inf, other.name


def victim_gangs(entitlement: Entitlement, *, with_spares: bool) -> Iterator[Gang]:
    """Yield the gangs that may lose pods, cheapest first."""
    for queue in entitlement.queues:
        for (priority, _, _), gang in (queue.with_spares if with_spares else queue.holders).entries:
            if priority > entitlement.highest_priority:
                break
            yield gang
    if entitlement.own:
        yield entitlement.own


def _spare_of_role(gang: Gang, member: Member) -> bool:
    """The gang is short of another role, so its total says nothing about what it can spare."""
    if gang.ready:
        return gang.is_spare(member)
    surplus = gang.counted_by_role[member.role] > gang.minimum.by_role.get(member.role, gang.minimum.pods)
    return surplus and member.subgroup is None
