"""`priority`: gangs and pods of higher priority go first, and may preempt those of lower priority."""

from collections.abc import Callable, Sequence

from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Evicts, Orders, PreemptionRule, SortKey
from lahar_scheduler.state.gangs import Gang, Member


class Priority(Plugin[None], Orders, Evicts):
    name = "priority"
    ranks_partial_gangs = True

    def gang_order(self, gang: Gang) -> SortKey:
        """A partly placed gang leads those of its priority."""
        return -gang.priority, not gang.partial

    def pod_order(self, gang: Gang) -> Callable[[Member], SortKey]:
        return lambda member: (-member.priority,)

    def preemption(self, gang: Gang, members: Sequence[Member]) -> PreemptionRule:
        return _LowerPriority(gang, members)

    def preempts_for_elastic_pods(self) -> bool:
        return True


class _LowerPriority:
    def __init__(self, gang: Gang, members: Sequence[Member]) -> None:
        self._priority = gang.priority
        self._pod_priority = min((member.priority for member in members), default=0)
        self.allows_up_to: float = gang.priority - 1
        self.tolerates_up_to: float = gang.priority

    def allows(self, victim: Member, theirs: Gang) -> bool:
        return theirs.priority < self._priority

    def outranks(self, mate: Member) -> bool:
        return mate.priority < self._pod_priority

    def reason(self, theirs: Gang) -> str:
        if theirs.priority >= self._priority:
            return ""
        return f"its priority, {self._priority}, is above this gang's, {theirs.priority}"
