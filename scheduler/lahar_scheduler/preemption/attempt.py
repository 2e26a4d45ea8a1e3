"""Placing members by evicting others: nothing is evicted unless all of them then fit.

All four actions run this one search. It is greedy, so where it breaks gangs it is run again with others written off.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.domains import occupied_rows
from lahar_scheduler.placement.fit import View
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.policy import Eviction
from lahar_scheduler.preemption.cost import Damage, Victim, broken_by, coverage, size_of
from lahar_scheduler.preemption.entitlements import Entitlement
from lahar_scheduler.preemption.evictions import Evicted
from lahar_scheduler.preemption.in_a_queue import free_queue
from lahar_scheduler.preemption.preempting import Preempting
from lahar_scheduler.preemption.preemptors import Preemptors
from lahar_scheduler.preemption.reclaiming import Insisting, Reclaiming
from lahar_scheduler.preemption.search import VictimSearch
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.shares.limits import Limit, outgrown
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.transaction import Transaction

_MOST_GANGS_RETRIED = 6
_MOST_SIZES_TRIED = 4
_TOLERANCE = 1e-9


def place_by_evicting(
    handle: Handle, transaction: Transaction, gang: Gang, members: list[Member], limits: list[Limit], *, elastic: bool
) -> list[Evicted] | None:
    """Try each action in turn. Return the victims, or None with the transaction unchanged."""
    cluster = handle.cluster
    if not may_evict(cluster, gang, members) or any(member.awaited for member in members):
        return None  # Pods that are still to be created may never come.
    if _shares_may_mislead(handle) and not gang.partial:
        cluster.changes.requeue_all()
        return None
    # A share that has shrunk below what the queue holds is no reason to evict more than the gang replaces.
    limits = [each._replace(amount=each.amount - each.left) if each.soft and each.left < 0 else each for each in limits]
    for eviction, entitlement in entitlements(handle, gang, members, requests_of(members), elastic=elastic):
        search, mark = _Search(handle, transaction, gang, members, limits, eviction, entitlement), transaction.mark()
        victims = search.run() if eviction.across_queues else []
        if victims == []:  # Only taking something back from another queue is a claim to the capacity that plans keep.
            transaction.undo(mark)
            with transaction.hiding_from_preemptor(cluster.withheld.restraining(gang), gang):
                victims = search.run()
        if victims is not None:
            for loser in {each.gang for each in victims}:
                entitlement.note_victim(loser)
            evicted = (each.member for each in cluster.with_checkpoints(victims))
            return [Evicted(member, eviction.action, entitlement.reason(member)) for member in evicted]
    return None


def entitlements(
    handle: Handle, gang: Gang, members: list[Member], needed: Amounts, *, elastic: bool
) -> Iterator[tuple[Eviction, Entitlement]]:
    """Yield the gang's claims, in the order in which they are tried."""
    for eviction in handle.policy.evictions:
        if eviction.across_queues:
            yield eviction, Reclaiming(handle, gang, needed, for_elastic=elastic)
            yield eviction, Insisting(handle, gang, needed, for_elastic=elastic)
        else:
            yield eviction, Preempting(handle, gang, members, for_elastic=elastic)


def may_evict(cluster: Cluster, gang: Gang, members: list[Member]) -> bool:
    priority_class = cluster.priority_classes.get(gang.spec.priority_class_name)
    if (priority_class and priority_class.preemption_policy == "Never") or gang.waiting.backoff.is_distrusted(
        cluster.now
    ):
        return False
    return not any(member.pod.spec.preemption_policy == "Never" for member in members)


def _shares_may_mislead(handle: Handle) -> bool:
    """Shares that follow what gangs ask for are sound only once the new gangs have been tried."""
    shares = handle.hooks.shares
    follows_demand = shares is not None and shares.follows_demand
    return handle.cluster.queues.has_newcomers and follows_demand and handle.policy.evicts_across_queues


def _has_elastic(gang: Gang) -> bool:
    return bool(gang.entry and gang.entry.has_elastic)


