"""An estimate of when a waiting gang will start."""

import math
from datetime import datetime
from itertools import islice

from lahar_api.meta import timestamp
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import earliest_start
from lahar_scheduler.planning.endings import known_endings
from lahar_scheduler.planning.kept import Plan
from lahar_scheduler.planning.line import goes_before, waits_for_capacity
from lahar_scheduler.planning.timeline import Timeline, lasting_limits
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.windows.forecast import start_in_booking

_GANGS_FORECAST = 100  # Further back, an estimate would be one in name only.
_HORIZON_SECONDS = 10 * 365 * 24 * 3600  # Estimates of centuries add up to more than a timestamp can hold.
_STEADY_SECONDS = 60
_STEADY_FRACTION = 0.1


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
    known, closures = known_endings(handle, gang), cluster.withheld.closures(gang)
    if not (known or closures):
        return None
    timeline = Timeline(handle, known)
    for other, earliest in _ahead_of(handle, gang).items():
        if waits_for_capacity(other):
            timeline.book(other, earliest)
    if (by_sums := timeline.first_fit(gang, cluster.now)) is None:
        return None
    alone = earliest_start(handle, gang, lasting_limits(handle, gang)[0], closures, by_sums)
    time = timeline.first_fit(gang, alone.time) if alone and not alone.guessed else None
    return time if time is not None and 0 < time - cluster.now <= _HORIZON_SECONDS else None


def _ahead_of(handle: Handle, gang: Gang) -> dict[Gang, float]:
    """Return the gangs that are taken to start first, each with its earliest time: those with plans, then by rank."""
    cluster, rank = handle.cluster, gang.waiting_rank
    plans = [each for each in cluster.withheld.by_owner.values() if isinstance(each, Plan)]
    own = next((each for each in plans if each.gang is gang), None)
    before = (each for each in plans if (each.gang in own.ahead if own else not goes_before(handle, gang, each.gang)))
    ahead = {each.gang: max(cluster.now, each.start.time) for each in before if each is not own}
    ranks = (each for queue in cluster.queues for each in islice(queue.waiting.ranks, queue.waiting.ahead_of(rank)))
    for other in (cluster.gangs.by_key[key] for _, _, key in sorted(ranks)):
        if own is None or goes_before(handle, other, gang):
            ahead.setdefault(other, cluster.now)
    return ahead
