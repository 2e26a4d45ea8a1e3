"""The one search for victims, which all four actions run under their own rules."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.eviction.entitlements import Entitlement, Reclaiming, victim_gangs
from lahar_scheduler.eviction.harm import Cost, Damage, Victim, cost_of, damage_of, rank
from lahar_scheduler.eviction.protections import is_protected
from lahar_scheduler.placement.pod_rules import depends_on_pods
from lahar_scheduler.placement.room import View, has_room, neighbourly
from lahar_scheduler.policy import Eviction
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import STUCK, Member
from lahar_scheduler.state.nodes import Rows
from lahar_scheduler.state.transaction import Transaction

# Up to this many nodes all are compared. Beyond it, those of the cheapest gangs are, until enough can be freed.
_ALL_NODES_COMPARED = 100
_WORKABLE_NODES_COMPARED = 12
_GANGS_COMPARED = 64
_UNKNOWN: Cost = (-1,)  # Below every real cost, so such a node is looked at before any is chosen.


class VictimSearch:
    def __init__(
        self,
        transaction: Transaction,
        eviction: Eviction,
        entitlement: Entitlement,
        *,
        spares_only: bool,
        written_off: set[Gang],
    ) -> None:
        self.domains_compared = eviction.domains_compared
        self._transaction = transaction
        self._cluster = transaction.cluster
        self._eviction = eviction
        self._entitlement = entitlement
        self._spares_only = spares_only
        self._written_off = written_off
        self._damage: dict[Member, Damage] = {}  # As found when it was last taken.

    def victims(self, mark: int = 0) -> list[Victim]:
        moves = self._transaction.victims(mark)
        return [Victim(move, gang, self._damage[move.member]) for move in moves if (gang := move.member.gang)]

    def cost(self, mark: int) -> Cost:
        return cost_of(self.victims(mark), self._entitlement.queues, {}, self._cluster.nodes.total)

    def free_queues(self, limits: Sequence[Limit], needed: Amounts) -> bool:
        """Evict until the queue and its ancestors have room for what is needed."""
        for limit in limits:
            while limit.resource in needed and (lacking := needed[limit.resource] - limit.room) > 0:
                if not self._take_one_under(limit, {limit.resource: int(np.ceil(lacking))}):
                    return False
        return True

    def hunt(self, rows: Rows) -> Callable[[Member, int], int | None]:
        scope = set(rows.tolist())
        unseen = self._candidate_rows(rows, scope)
        options: dict[int, Cost] = {}
        tie_break = self._cluster.nodes.tie_break

        def evaluate(row: int, member: Member, still_needed: Amounts) -> None:
            mark = self._transaction.mark()
            options.pop(row, None)
            if (cost := self._free_node(member, row, still_needed)) is not None:
                options[row] = (*cost, -tie_break[row])
            self._transaction.undo(mark)

        def free_a_row(member: Member, to_come: int) -> int | None:
            still_needed = {name: amount * to_come for name, amount in member.shape.requests.items()}
            while True:
                for row, may_stop in unseen if _UNKNOWN not in options.values() else ():
                    evaluate(row, member, still_needed)
                    if len(options) >= _WORKABLE_NODES_COMPARED and may_stop(min(options.values())):
                        break
                if not options:
                    return None
                row, mark = min(options, key=options.__getitem__), self._transaction.mark()
                expected, cost = options.pop(row), self._free_node(member, row, still_needed)
                if cost is not None and cost <= expected:
                    break
                self._transaction.undo(mark)  # Earlier victims have made this node dearer.
                if cost is not None:
                    options[row] = (*cost, -tie_break[row])
            # This node, and those of a gang that is now broken, may be the cheapest for the next pod.
            broken = (victim.gang for victim in self.victims(mark) if victim.damage is Damage.GANG)
            again = {row, *(mate.row for gang in broken for mate in gang.members if mate.state.stays)}
            options.update(dict.fromkeys(sorted(again & scope), _UNKNOWN))
            return row

        return free_a_row

    def take_rest_of(self, gang: Gang, scope: Callable[[int], bool]) -> None:
        for member in list(gang.members):
            if member.state.stays and member.state is not STUCK and scope(member.row) and not self._protected(member):
                self._damage[member] = Damage.NONE
                self._transaction.evict(member)

    def _candidate_rows(self, rows: Rows, scope: set[int]) -> Iterator[tuple[int, Callable[[Cost], bool]]]:
        """Yield rows to look at, each with a test of whether the best option so far is good enough to stop."""
        if len(rows) <= _ALL_NODES_COMPARED:
            yield from ((row, lambda _: False) for row in rows.tolist())
            return
        seen: set[int] = set()
        for with_spares in (True,) if self._spares_only else (True, False):
            may_stop = _breaks_no_gang if with_spares else bool
            for gang in victim_gangs(self._entitlement, with_spares=with_spares):
                for row in sorted({member.row for member in gang.members if member.state.stays} & scope - seen):
                    seen.add(row)
                    yield row, may_stop

    def _free_node(self, member: Member, row: int, still_needed: Amounts) -> Cost | None:
        """Evict the cheapest pods of a node until the member fits, then spare those that were not needed."""
        cluster, transaction = self._cluster, self._transaction
        mark, one_row, picky = transaction.mark(), np.array([row]), depends_on_pods(member)

        def welcome() -> bool:
            return not picky or bool(neighbourly(cluster, member, one_row, View.FUTURE, np.ones(1, np.bool_))[0])

        def fits() -> bool:
            return has_room(cluster, member.shape, row, View.FUTURE) and welcome()

        lacking = self._lacking(member, row)
        unwelcome = not welcome()
        # With idle scarce resources keeping room, the arrays alone do not show what lacks.
        anyone = not lacking and not unwelcome
        candidates = [
            other
            for other in cluster.on_row[row]
            if (other.shape.best_effort or not member.shape.best_effort)
            and (anyone or not lacking.keys().isdisjoint(other.shape.requests) or (unwelcome and _may_conflict(other)))
        ]
        for other in self._cheapest_first(candidates, lacking) if not fits() else ():
            helps = anyone or not self._lacking(member, row).keys().isdisjoint(other.shape.requests)
            if (helps or (unwelcome and _may_conflict(other))) and self._take(other) and fits():
                break
        if not fits():
            return None
        victims = self.victims(mark)
        if len(victims) > 1:
            self.reprieve(victims, lambda _: fits())
            victims = self.victims(mark)
        return cost_of(victims, self._entitlement.queues, still_needed, cluster.nodes.total)

    def reprieve(self, victims: list[Victim], still_works: Callable[[Victim], bool]) -> None:
        """Give victims their room back where that changes nothing: those of unbroken gangs first, the dearest first."""
        broken = {victim.gang for victim in victims if victim.damage is Damage.GANG}
        turns = self._entitlement.queues
        by_worth = sorted(
            victims,
            key=lambda each: (each.gang not in broken, rank(each.move.member, each.gang, turns)),
        )
        for victim in reversed(by_worth):
            mark = self._transaction.mark()
            self._transaction.move(*victim.move)
            if not still_works(victim):
                self._transaction.undo(mark)
        for gang in broken:
            remaining = [each.move.member for each in victims if each.gang is gang and not each.move.member.state.stays]
            for member in remaining:
                self._damage[member] = Damage.SPARE if gang.ready else Damage.NONE
            if remaining and not gang.ready:
                self._damage[remaining[0]] = Damage.GANG

    def _lacking(self, member: Member, row: int) -> Amounts:
        column = self._cluster.nodes.column
        requests = member.shape.requests.items()
        return {name: gap for name, amount in requests if (gap := amount - int(column(name).future[row])) > 0}

    def _take_one_under(self, limit: Limit, lacking: Amounts) -> bool:
        gangs = chain(*(victim_gangs(self._entitlement, with_spares=each) for each in (True, False)))
        candidates: list[Member] = []
        compared = 0
        for gang in chain(self._broken_gangs(), gangs):
            if gang.queue and limit.queue in gang.queue.path:
                useful = [each for each in gang.members if limit.resource in each.shape.requests]
                if any(self._may_take(each) for each in useful):
                    candidates += useful
                    compared += 1
                    if compared == _GANGS_COMPARED:
                        break
        return any(self._take(member) for member in self._cheapest_first(candidates, lacking))

    def _broken_gangs(self) -> list[Gang]:
        return [victim.gang for victim in self.victims() if victim.damage is Damage.GANG]

    def _cheapest_first(self, members: Iterable[Member], lacking: Amounts) -> Iterator[Member]:
        """Yield those that break nothing; then gang by gang, first the one that frees the most of what lacks."""
        turns, written_off = self._entitlement.queues, self._written_off
        highest, own = self._entitlement.highest_priority, self._entitlement.own
        by_gang: dict[Gang, list[Member]] = {}
        for member in dict.fromkeys(members):
            gang = member.gang
            if (
                gang
                and gang.queue in turns
                and (gang.priority <= highest or gang is own)
                and member.state.stays
                and member.state is not STUCK
            ):
                by_gang.setdefault(gang, []).append(member)

        def order(member: Member) -> tuple[object, ...]:
            gang = member.gang
            assert gang
            covered = _coverage(member.shape.requests, lacking)
            size = sum(member.shape.requests.values())
            return rank(member, gang, turns), -covered, size, -gang.created, -member.index, member.pod.key

        def harm(member: Member) -> Damage:
            assert member.gang
            return damage_of(member, member.gang, written_off)

        harmless = [member for members in by_gang.values() for member in members if harm(member) is not Damage.GANG]
        for member in sorted(harmless, key=lambda each: (harm(each), order(each))):
            if harm(member) is not Damage.GANG:
                yield member

        def gang_order(gang: Gang) -> tuple[object, ...]:
            here = by_gang[gang]
            covered = _coverage(
                sum_of(each.shape.requests for each in here) if len(here) > 1 else here[0].shape.requests, lacking
            )
            return -covered, rank(here[0], gang, turns)[:2], gang.counted, -gang.created, gang.key

        for gang in sorted(by_gang, key=gang_order) if self._eviction.breaks_gangs and not self._spares_only else ():
            yield from (member for member in sorted(by_gang[gang], key=order) if member.state.stays)

    def _may_take(self, member: Member) -> bool:
        gang = member.gang
        if (
            gang is None
            or not member.state.stays
            or member.state is STUCK
            or gang.queue not in self._entitlement.queues
        ):
            return False
        if self._spares_only and not (gang.ready and gang.is_spare(member)):
            return False
        if damage_of(member, gang, ()) is Damage.GANG and not self._may_break(gang):
            return False
        return self._entitlement.allows(member) and not self._protected(member)

    def _may_break(self, gang: Gang) -> bool:
        if not self._eviction.takes_whole_gangs:
            return self._eviction.breaks_gangs
        assert gang.queue
        entitlement = self._entitlement
        return (
            self._eviction.breaks_gangs
            and not any(self._protected(member) for member in gang.members if member.state.stays)
            and (
                not isinstance(entitlement, Reclaiming)
                or entitlement.keeps_guarantees(gang.queue, gang.usage.allocated)
            )
        )

    def _protected(self, member: Member) -> bool:
        def taken() -> Iterator[Member]:
            return (move.member for move in self._transaction.victims())

        return is_protected(self._cluster, member, self._eviction.protections, taken)

    def _take(self, member: Member) -> bool:
        if not self._may_take(member):
            return False
        assert member.gang
        self._damage[member] = damage_of(member, member.gang, self._written_off)
        self._transaction.evict(member)
        return True


def _breaks_no_gang(cost: Cost) -> bool:
    return not cost[0]


def _may_conflict(member: Member) -> bool:
    return bool(member.selections or member.shape.ports or member.shape.rules or member.claims)


def _coverage(offered: Amounts, lacking: Amounts) -> float:
    return min((min(1.0, offered.get(name, 0) / amount) for name, amount in lacking.items()), default=1.0)
