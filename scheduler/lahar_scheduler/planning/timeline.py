"""Free capacity over time, by sums: as running gangs end, waiting ones start, and Reservations come and go."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lahar_api.quantities import Amounts, add_to
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import needed_by
from lahar_scheduler.planning.endings import Ending
from lahar_scheduler.planning.over_share import is_contested, may_start_from, stretched
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import Pool
from lahar_scheduler.state.withheld import Leaning, WholeNodes

Stock = tuple[Pool | int | None, str]  # A resource in a pool of gangs, in a numbered section, or in the whole cluster.


class _Section(NamedTuple):
    """The nodes that belong to the same Reservations."""

    windows: list[WholeNodes]
    free: Amounts


def lasting_limits(handle: Handle, gang: Gang) -> tuple[list[Limit], float]:
    """Return the limits that will hold, and from when the gang may start under them.

    While no other queue waits, a fair share grows by all that the others give up, so it is no limit.
    """
    limits, needed = handle.limits_of(gang, with_soft=is_contested(handle, gang.queue)), needed_by(handle, gang)
    return stretched(limits, gang, needed), may_start_from(handle, gang, limits, needed)


class Timeline:
    """How the free amount of each stock changes from what it is now."""

    def __init__(self, handle: Handle, endings: Iterable[Ending]) -> None:
        self._handle = handle
        self._times = [handle.cluster.now]
        self._gains: list[dict[Stock, float]] = [{}]
        self._sections, section_of = _sections(handle)
        for ending in endings:
            freed = _stocks(ending.gang, ending.gang.usage.allocated)
            for member in ending.gang.members if section_of else ():
                if member.state.stays and member.row in section_of:
                    for resource, amount in member.signature.requests.items():
                        stock = section_of[member.row], resource
                        freed[stock] = freed.get(stock, 0) + amount
            self._change(ending.time, math.inf, freed, 1)

    def book(self, gang: Gang, earliest: float) -> None:
        if (start := self.first_fit(gang, earliest)) is None:
            return
        needed = dict(needed_by(self._handle, gang))
        taken, gains = _stocks(gang, needed), self._gains[self._split(start)]
        for number, section in enumerate(self._sections):
            if any(each.leaning(gang) >= Leaning.FIRST for each in section.windows):
                part = {name: int(min(n, self._free_in(number, name, gains))) for name, n in needed.items()}
                taken |= {(number, name): amount for name, amount in part.items()}
                add_to(needed, part, -1)
        self._change(start, start + (gang.estimate or math.inf), taken, -1)

    def first_fit(self, gang: Gang, earliest: float) -> float | None:
        needed = needed_by(self._handle, gang)
        limits, allowed_at = lasting_limits(self._handle, gang)
        if (earliest := max(earliest, allowed_at)) == math.inf:
            return None
        on_nodes = {name: amount - self._handle.nodes.free(name) for name, amount in needed.items()}
        in_pools = [
            ((each.pool, each.resource), needed[each.resource] - each.left)
            for each in limits
            if each.resource in needed
        ]
        closures = self._closures(gang)
        start: float | None = None
        first = bisect_right(self._times, earliest) - 1
        for time, gains in zip(self._times[first:], self._gains[first:], strict=True):
            if start is not None and time >= start + (gang.estimate or math.inf):
                break
            # A gang without a run time is kept out only if it has not started yet.
            heeded = closures if start is None or gang.estimate else ()
            closed = {number for number, since, until in heeded if since <= time < until}
            if any(gains.get(stock, 0) < lacking for stock, lacking in in_pools) or any(
                gains.get((None, name), 0) - sum(self._free_in(number, name, gains) for number in closed) < lacking
                for name, lacking in on_nodes.items()
            ):
                start = None
            elif start is None:
                start = max(time, earliest)
        return start

    def _closures(self, gang: Gang) -> list[tuple[int, float, float]]:
        """Return which sections are closed to the gang, from when and until when."""
        spans = [
            (number, max(closure.start, self._times[0]), closure.end)
            for number, section in enumerate(self._sections)
            for window in section.windows
            if (closure := window.closed_to(gang))
        ]
        for _, since, until in spans:
            self._split(since)
            self._split(until)
        return spans

    def _free_in(self, section: int, resource: str, gains: dict[Stock, float]) -> float:
        return max(0, self._sections[section].free.get(resource, 0) + gains.get((section, resource), 0))

    def _change(self, start: float, end: float, amounts: dict[Stock, int], sign: int) -> None:
        first = self._split(start)
        for gains in self._gains[first : self._split(end) if end < math.inf else None]:
            for stock, amount in amounts.items():
                gains[stock] = gains.get(stock, 0) + sign * amount

    def _split(self, time: float) -> int:
        position = bisect_left(self._times, time)
        if self._times[position : position + 1] != [time]:
            self._times.insert(position, time)
            self._gains.insert(position, dict(self._gains[position - 1]))
        return position


def _sections(handle: Handle) -> tuple[list[_Section], dict[int, int]]:
    """Also return the number of each reserved row's section."""
    windows, nodes = list(handle.cluster.withheld.whole_nodes), handle.nodes
    windows_of: dict[int, tuple[int, ...]] = {}
    for position, window in enumerate(windows):
        for row in window.rows:
            windows_of[row] = (*windows_of.get(row, ()), position)
    rows_of: dict[tuple[int, ...], list[int]] = {}
    for row, positions in windows_of.items():
        rows_of.setdefault(positions, []).append(row)
    sections = [
        _Section(
            [windows[each] for each in positions],
            {name: int(np.maximum(nodes.column(name).future[rows], 0).sum()) for name in nodes.total},
        )
        for positions, rows in rows_of.items()
    ]
    return sections, {row: number for number, rows in enumerate(rows_of.values()) for row in rows}


def _stocks(gang: Gang, amounts: Amounts) -> dict[Stock, int]:
    return {(pool, resource): amount for pool in (None, *gang.pools) for resource, amount in amounts.items()}
