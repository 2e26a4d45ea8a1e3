"""Room that is kept for the first gang in line, which others may use only if they will be done in time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.planning.earliest import RoomByRow, Start, with_room
from lahar_scheduler.planning.endings import ending_of
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


class Reservation:
    """A plan as of one round. A gang that its queue has no room for keeps room only in that queue, not on nodes."""

    def __init__(self, cluster: Cluster, gang: Gang, start: Start) -> None:
        self._cluster = cluster
        self.gang = gang
        self.start = start
        self._freed_under: dict[QueueNode, Amounts] = {}

    def restrains(self, gang: Gang) -> bool:
        ending = ending_of(self._cluster, gang)
        in_time = not ending.guessed and ending.time <= self.start.time
        return not (gang is self.gang or in_time or goes_before(gang, self.gang))

    def yields_to_eviction_by(self, gang: Gang) -> bool:
        """Another queue may reclaim its due. Having somebody to preempt is no claim to the kept room."""
        return self._cluster.policy.evicts_across_queues and gang.queue is not self.gang.queue

    @cached_property
    def kept(self) -> RoomByRow:
        """What the plan needs of the room that is free now: the rest of it is held by gangs that will have ended."""
        cluster, kept = self._cluster, {}
        for row, planned in self.start.rows.items() if self.start.admissible else ():
            lacking = dict(planned)
            for member in cluster.on_row[row]:
                if member.state.stays and member.gang and self._ends_in_time(member.gang):
                    add_to(lacking, member.shape.requests, -1)
            if part := {resource: amount for resource, amount in lacking.items() if amount > 0}:
                kept[row] = part
        return kept

    @cached_property
    def kept_total(self) -> Amounts:
        return sum_of(self.kept.values()) if self.sound else {}

    @cached_property
    def sound(self) -> bool:
        """False once a gang of higher priority, or another scheduler, has taken some of the room."""
        column = self._cluster.nodes.column
        return all(column(name).future[row] >= n for row, kept in self.kept.items() for name, n in kept.items())

    @contextmanager
    def in_force(self, limits: list[Limit]) -> Iterator[list[Limit]]:
        """Hide the kept room from placement, and yield the limits less what is kept in the queues."""
        with with_room(self._cluster, self.kept, -1):
            yield [limit._replace(amount=limit.amount - self._kept_under(limit)) for limit in limits]

    def explain(self, gang: Gang) -> Wait:
        own = "it gives no estimate of its run time" if gang.estimate is None else "it would not be done by then"
        message = f"the room that is free is kept for a job that has waited longer, until that can start, and {own}"
        return Wait(Cause.RESERVED, message, "Give a runningEstimate that ends before that job's start, or wait.")

    def _ends_in_time(self, gang: Gang) -> bool:
        return gang.queue is not None and ending_of(self._cluster, gang).time <= self.start.time

    def _kept_under(self, limit: Limit) -> int:
        level = limit.queue
        if self.gang.queue is None or level not in self.gang.queue.path:
            return 0
        if level not in self._freed_under:
            below = (queue for queue in self._cluster.queues.values() if level in queue.path)
            ending = (gang for queue in below for _, gang in queue.holders.entries if self._ends_in_time(gang))
            self._freed_under[level] = sum_of(gang.usage.allocated for gang in ending)
        return max(0, self.start.needed.get(limit.resource, 0) - self._freed_under[level].get(limit.resource, 0))


def goes_before(gang: Gang, other: Gang) -> bool:
    """Whether a gang has the stronger claim, however long the other has waited."""

    def claim(each: Gang) -> tuple[int, int, bool]:
        return each.queue.queue.spec.priority if each.queue else 0, each.priority, each.partial

    return gang.goes_first or claim(gang) > claim(other)
