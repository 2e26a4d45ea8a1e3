"""The victims of one search: who may be taken, who has been, and who can be given their nodes back."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from lahar_api.quantities import Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.policy import Eviction
from lahar_scheduler.preemption.cost import Cost, Damage, Victim, broken_by, cost_of, damage_of, rank, was_whole
from lahar_scheduler.preemption.entitlements import Entitlement
from lahar_scheduler.preemption.protections import are_protected
from lahar_scheduler.state.effort import STEPS_PER_SPARED_POD
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.nodes import Mask
from lahar_scheduler.state.pod_states import STUCK
from lahar_scheduler.state.transaction import Transaction


@dataclass
class Victims:
    handle: Handle
    transaction: Transaction
    eviction: Eviction
    entitlement: Entitlement
    written_off: frozenset[Gang] | None  # If given, only these gangs may be broken, and their pods go first.
    breakable: Callable[[Gang], bool] = lambda _: True

    _damage: dict[Member, Damage] = field(default_factory=dict)  # As found when it was last taken.

    def since(self, mark: int = 0) -> list[Victim]:
        moves = self.handle.cluster.with_checkpoints(self.transaction.victims(mark))
        return [Victim(move, gang, self._damage[move.member]) for move in moves if (gang := move.member.gang)]

    def cost(self, mark: int, still_needed: Amounts | None = None, served: int = 1) -> Cost:
        total = self.handle.nodes.total
        return cost_of(self.since(mark), self.entitlement.queues, total, still_needed or {}, served)

    def damage(self, member: Member, gang: Gang) -> Damage:
        """Return what taking the member now would do."""
        return Damage.NONE if self.written_off and gang in self.written_off else damage_of(member, gang)

    def breaks_at_any_loss(self, gang: Gang) -> bool:
        members = gang.members
        tight = members.counted == members.minimum.pods and members.placed > 0 and gang.ready
        return tight and gang not in (self.written_off or ())

    def within_reach(self, member: Member) -> bool:
        """A quick test that most pods of a cluster fail."""
        gang, entitlement = member.gang, self.entitlement
        return (
            gang is not None
            and gang.queue in entitlement.queues
            and (gang.priority <= entitlement.highest_priority or gang is entitlement.own)
            and _can_leave(member)
        )

    def may_take(self, member: Member) -> bool:
        gang = member.gang
        if not (gang and self.within_reach(member)):
            return False
        # Once such an action has broken a gang, the rest of it goes whatever its queue still holds.
        doomed = self.eviction.takes_whole_gangs and was_whole(gang) and not gang.ready
        allowed = (doomed or self.entitlement.allows(member)) and not self._protects([member])
        if allowed and (damage_of(member, gang) is not Damage.GANG or self.may_break(gang)):
            return True
        # For a pod that is taken, its move does both.
        self.handle.cluster.pods.steps += STEPS_PER_SPARED_POD
        self.handle.cluster.checkpoint()
        return False

    def may_break(self, gang: Gang) -> bool:
        if not (self.eviction.breaks_gangs and self.breakable(gang)):
            return False
        if self.written_off is not None and gang not in self.written_off:
            return False
        return not self.eviction.takes_whole_gangs or self._may_take_all(gang, filter(_can_leave, gang.members))

    def take(self, member: Member) -> bool:
        if not self.may_take(member):
            return False
        assert member.gang
        self._damage[member] = self.damage(member, member.gang)
        self.transaction.evict(member)
        return True

    def take_rest_of(self, gang: Gang, rows: Mask) -> bool:
        """Take all of a broken gang's other pods on these rows, or none."""
        rest = [member for member in gang.members if _can_leave(member) and rows[member.row]]
        if not self._may_take_all(gang, rest):
            return False
        for member in rest:
            self._damage[member] = Damage.NONE
            self.transaction.evict(member)
        return True

    def reprieve(self, mark: int, still_works: Callable[[Victim], bool], needed: Callable[[Victim], bool]) -> None:
        """Give victims their nodes back where that changes nothing: unbroken gangs first, then the most costly.

        `needed` is a quick test by sums, which saves the trial.
        """
        victims, cluster = self.since(mark), self.handle.cluster
        broken = broken_by(victims)
        doomed = {*broken, *(self.written_off or ())}

        def worth(victim: Victim) -> tuple[object, ...]:
            cluster.checkpoint()
            return victim.gang not in doomed, rank(victim.member, victim.gang, self.entitlement.queues)

        if all(map(needed, cluster.with_checkpoints(victims))):
            self._reassess(victims, broken)
            return
        for victim in cluster.with_checkpoints(sorted(victims, key=worth)[::-1]):  # Among equals, the last taken.
            if needed(victim):
                continue
            before = self.transaction.mark()
            self.transaction.move(*victim.move)
            if not still_works(victim):
                self.transaction.undo(before)
        self.reassess(mark, broken)

    def reassess(self, mark: int, gangs: Collection[Gang]) -> None:
        """Charge each of these gangs for what has become of it: one break, or its elastic pods."""
        if gangs:
            self._reassess(self.since(mark), gangs)

    def _reassess(self, victims: list[Victim], gangs: Iterable[Gang]) -> None:
        losses: dict[Gang, list[Member]] = {gang: [] for gang in gangs}
        for victim in victims:
            if victim.gang in losses:
                losses[victim.gang].append(victim.member)
        for gang, members in self.handle.cluster.with_checkpoints(losses.items()):
            is_broken = was_whole(gang) and not gang.ready
            self._damage |= dict.fromkeys(members, Damage.NONE if is_broken else Damage.ELASTIC)
            if is_broken and members:
                self._damage[members[0]] = Damage.GANG

    def _may_take_all(self, gang: Gang, members: Iterable[Member]) -> bool:
        members = list(members)
        return self.entitlement.allows_rest(gang, members) and not self._protects(members)

    def _protects(self, members: list[Member]) -> bool:
        waived = self.entitlement.waives_protections
        return are_protected(self.handle, self.transaction, self.eviction, members, waived=waived)


def _can_leave(member: Member) -> bool:
    return member.state.stays and member.state is not STUCK
