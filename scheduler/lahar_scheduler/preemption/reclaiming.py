"""What a gang may take from other queues: what they hold beyond their shares, but never their guarantees."""

import math

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.preemption.entitlements import Entitlement
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import QueueNode


class Reclaiming(Entitlement):
    def __init__(self, handle: Handle, gang: Gang, members: list[Member], *, for_elastic: bool) -> None:
        super().__init__(handle.cluster.gangs)
        assert gang.queue
        hooks = handle.hooks
        self._queue = gang.queue
        self._hierarchical = bool(hooks.shares and hooks.shares.hierarchical)
        self._best_effort = all(member.signature.best_effort for member in members)
        self._rule = hooks.reclaim(gang, members, for_elastic) if hooks.reclaim else None
        borrowers = sorted(filter(self._borrows, handle.cluster.queues if self._rule else ()), key=self._victim_order)
        self.queues = {queue: position for position, queue in enumerate(borrowers)}
        self.breaks_gangs = not for_elastic

    def allows(self, victim: Member) -> bool:
        theirs = victim.gang
        assert theirs
        assert self._rule
        if not (self.breaks_gangs or (theirs.ready and theirs.members.is_elastic(victim))):
            return False
        return self._keeps_guarantees(theirs, victim.signature.requests) and self._rule.allows(victim, theirs)

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        lost = requests_of(members)
        return (not self._best_effort or lost.keys() <= {PODS}) and self._keeps_guarantees(gang, lost)

    def reason(self, victim: Member) -> str:
        assert victim.gang
        return f"queue {victim.gang.queue_name} holds more than it deserves, and queue {self._queue.name} less"

    def _borrows(self, other: QueueNode) -> bool:
        return (
            other is not self._queue
            and bool(other.holders)
            and all(level.queue.spec.reclaimable is not False for level in other.apart_from(self._queue))
            and any(held > other.deserved.get(name, 0) for name, held in other.usage.allocated.items())
        )

    def _keeps_guarantees(self, theirs: Gang, lost: Amounts) -> bool:
        assert theirs.queue
        return all(
            level.usage.allocated.get(name, 0) - lost[name] >= amount
            for level in theirs.queue.apart_from(self._queue)
            for name, amount in level.guarantee.items()
            if name in lost
        )

    def _victim_order(self, other: QueueNode) -> tuple[int, int, float, str]:
        kinship = len(other.path) - len(other.apart_from(self._queue)) if self._hierarchical else 0
        return -kinship, other.queue.spec.priority, -share(other) if other.deserved else -math.inf, other.name
