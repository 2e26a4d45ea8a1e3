"""Placing members by evicting others: nothing is evicted unless all of them then fit."""

from dataclasses import dataclass

import numpy as np

from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_scheduler.eviction.entitlements import Entitlement, Preempting, Reclaiming, victim_gangs
from lahar_scheduler.eviction.harm import Damage, Victim
from lahar_scheduler.eviction.search import VictimSearch
from lahar_scheduler.placement.domains import occupied_rows
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.pod_rules import depends_on_pods
from lahar_scheduler.placement.room import View, neighbourly
from lahar_scheduler.policy import Eviction
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import PENDING, Member
from lahar_scheduler.state.transaction import Transaction


@dataclass(frozen=True, slots=True)
class Ousted:
    member: Member
    action: str
    reason: str


def place_by_evicting(
    transaction: Transaction, gang: Gang, members: list[Member], limits: list[Limit], *, spares: bool
) -> list[Ousted] | None:
    """Try each action in turn. Return the victims, or None with the transaction unchanged."""
    cluster = transaction.cluster
    if any(member.awaited or member.pod.spec.preemption_policy == "Never" for member in members) or _never(
        cluster, gang
    ):
        return None
    needed = sum_of(member.shape.requests for member in members)
    # A share that has shrunk below what the queue holds is no reason to evict more than the gang replaces.
    limits = [
        each._replace(amount=each.amount - each.room) if each.source == "share" and each.room < 0 else each
        for each in limits
    ]
    for eviction in cluster.policy.evictions:
        entitlement: Entitlement
        if eviction.across_queues:
            entitlement = Reclaiming(cluster, gang, needed, for_spares=spares)
        elif spares and not cluster.policy.preemption.for_spares:
            continue
        else:
            entitlement = Preempting(cluster, gang, members, needed)
        attempt = _Attempt(transaction, gang, members, limits, eviction, entitlement, spares and eviction.across_queues)
        if _worth_trying(cluster, entitlement, needed) and (victims := attempt.run()) is not None:
            return [Ousted(each.move.member, eviction.action, entitlement.reason(each.move.member)) for each in victims]
    return None


@dataclass(frozen=True)
class _Attempt:
    transaction: Transaction
    gang: Gang
    members: list[Member]
    limits: list[Limit]
    eviction: Eviction
    entitlement: Entitlement
    spares_only: bool

    def run(self) -> list[Victim] | None:
        mark = self.transaction.mark()
        if (search := self._search(set())) is None:
            return None
        victims = search.victims(mark)
        broken = {victim.gang for victim in victims if victim.damage is Damage.GANG}
        if broken and any(victim.gang not in broken and victim.move.state.bound for victim in victims):
            # Spare pods were taken before it was known that a gang must break, whose other pods now cost nothing.
            self.transaction.undo(mark)
            search = self._search(broken)
            second = search.victims(mark) if search else victims
            if search is None or any(each.damage is Damage.GANG for each in second) or len(second) > len(victims):
                self.transaction.undo(mark)
                search = self._search(set())
        assert search
        if self.eviction.takes_whole_gangs:
            self._take_whole(search, [each for each in broken if not each.ready])
        return search.victims(mark)

    def _search(self, written_off: set[Gang]) -> VictimSearch | None:
        transaction, mark = self.transaction, self.transaction.mark()
        search = VictimSearch(
            transaction, self.eviction, self.entitlement, spares_only=self.spares_only, written_off=written_off
        )
        needed = sum_of(member.shape.requests for member in self.members)
        whole = self.gang.ready
        if search.free_queues(self.limits, needed) and not Placer(transaction, self.gang, View.FUTURE, search).place(
            self.members
        ):
            search.reprieve(search.victims(mark), lambda victim: self._undisturbed(victim, needed))
            if self.gang.ready or not (whole or any(each.gang is self.gang for each in search.victims(mark))):
                return search
        transaction.undo(mark)
        return None

    def _undisturbed(self, victim: Victim, needed: Amounts) -> bool:
        """Whether the members keep their places with this victim back in its own."""
        cluster, row = self.transaction.cluster, victim.move.row
        returned = victim.move.member.shape.requests
        if any(limit.room < 0 for limit in self.limits if limit.resource in needed and limit.resource in returned):
            return False
        beside = [member for member in self.members if member.row == row]
        if any(cluster.nodes.column(name).future[row] < 0 for each in beside for name in each.shape.requests):
            return False
        return all(self._still_welcome(member) for member in beside if depends_on_pods(member))

    def _still_welcome(self, member: Member) -> bool:
        mark, rows = self.transaction.mark(), np.array([member.row])
        self.transaction.move(member, PENDING)
        welcome = neighbourly(self.transaction.cluster, member, rows, View.FUTURE, np.ones(1, np.bool_))[0]
        self.transaction.undo(mark)
        return bool(welcome)

    def _take_whole(self, search: VictimSearch, broken: list[Gang]) -> None:
        """Under a topology limit nothing is evicted outside the domain that the gang gets."""
        cluster = self.transaction.cluster
        common = cluster.network.holding_all(occupied_rows(self.gang.members)) if self.gang.topology else []
        inside = set((common[0].rows if common else cluster.nodes.rows).tolist())
        for gang in sorted(broken, key=lambda each: each.key):
            search.take_rest_of(gang, inside.__contains__)


def _never(cluster: Cluster, gang: Gang) -> bool:
    priority_class = cluster.priority_classes.get(gang.spec.priority_class_name)
    return priority_class is not None and priority_class.preemption_policy == "Never"


def _worth_trying(cluster: Cluster, entitlement: Entitlement, needed: Amounts) -> bool:
    """A quick test by sums, so that a gang which outranks nobody does not cost a look at every node."""
    room = {name: cluster.nodes.free(name) for name in needed if name != PODS}
    for gang in victim_gangs(entitlement, with_spares=False):
        for name in room:
            room[name] += gang.usage.allocated.get(name, 0)
        if all(room[name] >= needed[name] for name in room):
            return True
    return False
