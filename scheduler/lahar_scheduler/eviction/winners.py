"""Members that have been placed by evicting, and whether they need each of their victims gone."""

from lahar_scheduler.eviction.harm import Victim
from lahar_scheduler.eviction.on_a_node import may_conflict
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.pod_rules import depends_on_pods
from lahar_scheduler.placement.room import View, is_welcome
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import PENDING, Member
from lahar_scheduler.state.transaction import Transaction

_MOST_PLACEMENTS_RETRIED = 256  # Members times victims.


class Winners:
    def __init__(
        self, transaction: Transaction, gang: Gang, members: list[Member], limits: list[Limit], victim_count: int
    ) -> None:
        self._transaction, self._gang, self._members, self._limits = transaction, gang, members, limits
        self._picky = [member for member in members if depends_on_pods(member)]
        affordable = min(len(members), victim_count) > 1 and len(members) * victim_count <= _MOST_PLACEMENTS_RETRIED
        self._may_move = affordable and not any(member.claims for member in members)
        self._resources = self._resources_by_row()

    def can_spare(self, victim: Victim) -> bool:
        """Whether all still have room now that the victim is back. They may have moved, which the caller can undo."""
        if any(limit.room < 0 for limit in self._limits if limit.resource in victim.member.shape.requests):
            return False
        return self._undisturbed(victim) or (self._may_move and self._place_again())

    def _undisturbed(self, victim: Victim) -> bool:
        row, column = victim.move.row, self._transaction.cluster.nodes.column
        if any(column(name).future[row] < 0 for name in self._resources.get(row, ())):
            return False
        # A rule between pods can reach across a whole zone. A neighbour is the likeliest to object.
        picky = sorted(self._picky, key=lambda member: member.row != row) if may_conflict(victim.member) else ()
        return all(map(self._still_welcome, picky))

    def _still_welcome(self, member: Member) -> bool:
        transaction, mark, row = self._transaction, self._transaction.mark(), member.row
        transaction.move(member, PENDING)
        welcome = is_welcome(transaction.cluster, member, row, View.FUTURE)
        transaction.undo(mark)
        return welcome

    def _place_again(self) -> bool:
        for member in self._members:
            self._transaction.move(member, PENDING)
        if Placer(self._transaction, self._gang, View.FUTURE).place(self._members):
            return False
        self._resources = self._resources_by_row()
        return True

    def _resources_by_row(self) -> dict[int, set[str]]:
        resources: dict[int, set[str]] = {}
        for member in self._members:
            resources.setdefault(member.row, set()).update(member.shape.requests)
        return resources
