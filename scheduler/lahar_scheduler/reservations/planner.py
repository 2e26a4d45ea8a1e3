"""Which waiting gang is first in line, and keeping its plan up to date."""

import math
from itertools import islice

from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.queue.order import first_queue
from lahar_scheduler.reservations.earliest import earliest_start, within_queue_limits
from lahar_scheduler.reservations.first_in_line import FirstInLine, goes_before
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

# An old plan is still safe, only perhaps too late, so a busy cluster need not pay for a new one at every change.
_REPLAN_SECONDS = 1.0
_GANGS_CONSIDERED = 32  # In each queue.
_FAILED_PLANS = 4  # After so many, the search for a gang that has a plan pauses for _REPLAN_SECONDS.

_SOLVED_BY_TIME = {
    Cause.DEVICES,
    *(Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.QUEUE_LIMIT, Cause.FAIR_SHARE, Cause.RESERVED),
    *(Cause.AFFINITY, Cause.PORTS, Cause.SPREAD, Cause.TAINT, Cause.CORDON, Cause.NODE_GROUP, Cause.VOLUME),
    Cause.PLUGIN,
}


def waits_for_capacity(gang: Gang) -> bool:
    short = bool(gang.members.pending) and not (gang.ready or gang.lifecycle.left_out_of_shares or gang.assumed)
    reason = gang.waiting.reason
    return short and gang.queue is not None and (reason is None or reason.cause in _SOLVED_BY_TIME)


class Planner:
    """In each cycle the first gang in line is tried before those that it outranks. If it fails, it gets a plan."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._reservation: FirstInLine | None = None
        self._planned_at = -math.inf
        self._stale = False
        self._settled = True  # Nothing more is to be planned in this cycle.
        self._unplannable: set[Gang] = set()
        self._failed_plans = 0

    def begin_cycle(self) -> None:
        cluster = self._cluster
        self._settled = self._handle.hooks.patience is None and self._reservation is None
        self.note_placement()
        self._stale |= cluster.changes.capacity_freed or bool(self._reservation and not self._reservation.sound)
        if cluster.now >= self._planned_at + _REPLAN_SECONDS:
            if self._stale and self._failed_plans < _FAILED_PLANS:  # A search that paused goes on where it was.
                self._unplannable.clear()
            self._failed_plans = 0

    def note_placement(self) -> None:
        """Work out again what the plan keeps of the capacity that is free."""
        if old := self._reservation:
            self._reserve(FirstInLine(self._handle, old.gang, old.start))

    def next_to_try(self, before: Gang | None) -> Gang | None:
        """Return the first in line, if it should be tried before the given gang."""
        if self._settled:
            return None
        first = self._first_in_line()
        if first is None:
            self._settled, self._reservation = True, None
            self._cluster.withheld.release(self)
        return None if first and before and goes_before(before, first) else first

    def plan(self, gang: Gang) -> bool:
        """Follow up on an attempt of the first in line. Return whether something else is kept than before."""
        cluster, old = self._cluster, self._reservation
        if not waits_for_capacity(gang):
            self._reserve(None)
            return old is not None
        is_current = old is not None and old.gang is gang
        if is_current and (not self._stale or cluster.now < self._planned_at + _REPLAN_SECONDS):
            if self._stale:
                cluster.changes.requeue_all_at(self._planned_at + _REPLAN_SECONDS)
            self._settled = True
            return False
        start = earliest_start(self._handle, gang)
        self._planned_at, self._stale = cluster.now, False
        self._reserve(FirstInLine(self._handle, gang, start) if start else None)
        if start:
            self._settled = True
            if start.time > cluster.now:
                cluster.changes.requeue_all_at(start.time + _REPLAN_SECONDS)
        else:
            self._unplannable.add(gang)
            self._failed_plans += 1
        return bool(old) and not (is_current and old and start == old.start)

    def _reserve(self, reservation: FirstInLine | None) -> None:
        self._reservation = reservation
        self._cluster.withheld.swap(self, reservation)

    def _first_in_line(self) -> Gang | None:
        """The holder keeps its place while the queues' shares move, or its nodes would never come together."""
        handle, cluster, old = self._handle, self._cluster, self._reservation
        if handle.hooks.patience is None:
            return None
        paused = self._failed_plans >= _FAILED_PLANS
        if paused or (self._unplannable and self._stale):
            cluster.clock.set(Timer.CYCLE, max(cluster.now, self._planned_at + _REPLAN_SECONDS))
        heads = {queue: gang for queue in cluster.queues if (gang := self._first_of(queue))}
        holder = old.gang if old and waits_for_capacity(old.gang) else None
        rivals = {queue: gang for queue, gang in heads.items() if holder is None or goes_before(gang, holder)}
        if len(heads) > 1:
            # A gang that waits for its own queue keeps no nodes, so it must not displace one that needs them kept.
            if holder and within_queue_limits(handle, holder):
                own = holder.queue
                rivals = {q: gang for q, gang in rivals.items() if q is own or within_queue_limits(handle, gang)}
            else:
                rivals = {queue: gang for queue, gang in heads.items() if within_queue_limits(handle, gang)} or rivals
        return rivals[first_queue(handle, rivals)] if rivals and not paused else holder

    def _first_of(self, queue: QueueNode) -> Gang | None:
        cluster = self._cluster
        for gang in islice(cluster.gangs.ranked(queue.waiting), _GANGS_CONSIDERED):
            if gang not in self._unplannable and waits_for_capacity(gang):
                times = (hook(gang) for hook in self._handle.hooks.reservation_due)
                if (due := min((time for time in times if time is not None), default=math.inf)) <= cluster.now:
                    return gang
                cluster.clock.set(Timer.CYCLE, due)
        return None
