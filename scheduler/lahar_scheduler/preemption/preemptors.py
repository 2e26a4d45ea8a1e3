"""Members that have been placed by evicting, and whether they need each of their victims gone."""

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.fit import View, depends_on_pods, passes_pod_checks
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.preemption.cost import Victim
from lahar_scheduler.preemption.on_a_node import may_conflict
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import PENDING
from lahar_scheduler.state.transaction import Transaction

_MOST_PLACEMENTS_RETRIED = 256  # Members times victims.


class Preemptors:
    def __init__(
        self,
        handle: Handle,
        transaction: Transaction,
        gang: Gang,
        members: list[Member],
        limits: list[Limit],
        victim_count: int,
    ) -> None:
        self._handle = handle
        self._transaction, self._gang, self._members, self._limits = transaction, gang, members, limits
        self._pod_dependent = [member for member in members if depends_on_pods(member)]
        affordable = min(len(members), victim_count) > 1 and len(members) * victim_count <= _MOST_PLACEMENTS_RETRIED
        self._may_move = affordable and not any(member.claims for member in members)
        self._resources = self._resources_by_row()

    def needs(self, victim: Victim) -> bool:
        """Whether the members on its node lack the victim's capacity, and cannot go elsewhere."""
        row, column, theirs = victim.move.row, self._handle.nodes.column, victim.member.signature.requests
        wanted = () if self._may_move else self._resources.get(row, ())
        return any(column(name).future[row] < theirs.get(name, 0) for name in wanted)

    def can_reprieve(self, victim: Victim) -> bool:
        """Whether all still fit now that the victim is back. They may have moved, which the caller can undo."""
        if any(limit.left < 0 for limit in self._limits if limit.resource in victim.member.signature.requests):
            return False
        return self._undisturbed(victim) or (self._may_move and self._place_again())

    def _undisturbed(self, victim: Victim) -> bool:
        row, column = victim.move.row, self._handle.nodes.column
        if any(column(name).future[row] < 0 for name in self._resources.get(row, ())):
            return False
        # A rule between pods can reach across a whole zone. A neighbour is the likeliest to object.
        dependent = (
            sorted(self._pod_dependent, key=lambda member: member.row != row) if may_conflict(victim.member) else ()
        )
        return all(map(self._still_passes, dependent))

    def _still_passes(self, member: Member) -> bool:
        transaction, mark, row = self._transaction, self._transaction.mark(), member.row
        transaction.move(member, PENDING)
        passes = passes_pod_checks(self._handle, member, row, View.FUTURE)
        transaction.undo(mark)
        return passes

    def _place_again(self) -> bool:
        for member in self._members:
            self._transaction.move(member, PENDING)
        if Placer(self._handle, self._transaction, self._gang, View.FUTURE).place(self._members):
            return False
        self._resources = self._resources_by_row()
        return True

    def _resources_by_row(self) -> dict[int, set[str]]:
        resources: dict[int, set[str]] = {}
        for member in self._members:
            resources.setdefault(member.row, set()).update(member.signature.requests)
        return resources
