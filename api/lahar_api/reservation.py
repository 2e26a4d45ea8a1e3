"""Reservation: nodes that are set aside for a time. Admission and the scheduler share them out by the same rule."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from lahar_api.durations import parse_duration
from lahar_api.meta import Model, Object, Positive, Subdomain, doc, timestamp
from lahar_api.run_times import parse_run_time
from lahar_api.selectors import LabelSelector

Phase = Literal["Pending", "Active", "Completed"]

DEFAULT_DRAIN_PERIOD = "12h"
LAST_YEAR = 9000  # With the longest duration, the end is still a date.


class ReservationSpec(Model, frozen=True):
    start: Annotated[datetime, Meta(tz=True), doc("When it begins, such as 2030-01-18T08:00:00+01:00.")]
    duration: Annotated[str, doc("How long it lasts, such as 4h.")]
    node_selector: Annotated[
        LabelSelector | None,
        # Pruning would turn a mistake such as {rack: r3} into {}, the whole cluster. So admission gets to see it.
        doc("The nodes that it may have. Empty selects all.", **{"x-kubernetes-preserve-unknown-fields": True}),
    ] = None
    node_count: Annotated[Positive | None, doc("How many of the selected nodes it has. By default, all.")] = None
    queues: Annotated[
        tuple[Subdomain, ...], doc("Whose jobs may use the nodes, with the queues below. None means maintenance.")
    ] = ()
    evict: Annotated[bool, doc("Whether other queues' pods are evicted at the start.", default=True)] = True
    drain_period: Annotated[
        str, doc("How long before the start its nodes stop taking jobs with no run time.", default=DEFAULT_DRAIN_PERIOD)
    ] = DEFAULT_DRAIN_PERIOD

    @property
    def starts_at(self) -> float:
        return self.start.timestamp()

    @property
    def ends_at(self) -> float:
        return self.starts_at + parse_run_time(self.duration)

    @property
    def drains_at(self) -> float:
        return self.starts_at - parse_duration(self.drain_period, days=True)

    @property
    def selector(self) -> LabelSelector:
        return self.node_selector or LabelSelector()

    def phase_at(self, now: float) -> Phase:
        return "Pending" if now < self.starts_at else "Active" if now < self.ends_at else "Completed"

    def errors(self) -> dict[str, str]:
        """Say, by field, what makes it meaningless. The times above may be asked for only if nothing does."""
        errors = {}
        if not 1970 <= self.start.year <= LAST_YEAR:
            errors["start"] = f"the year must be from 1970 to {LAST_YEAR}"
        try:
            parse_run_time(self.duration)
        except ValueError as error:
            errors["duration"] = str(error)
        try:
            if parse_duration(self.drain_period, days=True) < 0:
                errors["drainPeriod"] = f"{self.drain_period!r} must not be negative"
        except ValueError as error:
            errors["drainPeriod"] = str(error)
        if self.node_selector is None and self.node_count is None:
            errors["nodeSelector"] = "give nodeSelector or nodeCount; the whole cluster is nodeSelector: {}"
        return errors


class ReservationStatus(Model, frozen=True):
    phase: Annotated[Phase | None, doc("Pending before the start, then Active, then Completed.")] = None
    nodes: Annotated[tuple[str, ...], doc("The nodes that it has, by name.")] = ()
    message: Annotated[str, doc("Why it has fewer nodes than it asks for, if it does.")] = ""


class Reservation(Object, frozen=True):
    """Nodes that are set aside for a time: a booking for some queues or, without queues, a maintenance window."""

    spec: Annotated[ReservationSpec, doc("When, which nodes, and for whom.")]
    status: Annotated[ReservationStatus, doc("What the scheduler has found.")] = ReservationStatus()


def in_utc(seconds: float) -> str:
    return f"{timestamp(seconds):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"


def compete(one: ReservationSpec, other: ReservationSpec) -> bool:
    """Whether they cannot have the same node. Maintenance of a whole rack may overlap other maintenance."""
    may_share = not (one.queues or other.queues) and None in (one.node_count, other.node_count)
    return not may_share and one.starts_at < other.ends_at and other.starts_at < one.ends_at


@dataclass(eq=False)
class Allotment:
    reservation: Reservation
    matching: Set[str]
    nodes: set[str] = field(default_factory=set)
    rivals: list["Allotment"] = field(default_factory=list)

    @property
    def wanted(self) -> int:
        return self.reservation.spec.node_count or len(self.matching)

    @property
    def lacking(self) -> int:
        return self.wanted - len(self.nodes)

    @property
    def free(self) -> set[str]:
        return set(self.matching).difference(self.nodes, *(rival.nodes for rival in self.rivals))

    @property
    def in_the_way(self) -> list[str]:
        """The names of the Reservations that have nodes which this one could use."""
        return sorted(rival.reservation.key for rival in self.rivals if not rival.nodes.isdisjoint(self.matching))


Choose = Callable[[Allotment, Set[str], int], list[str]]  # Picks at most so many more nodes among the given ones.


def first_by_name(_: Allotment, among: Set[str], count: int) -> list[str]:
    return sorted(among)[:count]


def allot(
    reservations: Iterable[Reservation],
    matching: Callable[[LabelSelector], Set[str]],
    now: float,
    unusable: Set[str] = frozenset(),
    choose: Choose = first_by_name,
) -> dict[str, Allotment]:
    """Give nodes to the Reservations that have not ended. Each keeps those in its status, as far as it can.

    `unusable` nodes are a last resort. Maintenance keeps those that it has: cordons and reboots are what it is for.
    """

    def precedence(each: Reservation) -> tuple[bool, bool, bool, float, str]:
        spec = each.spec
        return spec.node_count is not None, bool(spec.queues), now < spec.starts_at, each.metadata.created, each.key

    current = sorted((each for each in reservations if now < each.spec.ends_at), key=precedence)
    allotments = [Allotment(each, matching(each.spec.selector)) for each in current]
    for each in allotments:
        spec, before = each.reservation.spec, set(each.reservation.status.nodes)
        each.rivals = [other for other in allotments if other is not each and compete(spec, other.reservation.spec)]
        if spec.node_count is None:
            each.nodes = each.free
        else:
            _take(each, before - unusable if spec.queues else before, each.lacking, choose)
    for each in allotments:
        if each.lacking:
            _grow(each, each.lacking, unusable, choose, now, {each})
            _take(each, set(each.reservation.status.nodes), each.lacking, choose)
            _grow(each, each.lacking, frozenset(), choose, now, {each})
    return {each.reservation.key: each for each in allotments}


def _take(allotment: Allotment, among: Set[str], count: int, choose: Choose) -> list[str]:
    free = allotment.free & among if count else set()
    taken = sorted(free) if len(free) <= count else choose(allotment, free, count)
    allotment.nodes.update(taken)
    return taken


def _grow(
    allotment: Allotment, count: int, avoided: Set[str], choose: Choose, now: float, asked: set[Allotment]
) -> list[str]:
    """Add up to so many nodes: free ones, then those of rivals that have not started and can get others instead."""
    usable = allotment.matching - avoided
    added = _take(allotment, usable, count, choose)
    while len(added) < count:
        by_holders: dict[tuple[Allotment, ...], list[str]] = {}
        for node in sorted(usable - allotment.nodes):
            by_holders.setdefault(tuple(each for each in allotment.rivals if node in each.nodes), []).append(node)
        movable = (group for group in by_holders if all(each not in asked and _may_move(each, now) for each in group))
        if (holders := next(movable, None)) is None:
            break
        asked.update(holders)
        wanted = by_holders[holders][: count - len(added)]
        allotment.nodes.update(wanted)
        substitutes = [_grow(each, len(wanted), avoided, choose, now, asked) for each in holders]
        moved = min(map(len, substitutes), default=len(wanted))
        for holder, found in zip(holders, substitutes, strict=True):
            holder.nodes.difference_update(wanted[:moved], found[moved:])
        allotment.nodes.difference_update(wanted[moved:])
        added += wanted[:moved]
    return added


def _may_move(allotment: Allotment, now: float) -> bool:
    spec = allotment.reservation.spec
    return spec.node_count is not None and now < spec.starts_at
