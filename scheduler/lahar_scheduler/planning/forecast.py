"""An estimate of when a waiting gang will start."""

import math
from bisect import bisect_left, bisect_right
from datetime import datetime
from itertools import islice

from lahar_api.meta import timestamp
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import earliest_start, needed_by
from lahar_scheduler.planning.endings import endings
from lahar_scheduler.planning.kept import Plan
from lahar_scheduler.planning.line import goes_before, waits_for_capacity
from lahar_scheduler.planning.over_share import may_start_from, stretched
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import Pool
from lahar_scheduler.windows.forecast import start_in_booking

_GANGS_FORECAST = 100  # Further back, an estimate would be one in name only.
_HORIZON_SECONDS = 10 * 365 * 24 * 3600  # Estimates of centuries add up to more than a timestamp can hold.
_STEADY_SECONDS = 60
_STEADY_FRACTION = 0.1

Stock = tuple[Pool | None, str]  # A resource, in a pool of gangs or in the whole cluster.


def estimated_start(handle: Handle, gang: Gang, reported: datetime | None) -> datetime | None:
    """Keep what was reported while it is about right: each change is a write."""
    cluster = handle.cluster
    if (time := min(filter(None, (_forecast(handle, gang), start_in_booking(handle, gang))), default=None)) is None:
        return None
    slack = max(_STEADY_SECONDS, _STEADY_FRACTION * (time - cluster.now))
    if not (reported and reported.timestamp() >= cluster.now and abs(reported.timestamp() - time) <= slack):
        reported = timestamp(math.ceil(time))
    cluster.changes.requeue_all_at(min(time, reported.timestamp()) + 1)  # If it still waits then, this was wrong.
    return reported


def _forecast(handle: Handle, gang: Gang) -> float | None:
    """Book the gangs ahead by sums, in order. The gang itself must also find nodes, where sums can mislead."""
    cluster = handle.cluster
    # Without plans any job may be passed for ever, so only one that waits for a Reservation gets an estimate.
    kept_out = gang.waiting.reason is not None and gang.waiting.reason.cause in (Cause.MAINTENANCE, Cause.BOOKED)
    if (handle.hooks.patience is None and not kept_out) or not (gang.queue and waits_for_capacity(gang)):
        return None
    rank = gang.waiting_rank
    if sum(queue.waiting.ahead_of(rank) for queue in cluster.queues) >= _GANGS_FORECAST:
        return None
    known, closures = [each for each in endings(handle, gang) if not each.guessed], cluster.withheld.closures(gang)
    if not (known or closures):
        return None
    calendar = _Calendar(handle)
    for ending in known:
        calendar.change(ending.time, math.inf, _stocks(ending.gang, ending.gang.usage.allocated), 1)
    for other, earliest in _ahead_of(handle, gang).items():
        if waits_for_capacity(other):
            calendar.book(other, earliest)
    if (by_sums := calendar.first_fit(gang, cluster.now)) is None:
        return None
    alone = earliest_start(handle, gang, _limits_of(handle, gang)[0], closures, by_sums)
    time = calendar.first_fit(gang, alone.time) if alone and not alone.guessed else None
    return time if time is not None and 0 < time - cluster.now <= _HORIZON_SECONDS else None


def _ahead_of(handle: Handle, gang: Gang) -> dict[Gang, float]:
    """Return the gangs that are taken to start first, each with its earliest time: those with plans, then by rank."""
    cluster, rank = handle.cluster, gang.waiting_rank
    plans = [each for each in cluster.withheld.by_owner.values() if isinstance(each, Plan)]
    own = next((each for each in plans if each.gang is gang), None)
    before = (each for each in plans if (each.gang in own.ahead if own else not goes_before(gang, each.gang)))
    ahead = {each.gang: max(cluster.now, each.start.time) for each in before if each is not own}
    ranks = (each for queue in cluster.queues for each in islice(queue.waiting.ranks, queue.waiting.ahead_of(rank)))
    for other in (cluster.gangs.by_key[key] for _, _, key in sorted(ranks)):
        if own is None or goes_before(other, gang):
            ahead.setdefault(other, cluster.now)
    return ahead


def _limits_of(handle: Handle, gang: Gang) -> tuple[list[Limit], float]:
    """Return the limits that will hold, and from when the gang may start under them.

    While no other queue waits, a fair share grows by all that the others give up, so it is no limit.
    """
    contested = any(queue.waiting for queue in handle.cluster.queues if queue is not gang.queue)
    limits, needed = handle.limits_of(gang, with_soft=contested), needed_by(handle, gang)
    return stretched(limits, needed), may_start_from(handle, gang, limits, needed)


class _Calendar:
    """How the free amount of each stock changes from what it is now."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._times = [handle.cluster.now]
        self._gains: list[dict[Stock, float]] = [{}]

    def change(self, start: float, end: float, amounts: dict[Stock, int], sign: int) -> None:
        first = self._split(start)
        for gains in self._gains[first : self._split(end) if end < math.inf else None]:
            for stock, amount in amounts.items():
                gains[stock] = gains.get(stock, 0) + sign * amount

    def book(self, gang: Gang, earliest: float) -> None:
        if (start := self.first_fit(gang, earliest)) is not None:
            self.change(start, start + (gang.estimate or math.inf), _stocks(gang, self._needed(gang)), -1)

    def first_fit(self, gang: Gang, earliest: float) -> float | None:
        needed = self._needed(gang)
        lacking: list[tuple[Stock, float]] = [
            ((None, name), n - self._handle.nodes.free(name)) for name, n in needed.items()
        ]
        limits, allowed_at = _limits_of(self._handle, gang)
        if (earliest := max(earliest, allowed_at)) == math.inf:
            return None
        for limit in limits:
            if limit.resource in needed:
                lacking.append(((limit.pool, limit.resource), needed[limit.resource] - limit.left))
        start: float | None = None
        first = bisect_right(self._times, earliest) - 1
        for time, gains in zip(self._times[first:], self._gains[first:], strict=True):
            if start is not None and time >= start + (gang.estimate or math.inf):
                break
            if any(gains.get(stock, 0) < amount for stock, amount in lacking):
                start = None
            elif start is None:
                start = max(time, earliest)
        return start

    def _needed(self, gang: Gang) -> Amounts:
        return needed_by(self._handle, gang)

    def _split(self, time: float) -> int:
        position = bisect_left(self._times, time)
        if self._times[position : position + 1] != [time]:
            self._times.insert(position, time)
            self._gains.insert(position, dict(self._gains[position - 1]))
        return position


def _stocks(gang: Gang, amounts: Amounts) -> dict[Stock, int]:
    return {(pool, resource): amount for pool in (None, *gang.pools) for resource, amount in amounts.items()}
