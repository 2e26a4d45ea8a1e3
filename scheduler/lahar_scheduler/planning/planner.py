"""Keeping the plans of the gangs in line up to date."""

import math
from collections.abc import Iterable, Iterator

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import Start, earliest_start
from lahar_scheduler.planning.kept import Plan
from lahar_scheduler.planning.line import Line, Place, goes_before, waits_for_capacity
from lahar_scheduler.planning.over_share import stretched
from lahar_scheduler.planning.racks import PlannedRacks
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Gang

# An old plan is still safe, only perhaps too late, so a busy cluster need not pay for a new one at every change.
_REPLAN_SECONDS = 1.0
_FAILED_PLANS = 4  # After so many, the search for a gang that has a plan pauses for _REPLAN_SECONDS.


class Planner:
    """In each cycle the gangs in line are tried before those that they outrank. Each that fails gets a plan."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._line = Line(handle)
        self._plans: dict[Gang, Plan] = {}  # Those in force.
        self._racks = PlannedRacks(handle.cluster)
        self._first: Gang | None = None  # Its PodGroup says that it is first in line.
        self._planned_at = -math.inf
        self._stale = False
        self._failed_plans = 0
        self._apart_in_vain: set[Gang] = set()
        # Of the current cycle.
        self._replans = False
        self._confirmed: list[Plan] = []
        self._remaining: Iterator[Place] | None = None  # None if the line must be worked out again.
        self._next: Place | None = None  # Taken from those, and not yet tried.
        self._settled = True

    def begin_cycle(self, changed: Iterable[Gang]) -> None:
        cluster, line = self._cluster, self._line
        line.begin_cycle()
        for gang in changed:
            line.note_change(gang)
            self._racks.adopt(gang)
            if gang.waiting.first_in_line and gang is not self._first:  # An earlier scheduler put it there.
                self._put_first(gang)
        self._settled = self._handle.hooks.patience is None and not (self._plans or self._first or self._racks.noted)
        self._confirmed, self._remaining, self._next, self._replans = [], None, None, False
        self._refresh()
        self._stale |= cluster.changes.capacity_freed or not all(each.sound for each in self._plans.values())
        if cluster.now >= self._planned_at + _REPLAN_SECONDS:
            if self._stale and self._failed_plans < _FAILED_PLANS:  # A search that paused goes on where it was.
                line.unplannable.clear()
                self._apart_in_vain.clear()
            self._replans, self._stale, self._failed_plans = self._stale, False, 0

    def note_attempt(self, gang: Gang, *, placed: bool) -> None:
        if placed or not (gang in self._plans and waits_for_capacity(gang)):
            self._line.note_change(gang)
        if placed:
            first = self._first
            if first and gang.queue is first.queue and gang.priority > first.priority:
                self._line.leading_queue = ""  # Or such gangs could keep other queues out.
            self._refresh()

    def is_in_line(self, gang: Gang) -> bool:
        return gang in self._plans or bool(self._next and self._next.gang is gang)

    def next_to_try(self, before: Gang | None) -> Gang | None:
        """Return the next in line, if it should be tried before the given gang."""
        if self._settled:
            return None
        if self._remaining is None:
            self._remaining = self._places()
        self._next = self._next or next(self._remaining, None)
        if self._next is None:
            self._settle()
            return None
        gang = self._next.gang
        if before and goes_before(self._handle, before, gang):
            return None
        for plan in self._plans.values():
            if plan not in self._confirmed:
                plan.ahead.append(gang)
        return gang

    def plan(self, gang: Gang) -> bool:
        """Follow up on the attempt of the next in line. Return whether something else is kept than before."""
        assert self._next
        place, self._next = self._next, None
        old, start = self._plans.get(gang), None
        if not waits_for_capacity(gang):
            self._remaining = None
            if gang is self._first or not self._confirmed:
                self._line.leading_queue = ""
        elif old and not self._replans and self._keeps_its_place(gang):
            start = old.start
        elif (start := self._start_unless_deferred(place)) is None:
            self._remaining = None
            self._failed_plans += not place.apart
            (self._apart_in_vain if place.apart else self._line.unplannable).add(gang)
            self._line.note_change(gang)
        if start:
            self._confirmed.append(self._keep(gang, start, self._confirmed))
            self._plans = {each.gang: each for each in self._confirmed} | self._plans  # In the order of the line.
        else:
            self._drop(gang)
        self._replans |= start != (old.start if old else None)  # The plans after it rest on it.
        return old is not None and start != old.start

    def _keeps_its_place(self, gang: Gang) -> bool:
        return list(self._plans).index(gang) == len(self._confirmed)

    def _places(self) -> Iterator[Place]:
        if self._handle.hooks.patience is None:
            return iter(())
        done, paused = {each.gang for each in self._confirmed}, self._failed_plans >= _FAILED_PLANS
        places = (each for each in self._line.places() if not (each.apart and each.gang in self._apart_in_vain))
        return (each for each in places if each.gang not in done and (each.gang in self._plans or not paused))

    def _start_unless_deferred(self, place: Place) -> Start | None:
        """A costly search that has found nothing is not repeated at once."""
        cluster, gang = self._cluster, place.gang
        if cluster.now < gang.waiting.next_plan_at:
            cluster.changes.requeue_all_at(gang.waiting.next_plan_at)
            return None
        steps, start = cluster.pods.steps, self._start_of(place)
        if start is None and not place.apart:
            gang.waiting.defer_plan(cluster.effort.charge(gang.namespace, cluster.pods.steps - steps, cluster.now))
        return start

    def _start_of(self, place: Place) -> Start | None:
        handle, cluster, gang = self._handle, self._cluster, place.gang
        self._planned_at = cluster.now
        limits = stretched(handle.limits_of(gang), gang, place.needed)
        earlier = [each for each in self._confirmed if each.rows]
        closures = cluster.withheld.closures(gang) + [each.closure_for(gang) for each in earlier if not place.apart]
        start = earliest_start(handle, gang, limits, closures, cluster.now)
        if start and place.apart:
            shares_nodes = any(not start.rows.keys().isdisjoint(each.rows) for each in earlier)
            start = start if start.admissible and not shares_nodes else None
        if start and start.time > cluster.now:
            cluster.changes.requeue_all_at(start.time + _REPLAN_SECONDS)
        return start

    def _settle(self) -> None:
        """End this cycle's planning: the gangs that have left the line lose their plans."""
        cluster, line = self._cluster, self._line
        self._settled = True
        for gang in self._plans.keys() - {each.gang for each in self._confirmed}:
            self._drop(gang)
            cluster.changes.requeue_all()
        self._put_first(next((each.gang for each in self._confirmed if each.start.admissible), None))
        self._racks.follow(self._plans)
        again = max(cluster.now, self._planned_at + _REPLAN_SECONDS)
        if self._stale and self._plans:
            cluster.changes.requeue_all_at(again)
        if self._failed_plans >= _FAILED_PLANS or (self._stale and line.unplannable):
            cluster.clock.set(Timer.CYCLE, again)

    def _put_first(self, first: Gang | None) -> None:
        old, self._first, self._line.leading_queue = self._first, first, first.queue_name if first else ""
        for gang in filter(None, (old, first) if old is not first else ()):
            gang.waiting.note_place_in_line(first=gang is first)
            self._cluster.changes.report(gang)

    def _refresh(self) -> None:
        """Work out again what the plans keep of the capacity that is free."""
        if not self._plans:
            return
        confirmed, renewed = {each.gang for each in self._confirmed}, list[Plan]()
        for old in list(self._plans.values()):
            renewed.append(self._keep(old.gang, old.start, renewed))
        self._confirmed = [each for each in renewed if each.gang in confirmed]

    def _keep(self, gang: Gang, start: Start, earlier: list[Plan]) -> Plan:
        plan = self._plans[gang] = Plan(self._handle, gang, start, earlier)
        self._cluster.withheld.swap(gang, plan)
        return plan

    def _drop(self, gang: Gang) -> None:
        self._plans.pop(gang, None)
        self._cluster.withheld.swap(gang, None)
