"""Capacity that is kept for the first gang in line, which others may use only if they will be done in time."""

from functools import cached_property

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.reservations.earliest import Start
from lahar_scheduler.reservations.endings import ending_of
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.queues import Pool


class FirstInLine:
    """A plan as of one cycle. A gang that is held up by its queue's limit keeps only a part of that limit, no nodes."""

    firm = False

    def __init__(self, handle: Handle, gang: Gang, start: Start) -> None:
        self._handle = handle
        self.gang = gang
        self.start = start
        self._freed_in: dict[Pool, Amounts] = {}

    def restrains(self, gang: Gang) -> bool:
        ending = ending_of(self._handle, gang)
        in_time = not ending.guessed and ending.time <= self.start.time
        return not (gang is self.gang or in_time or goes_before(gang, self.gang))

    def closed_to(self, gang: Gang) -> None:
        return None

    def allows_eviction_by(self, gang: Gang) -> bool:
        """Another queue may reclaim its due. Having somebody to preempt is no claim to what is kept."""
        return self._handle.policy.evicts_across_queues and gang.queue is not self.gang.queue

    @cached_property
    def kept(self) -> CapacityByRow:
        """What the plan needs of the capacity that is free now. The rest is held by gangs that will have ended."""
        kept = {}
        for row, planned in self.start.rows.items() if self.start.admissible else ():
            lacking = dict(planned)
            for member in self._handle.cluster.pods.on_row[row]:
                if member.state.stays and member.gang and self._ends_in_time(member.gang):
                    add_to(lacking, member.signature.requests, -1)
            if part := {resource: amount for resource, amount in lacking.items() if amount > 0}:
                kept[row] = part
        return kept

    @cached_property
    def kept_total(self) -> Amounts:
        return sum_of(self.kept.values()) if self.sound else {}

    @cached_property
    def sound(self) -> bool:
        """False once a gang of higher priority, or another scheduler, has taken some of it."""
        column = self._handle.nodes.column
        return all(column(name).future[row] >= n for row, kept in self.kept.items() for name, n in kept.items())

    def kept_in(self, pool: Pool, resource: str) -> int:
        if pool not in self.gang.pools:
            return 0
        if pool not in self._freed_in:
            cluster = self._handle.cluster
            holders = (gang for queue in cluster.queues for gang in cluster.gangs.ranked(queue.holders))
            ending = (gang for gang in holders if pool in gang.pools and self._ends_in_time(gang))
            self._freed_in[pool] = sum_of(gang.usage.allocated for gang in ending)
        return max(0, self.start.needed.get(resource, 0) - self._freed_in[pool].get(resource, 0))

    def explain(self, gang: Gang) -> Wait:
        own = "it gives no estimate of its run time" if gang.estimate is None else "it would not be done by then"
        message = f"the room that is free is kept for a job that has waited longer, until that can start, and {own}"
        return Wait(Cause.RESERVED, message, "Give a runningEstimate that ends before that job's start, or wait.")

    def _ends_in_time(self, gang: Gang) -> bool:
        return gang.queue is not None and ending_of(self._handle, gang).time <= self.start.time


def goes_before(gang: Gang, other: Gang) -> bool:
    """Whether a gang has the stronger claim, however long the other has waited."""

    def claim(each: Gang) -> tuple[int, int, bool]:
        return each.queue.queue.spec.priority if each.queue else 0, each.priority, each.partial

    return gang.waiting.displaced or claim(gang) > claim(other)
