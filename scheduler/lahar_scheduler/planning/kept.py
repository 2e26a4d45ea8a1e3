"""Capacity that is kept for a gang in line, which others may use only if they will be done in time."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import Start
from lahar_scheduler.planning.endings import ending_of
from lahar_scheduler.planning.line import goes_before
from lahar_scheduler.shares.guarantees import covering_next_pods
from lahar_scheduler.shares.promises import awaits_its_promise
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.queues import Pool
from lahar_scheduler.state.withheld import Closure


class Plan:
    """A plan as of one cycle. A gang that is held up by its queue's limit keeps only a part of that limit, no nodes."""

    firm = False

    def __init__(self, handle: Handle, gang: Gang, start: Start, earlier: Sequence["Plan"]) -> None:
        self._handle = handle
        self.gang = gang
        self.start = start
        self._earlier = list(earlier)
        self.ahead = [each.gang for each in earlier]  # It gives way to these, and to all that go before one of them.
        self._freed_in: dict[Pool, Amounts] = {}

    @property
    def rows(self) -> CapacityByRow:
        return self.start.rows if self.start.admissible else {}

    def restrains(self, gang: Gang) -> bool:
        """While it is overdue nobody is in time, or gangs that each overrun a little could put it off for ever."""
        if awaits_its_promise(gang) or self._yields_to_guarantee_of(gang):
            return False
        ending = ending_of(self._handle, gang, self.gang)
        in_time = not (ending.guessed or self.start.overdue) and ending.time <= self.start.time
        waiting = (self.gang, *self.ahead)
        return not (in_time or any(gang is each or goes_before(self._handle, gang, each) for each in waiting))

    def _yields_to_guarantee_of(self, gang: Gang) -> bool:
        """A guarantee is no claim against the queue's own jobs, or its small ones would starve its wide ones."""
        owners = covering_next_pods(gang) if self._handle.guarantees else []
        return any(each not in self.gang.pools for each in owners) and not covering_next_pods(self.gang)

    def closed_to(self, gang: Gang) -> None:
        """A plan binds only the plans after it, which the planner sees to."""

    def closure_for(self, later: Gang) -> Closure:
        since = -math.inf if later.estimate is None else self.start.time
        return Closure(since, self.start.time + (self.gang.estimate or math.inf), self.rows)

    def allows_eviction_by(self, gang: Gang) -> bool:
        """Another queue may reclaim its due. Having somebody to preempt is no claim to what is kept."""
        return self._handle.policy.evicts_across_queues and gang.queue is not self.gang.queue

    @cached_property
    def kept(self) -> CapacityByRow:
        """What the plan needs of the capacity that is free now. The rest is held by gangs that will have ended."""
        return self._beyond(self._ends_in_time)

    def kept_from_preemptor(self, gang: Gang) -> CapacityByRow:
        """The plan also needs what the gang's victims hold, or a long job would take the place of a short one."""

        def may_be_victim(other: Gang) -> bool:
            return other.queue is gang.queue and other.priority <= gang.priority

        return self._beyond(lambda other: self._ends_in_time(other) and not may_be_victim(other))

    @cached_property
    def kept_total(self) -> Amounts:
        """A row that an earlier plan keeps too is counted there."""
        own = (amounts for row, amounts in self.kept.items() if not any(row in each.kept for each in self._earlier))
        return sum_of(own) if self.sound else {}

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
        own = "it has no estimate of its run time" if gang.estimate is None else "it would not be done by then"
        message = f"the room that is free is kept for a job that is ahead in line, until that can start, and {own}"
        return Wait(Cause.RESERVED, message, "Give a runningEstimate that ends before that job's start, or wait.")

    def _beyond(self, is_counted_on: Callable[[Gang], bool]) -> CapacityByRow:
        """Return the planned capacity that those gangs do not hold. A row that is closed until then is not kept."""
        cluster, is_counted_on, kept = self._handle.cluster, cache(is_counted_on), {}
        closed = [each.capacity for each in cluster.withheld.closures(self.gang) if each.end <= self.start.time]
        for row, planned in self.rows.items():
            if closed and any(row in each for each in closed):
                continue
            lacking = dict(planned)
            for member in cluster.pods.on_row[row]:
                if member.state.stays and member.gang and is_counted_on(member.gang):
                    add_to(lacking, member.signature.requests, -1)
            if part := {resource: amount for resource, amount in lacking.items() if amount > 0}:
                kept[row] = part
        return kept

    def _ends_in_time(self, gang: Gang) -> bool:
        return gang.queue is not None and ending_of(self._handle, gang, self.gang).time <= self.start.time