@dataclass(frozen=True)
class _Search:
    handle: Handle
    transaction: Transaction
    gang: Gang
    members: list[Member]
    limits: list[Limit]
    eviction: Eviction
    entitlement: Entitlement
    breakable: Callable[[Gang], bool] = lambda _: True

    @cached_property
    def _needed(self) -> Amounts:
        return requests_of(self.members)

    def run(self) -> list[Victim] | None:
        """Break the fewest gangs, unless smaller ones do: as many of them, or more that are under half the size."""
        transaction, mark = self.transaction, self.transaction.mark()
        best, victims = self, self._breaking_fewest()
        for _ in range(_MOST_SIZES_TRIED):
            if not (victims and (smaller := self._smaller_than(victims))):
                break
            count, size = len(broken_by(victims)), self._size(victims)
            transaction.undo(mark)
            other = smaller._breaking_fewest()
            if not other or self._size(other) >= (size if len(broken_by(other)) <= count else size / 2) - _TOLERANCE:
                transaction.undo(mark)
                return best._breaking_fewest()
            best, victims = smaller, other
        return victims

    def _smaller_than(self, victims: list[Victim]) -> "_Search | None":
        """Return a search that spares the largest of the broken gangs and its like, if that could be of use."""
        entitlement, total, broken = self.entitlement, self.handle.nodes.total, broken_by(victims)
        if not broken:
            return None
        largest = max(size_of(gang.usage.bound, total) for gang in broken) - _TOLERANCE
        highest = max(map(entitlement.standing, broken))

        def breakable(gang: Gang) -> bool:
            return size_of(gang.usage.bound, total) < largest and entitlement.standing(gang) <= highest

        # Many gangs are of one size, so this is quicker than a look at each.
        if all(size_of(dict(held), total) >= largest for held in entitlement.victim_sizes()):
            return None
        others = (gang for gang in entitlement.victim_gangs(with_elastic=False) if gang not in broken)
        return replace(self, breakable=breakable) if any(map(breakable, others)) else None

    def _size(self, victims: list[Victim]) -> float:
        members = (victim.member for victim in self.handle.cluster.with_checkpoints(victims))
        return size_of(requests_of(members), self.handle.nodes.total)

    def _breaking_fewest(self) -> list[Victim] | None:
        transaction, mark = self.transaction, self.transaction.mark()
        gangs = self.entitlement.victim_gangs(with_elastic=False)
        if not self._could_free_enough(each for each in gangs if self.breakable(each) or _has_elastic(each)):
            return None
        lacking = self._lacking()
        if (victims := self._search(None)) is None:
            return None
        taken, lowest = victims.since(mark), victims.cost(mark)
        if not lowest.gangs_broken or len(taken) == len(self.members) == 1:
            return taken
        if lowest.gangs_broken == 1 and not any(self.entitlement.victim_gangs(with_elastic=True)):
            return taken  # With no elastic pods anywhere, one gang is the least that can be broken.
        if lowest.gangs_broken > _MOST_GANGS_RETRIED and self._has_no_alternative(taken, lacking):
            return taken
        transaction.undo(mark)
        best = None
        for written_off in self._alternatives(taken):
            if (other := self._search(written_off)) and (cost := other.cost(mark)) < lowest:
                best, lowest = written_off, cost
            transaction.undo(mark)
        victims = self._search(best)
        return victims.since(mark) if victims else None

    def _has_no_alternative(self, taken: list[Victim], lacking: Amounts) -> bool:
        """Whether a few gangs plainly hold too little, so that a search for thousands of victims is not undone in vain.

        The gangs' entries still show what they held before the search.
        """
        if any(victim.damage in (Damage.ELASTIC, Damage.SUBGROUP) for victim in taken):
            return False
        cluster, gangs = self.handle.cluster, self.entitlement.victim_gangs(with_elastic=False)
        entries = [gang.entry for gang in cluster.with_checkpoints(gangs) if gang.entry]

        def most(name: str) -> int:
            cluster.checkpoint()
            largest = heapq.nlargest(_MOST_GANGS_RETRIED, (each.held.get(name, 0) for each in entries))
            return sum(largest) + sum(each.held.get(name, 0) for each in entries if each.has_elastic)

        return any(gap > most(name) for name, gap in lacking.items())

    def _alternatives(self, taken: list[Victim]) -> Iterator[frozenset[Gang]]:
        """Yield the sets of gangs whose breaking might do less damage than these victims do."""
        broken = frozenset(broken_by(taken))
        choices = []
        if any(victim.damage in (Damage.ELASTIC, Damage.SUBGROUP) for victim in taken):
            choices.append(broken)  # Elastic pods were taken before it was known that a gang must break.
        if len(broken) <= _MOST_GANGS_RETRIED:
            choices += [broken - {gang} for gang in broken_by(taken)]
        if len(broken) > 1:
            gangs = self.handle.cluster.with_checkpoints(self.entitlement.victim_gangs(with_elastic=False))
            whole = (gang for gang in gangs if gang.ready and gang.members.placed)
            largest = heapq.nlargest(_MOST_GANGS_RETRIED, whole, key=self._part_offered)
            choices += [frozenset({gang}) for gang in largest]
            choices += [frozenset(largest[:count]) for count in range(2, min(len(broken), len(largest) + 1))]
        with_elastic = dict.fromkeys(self.entitlement.victim_gangs(with_elastic=True))
        return (each for each in dict.fromkeys(choices) if self._could_free_enough(with_elastic.keys() | each))

    def _part_offered(self, gang: Gang) -> float:
        return coverage(gang.usage.allocated, {name: n for name, n in self._needed.items() if name != PODS})

    def _could_free_enough(self, gangs: Iterable[Gang]) -> bool:
        """A quick test by sums, so that a gang which outranks nobody does not cost a look at every node."""
        lacking: Amounts | None = None
        for gang in gangs:
            if lacking is None:
                lacking = self._lacking()
            lacking = {name: gap - gang.usage.allocated.get(name, 0) for name, gap in lacking.items()}
            if max(lacking.values()) <= 0:
                return True
        return False

    def _lacking(self) -> Amounts:
        return {name: amount - self.handle.nodes.free(name) for name, amount in self._needed.items()}

    def _search(self, written_off: frozenset[Gang] | None) -> Victims | None:
        """Place the members and return the victims, or leave the transaction as it was."""
        transaction, mark, gang = self.transaction, self.transaction.mark(), self.gang
        victims = Victims(self.handle, transaction, self.eviction, self.entitlement, written_off, self.breakable)
        limits = [limit for limit in self.limits if limit.resource in self._needed]
        if all(free_queue(victims, limit, self._needed[limit.resource]) for limit in limits) and not Placer(
            self.handle, transaction, gang, View.FUTURE, VictimSearch(victims)
        ).place(self.members):
            preemptors = Preemptors(self.handle, transaction, gang, self.members, limits, len(victims.since(mark)))
            victims.reprieve(mark, preemptors.can_reprieve, preemptors.needs)
            victims.reassess(mark, written_off or ())
            # The gang may have given up pods of its own.
            if (
                gang.ready
                and not outgrown(gang, self.limits, self.members, self._needed)
                and (not self.eviction.takes_whole_gangs or self._take_whole(victims, mark))
            ):
                return victims
        transaction.undo(mark)
        return None

    def _take_whole(self, victims: Victims, mark: int) -> bool:
        """Under a topology limit nothing is evicted outside the domain that the gang gets."""
        cluster = self.handle.cluster
        common = cluster.topology.network.holding_all(occupied_rows(self.gang.members)) if self.gang.topology else []
        rows = cluster.nodes.mask_of(common[0].rows if common else cluster.nodes.rows)
        return all(victims.take_rest_of(gang, rows) for gang in broken_by(victims.since(mark)))
