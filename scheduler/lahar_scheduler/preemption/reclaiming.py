"""What a gang may take from other queues: what they hold beyond their shares or, for its guarantee, beyond theirs."""

import math

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.preemption.entitlements import Entitlement
from lahar_scheduler.shares.guarantees import covering, judged_by
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import QueueNode


class Reclaiming(Entitlement):
    """The ordinary claim: on what a queue deserves. It heeds every protection, and leaves every guarantee whole."""

    def __init__(self, handle: Handle, gang: Gang, needed: Amounts, *, for_elastic: bool) -> None:
        super().__init__(handle.cluster.gangs)
        assert gang.queue
        hooks = handle.hooks
        self._queue, self._yielded_to = gang.queue, gang.waiting.yielded_to
        self._hierarchical = bool(hooks.shares and hooks.shares.hierarchical)
        self._best_effort = needed.keys() <= {PODS}
        self._rule = hooks.reclaim(gang, needed, for_elastic) if hooks.reclaim else None
        others = (each for each in handle.cluster.queues if each.holders and each is not self._queue)
        borrowers = sorted(filter(self._may_lose, others if self._has_a_claim() else ()), key=self._victim_order)
        self.queues = {queue: position for position, queue in enumerate(borrowers)}

    def allows(self, victim: Member) -> bool:
        theirs = victim.gang
        assert theirs
        return not self._is_sheltered(victim, theirs) and self._is_over(victim, theirs)

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        lost = requests_of(members)
        return (not self._best_effort or lost.keys() <= {PODS}) and self._keeps_guarantees(gang, lost)

    def reason(self, victim: Member) -> str:
        assert victim.gang
        return f"queue {victim.gang.queue_name} holds more than it deserves, and queue {self._queue.name} less"

    def standing(self, gang: Gang) -> tuple[int, ...]:
        assert gang.queue
        return *self._victim_order(gang.queue)[:2], gang.priority

    def _has_a_claim(self) -> bool:
        return self._rule is not None

    def _may_lose(self, other: QueueNode) -> bool:
        return self._is_reclaimable(other) and self._may_be_over(other)

    def _may_be_over(self, other: QueueNode) -> bool:
        borrows = any(held > other.deserved.get(name, 0) for name, held in other.usage.allocated.items())
        return borrows and self._rule is not None and self._rule.may_take_from(other)

    def _is_reclaimable(self, other: QueueNode) -> bool:
        levels = other.apart_from(self._queue)
        return self.waives_protections or all(level.queue.spec.reclaimable is not False for level in levels)

    def _is_sheltered(self, victim: Member, theirs: Gang) -> bool:
        return not self._keeps_guarantees(theirs, victim.signature.requests)

    def _is_over(self, victim: Member, theirs: Gang) -> bool:
        return (
            self._rule is not None and theirs.queue_name not in self._yielded_to and self._rule.allows(victim, theirs)
        )

    def _keeps_guarantees(self, theirs: Gang, lost: Amounts) -> bool:
        assert theirs.queue
        return all(
            level.usage.allocated.get(name, 0) - lost[name] >= level.guarantee.get(name, 0)
            for level in theirs.queue.apart_from(self._queue)
            for name in judged_by(level.guarantee, lost)
        )

    def _victim_order(self, other: QueueNode) -> tuple[int, int, float, str]:
        kinship = len(other.path) - len(other.apart_from(self._queue)) if self._hierarchical else 0
        return -kinship, other.queue.spec.priority, -share(other) if other.deserved else -math.inf, other.name


class Insisting(Reclaiming):
    """The stronger claim, for when the ordinary one finds too few victims.

    A gang within its guarantee may take from any queue that is beyond its own, whatever that deserves. And where
    queues may protect only what they deserve, their protections give way. Either may take a pod or a gang that
    is partly guaranteed and partly borrowed.
    """

    def __init__(self, handle: Handle, gang: Gang, needed: Amounts, *, for_elastic: bool) -> None:
        assert gang.queue
        hooks = handle.hooks
        self._guaranteed = covering(gang.queue, needed) if hooks.shares and hooks.reclaim else []
        self._needed = needed.keys() - {PODS}
        self._within_their_shares: set[Gang] = set()
        self.waives_protections = bool(hooks.shares and hooks.shares.protects_only_deserved)
        super().__init__(handle, gang, needed, for_elastic=for_elastic)

    def reason(self, victim: Member) -> str:
        assert victim.gang
        assert victim.gang.queue
        if owner := self._owner_against(victim.gang.queue):
            return f"queue {victim.gang.queue_name} holds what is guaranteed to queue {owner.name}"
        return super().reason(victim)

    def note_victim(self, gang: Gang) -> None:
        """A victim within its share would have a claim on what this queue borrows next, and so on in a circle."""
        if gang in self._within_their_shares:
            gang.waiting.yield_to(self._queue.name)

    def _has_a_claim(self) -> bool:
        return bool(self._guaranteed) or (self.waives_protections and super()._has_a_claim())

    def _may_lose(self, other: QueueNode) -> bool:
        return self._is_reclaimable(other) and (self._may_be_over(other) or self._owner_against(other) is not None)

    def _is_over(self, victim: Member, theirs: Gang) -> bool:
        assert theirs.queue
        is_over = super()._is_over(victim, theirs)
        if self._owner_against(theirs.queue) and not self._needed.isdisjoint(victim.signature.requests):
            if not is_over:
                self._within_their_shares.add(theirs)
            return True
        return self.waives_protections and is_over

    def _is_sheltered(self, victim: Member, theirs: Gang) -> bool:
        """A queue that is within its guarantee is safe, as it could take the nodes back. So is its gang's launcher."""
        assert theirs.queue
        assert theirs.entry
        alone = theirs.ready and theirs.members.is_elastic(victim)
        nothing_more = dict.fromkeys(victim.signature.requests if alone else theirs.entry.request, 0)
        return any(level not in self._queue.path for level in covering(theirs.queue, nothing_more))

    def _keeps_guarantees(self, theirs: Gang, lost: Amounts) -> bool:
        return True

    def _owner_against(self, other: QueueNode) -> QueueNode | None:
        """An ancestor's guarantee is good only against queues outside it."""
        return next((level for level in self._guaranteed if level not in other.path), None)
