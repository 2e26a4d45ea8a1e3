"""Which waiting gang has the reservation, and keeping its plan up to date."""

import math
from itertools import islice

from lahar_scheduler.causes import Cause
from lahar_scheduler.planning.earliest import earliest_start, queue_has_room
from lahar_scheduler.planning.reservation import Reservation, goes_before
from lahar_scheduler.shares.order import first_queue
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

# An old plan is still safe, only perhaps too late, so a busy cluster need not pay for a new one at every change.
_REPLAN_SECONDS = 1.0
_GANGS_CONSIDERED = 32  # In each queue.
_FAILED_PLANS = 4  # After so many, the search for a gang that has a plan pauses for _REPLAN_SECONDS.

_MENDED_BY_TIME = {
    *(Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.QUEUE_LIMIT, Cause.FAIR_SHARE, Cause.RESERVED),
    *(Cause.AFFINITY, Cause.PORTS, Cause.SPREAD, Cause.TAINT, Cause.CORDON, Cause.NODE_GROUP, Cause.VOLUME),
}


def waits_for_room(gang: Gang) -> bool:
    short = bool(gang.pending) and not (gang.ready or gang.sidelined or gang.holds)
    return short and gang.queue is not None and (gang.wait is None or gang.wait.cause in _MENDED_BY_TIME)


class Planner:
    """In each round the first gang in line has its turn before those it outranks. If it stays, it gets a plan."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.reservation: Reservation | None = None
        self._planned_at = -math.inf
        self._stale = False
        self._settled = True
        self._unplannable: set[Gang] = set()
        self._failed_plans = 0

    def begin_round(self) -> None:
        cluster = self._cluster
        self._settled = not (cluster.policy.reservations or self.reservation)
        if old := self.reservation:
            self.reservation = Reservation(cluster, old.gang, old.start)
        self._stale |= cluster.room_freed or bool(self.reservation and not self.reservation.sound)
        if cluster.now >= self._planned_at + _REPLAN_SECONDS:
            if self._stale and self._failed_plans < _FAILED_PLANS:  # A search that paused goes on where it was.
                self._unplannable.clear()
            self._failed_plans = 0

    def note_placement(self) -> None:
        if old := self.reservation:
            self.reservation = Reservation(self._cluster, old.gang, old.start)

    def next_to_try(self, before: Gang | None) -> Gang | None:
        """Return the first in line, if its turn should come before that of the given gang."""
        if self._settled:
            return None
        first = self._first_in_line()
        if first is None:
            self._settled = True
            if self.reservation:
                self.reservation = None
                self._cluster.wake()
        return None if first and before and goes_before(before, first) else first

    def plan(self, gang: Gang) -> bool:
        """Follow up on the turn of the first in line. Return whether other room is kept than before."""
        cluster, old = self._cluster, self.reservation
        if not waits_for_room(gang):
            self.reservation = None
            return old is not None
        is_current = old is not None and old.gang is gang
        if is_current and (not self._stale or cluster.now < self._planned_at + _REPLAN_SECONDS):
            if self._stale:
                cluster.alarms.set(("wake", ""), self._planned_at + _REPLAN_SECONDS)
            self._settled = True
            return False
        start = earliest_start(cluster, gang)
        self._planned_at, self._stale = cluster.now, False
        self.reservation = Reservation(cluster, gang, start) if start else None
        if start:
            self._settled = True
            if start.time > cluster.now:
                cluster.alarms.set(("wake", ""), start.time + _REPLAN_SECONDS)
        else:
            self._unplannable.add(gang)
            self._failed_plans += 1
        return bool(old) and not (is_current and old and start == old.start)

    def _first_in_line(self) -> Gang | None:
        """The holder keeps its place while the queues' shares move, or its room would never come together."""
        cluster = self._cluster
        if cluster.policy.reservations is None:
            return None
        paused = self._failed_plans >= _FAILED_PLANS
        if paused or (self._unplannable and self._stale):
            cluster.alarms.set(("plan", ""), max(cluster.now, self._planned_at + _REPLAN_SECONDS))
        heads = {queue: gang for queue in cluster.queues.values() if (gang := self._first_of(queue))}
        holder = self.reservation.gang if self.reservation and waits_for_room(self.reservation.gang) else None
        rivals = {queue: gang for queue, gang in heads.items() if holder is None or goes_before(gang, holder)}
        if len(heads) > 1:
            # A gang that waits for its own queue keeps no nodes, so it must not displace one that needs them kept.
            if holder and queue_has_room(cluster, holder):
                rivals = {q: gang for q, gang in rivals.items() if q is holder.queue or queue_has_room(cluster, gang)}
            else:
                rivals = {queue: gang for queue, gang in heads.items() if queue_has_room(cluster, gang)} or rivals
        return rivals[first_queue(cluster, rivals)] if rivals and not paused else holder

    def _first_of(self, queue: QueueNode) -> Gang | None:
        cluster = self._cluster
        assert cluster.policy.reservations
        for _, gang in islice(queue.waiting.entries, _GANGS_CONSIDERED):
            if gang not in self._unplannable and waits_for_room(gang):
                due = gang.created + cluster.policy.reservations.after_seconds
                if cluster.policy.sla and cluster.policy.sla.keeps_room and gang.sla_deadline is not None:
                    due = min(due, gang.sla_deadline)
                if due <= cluster.now:
                    return gang
                cluster.alarms.set(("plan", ""), due)
        return None
