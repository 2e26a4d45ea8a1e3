"""Follows the Reservations through time: gives them nodes, withholds those, clears them, and reports."""

import math
from functools import partial

from msgspec.structs import replace

from lahar_api.reservation import Allotment, Reservation, ReservationStatus, allot
from lahar_api.selectors import LabelSelector
from lahar_api.wording import plural, some_of
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.plan import Decision, ReportReservation
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.nodes import Mask
from lahar_scheduler.windows import clearing
from lahar_scheduler.windows.choosing import close_together, is_unusable
from lahar_scheduler.windows.window import Window

_CLEAR_AGAIN_SECONDS = 5  # An eviction can be refused, so it looks again until all the pods are terminating.


class Calendar:
    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._reservations: dict[str, Reservation] = {}
        self._statuses: dict[str, ReservationStatus] = {}  # By UID. The objects show them only later.
        self._windows: dict[str, Window] = {}
        self._nodes_version = 0
        self._review_at = math.inf
        self._clear_at = math.inf

    def put(self, reservation: Reservation, *, exists: bool) -> None:
        self._reservations.pop(reservation.key, None)
        self._review_at = -math.inf
        if exists:
            for name, error in reservation.spec.errors().items():
                raise ValueError(f"spec.{name}: {error}")
            self._reservations[reservation.key] = reservation

    def advance(self) -> list[Decision]:
        """Catch up with the time and the changes of a cycle, before any gang is tried."""
        if self._review_at == math.inf:  # Nothing has changed, and every Reservation has ended.
            return []
        cluster = self._cluster
        decisions: list[Decision] = []
        if cluster.now >= self._review_at or cluster.nodes.version != self._nodes_version:
            decisions += self._review()
        if cluster.now >= self._clear_at:
            decisions += self._clear()
        cluster.clock.set(Timer.CYCLE, min(self._review_at, self._clear_at), "windows")
        return decisions

    def _review(self) -> list[ReportReservation]:
        cluster, now = self._cluster, self._cluster.now
        known = [
            replace(each, status=self._statuses.get(each.metadata.uid, each.status))
            for _, each in sorted(self._reservations.items())
        ]
        unusable = self._names(cluster.nodes.derived(is_unusable, is_unusable))
        allotments = allot(known, self._matching, now, unusable, partial(close_together, cluster))
        self._withhold({name: self._window(each) for name, each in allotments.items() if each.nodes})

        specs = [each.reservation.spec for each in allotments.values()]
        moments = (time for spec in specs for time in (spec.drains_at, spec.starts_at, spec.ends_at) if time > now)
        self._review_at, self._clear_at = min(moments, default=math.inf), now
        self._nodes_version = cluster.nodes.version
        self._statuses = {each.metadata.uid: _status(each, allotments.get(each.key), unusable, now) for each in known}
        reports = []
        for each in known:
            status, stored = self._statuses[each.metadata.uid], self._reservations[each.key]
            if status.message and status.message != each.status.message:
                cluster.changes.notify(stored, "TooFewNodes", status.message)
            if not status == each.status == stored.status:
                reports.append(ReportReservation(stored, status))
        return reports

    def _withhold(self, windows: dict[str, Window]) -> None:
        cluster, before, self._windows = self._cluster, self._windows, windows
        for name in before.keys() - windows.keys():
            cluster.withheld.release((Window, name))
        for name, window in windows.items():
            cluster.withheld.put_nodes((Window, name), window)
            if window != before.get(name):
                clearing.drop_assumed(cluster, window)
                if window.evicts and not window.active:
                    clearing.warn(cluster, window)
        in_maintenance = (row for each in windows.values() if each.active and not each.queues for row in each.rows)
        if cluster.nodes.set_aside(in_maintenance):
            cluster.queues.outdate_shares()

    def _clear(self) -> list[Decision]:
        self._clear_at = math.inf
        evictions: list[Decision] = []
        for window in self._windows.values():
            if window.active and window.evicts and (members := clearing.intruders(self._cluster, window)):
                evictions += clearing.evict(self._handle, window, members)
                self._clear_at = self._cluster.now + _CLEAR_AGAIN_SECONDS
        return evictions

    def _window(self, allotment: Allotment) -> Window:
        cluster, spec = self._cluster, allotment.reservation.spec
        return Window(
            cluster,
            allotment.reservation.key,
            spec.starts_at,
            spec.ends_at,
            spec.drains_at,
            spec.queues,
            spec.evict,
            rows=tuple(cluster.nodes.row_of[name] for name in sorted(allotment.nodes)),
            draining=cluster.now >= spec.drains_at,
            active=cluster.now >= spec.starts_at,
        )

    def _matching(self, selector: LabelSelector) -> set[str]:
        return self._names(self._cluster.nodes.matching(selector))

    def _names(self, mask: Mask) -> set[str]:
        nodes = self._cluster.nodes
        return {nodes.names[row] for row in nodes.rows[mask[nodes.rows]].tolist()}


def _status(reservation: Reservation, allotment: Allotment | None, unusable: set[str], now: float) -> ReservationStatus:
    """One that has ended keeps its last nodes, for the record."""
    if allotment is None:
        return ReservationStatus("Completed", reservation.status.nodes)
    problems = []
    if not allotment.matching:
        problems.append("no node matches")
    elif allotment.lacking:
        rivals = f", and others have some: {some_of(allotment.in_the_way)}" if allotment.in_the_way else ""
        has = f"it has {len(allotment.nodes)} of {plural(allotment.wanted, 'node')}"
        problems.append(f"{has}; nodes that match: {len(allotment.matching)}{rivals}")
    if reservation.spec.queues and (down := sorted(allotment.nodes & unusable)):
        problems.append(f"it has nodes that take no jobs, and none to replace them: {some_of(down)}")
    return ReservationStatus(reservation.spec.phase_at(now), tuple(sorted(allotment.nodes)), "; ".join(problems))
