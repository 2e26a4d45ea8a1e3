"""An estimate of when a waiting gang will start."""

import math
from bisect import bisect_left, bisect_right
from datetime import datetime
from itertools import islice

from lahar_api.meta import timestamp
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.planning.earliest import earliest_start, minimum_of
from lahar_scheduler.planning.endings import endings
from lahar_scheduler.planning.planner import waits_for_room
from lahar_scheduler.shares.limits import limits_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_GANGS_FORECAST = 100  # Further back, an estimate would be one in name only.
_HORIZON_SECONDS = 10 * 365 * 24 * 3600  # Estimates of centuries add up to more than a timestamp can hold.
_STEADY_SECONDS = 60
_STEADY_FRACTION = 0.1

Pool = tuple[QueueNode | None, str]  # A resource, in a queue or in the whole cluster.


def estimated_start(cluster: Cluster, gang: Gang, reported: datetime | None) -> datetime | None:
    """Keep what was reported while it is about right: each change is a write."""
    if (time := _forecast(cluster, gang)) is None:
        return None
    slack = max(_STEADY_SECONDS, _STEADY_FRACTION * (time - cluster.now))
    if not (reported and reported.timestamp() >= cluster.now and abs(reported.timestamp() - time) <= slack):
        reported = timestamp(math.ceil(time))
    cluster.alarms.set(("wake", ""), min(time, reported.timestamp()) + 1)  # If it still waits then, this was wrong.
    return reported


def _forecast(cluster: Cluster, gang: Gang) -> float | None:
    """Book the gangs ahead by sums, in order. The gang itself must also find nodes, where sums can mislead."""
    if not (cluster.policy.reservations and gang.queue and waits_for_room(gang)):
        return None
    rank = gang.waiting_rank
    if sum(queue.waiting.ahead_of(rank) for queue in cluster.queues.values()) >= _GANGS_FORECAST:
        return None
    known = [each for each in endings(cluster) if not each.guessed]
    if not known:
        return None
    calendar = _Calendar(cluster)
    for ending in known:
        calendar.change(ending.time, math.inf, _pools(ending.gang, ending.gang.usage.allocated), 1)
    ahead = (
        each
        for queue in cluster.queues.values()
        for each in islice(queue.waiting.entries, queue.waiting.ahead_of(rank))
    )
    for _, other in sorted(ahead):
        if waits_for_room(other):
            calendar.book(other, cluster.now)
    alone = earliest_start(cluster, gang) if calendar.first_fit(gang, cluster.now) is not None else None
    time = calendar.first_fit(gang, alone.time) if alone and not alone.guessed else None
    return time if time is not None and 0 < time - cluster.now <= _HORIZON_SECONDS else None


class _Calendar:
    """How the free amount of each pool changes from what it is now."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._times = [cluster.now]
        self._gains: list[dict[Pool, float]] = [{}]

    def change(self, start: float, end: float, amounts: dict[Pool, int], sign: int) -> None:
        first = self._split(start)
        for gains in self._gains[first : self._split(end) if end < math.inf else None]:
            for pool, amount in amounts.items():
                gains[pool] = gains.get(pool, 0) + sign * amount

    def book(self, gang: Gang, earliest: float) -> None:
        if (start := self.first_fit(gang, earliest)) is not None:
            self.change(start, start + (gang.estimate or math.inf), _pools(gang, self._needed(gang)), -1)

    def first_fit(self, gang: Gang, earliest: float) -> float | None:
        assert gang.queue
        needed = self._needed(gang)
        lacking: list[tuple[Pool, float]] = [
            ((None, name), n - self._cluster.nodes.free(name)) for name, n in needed.items()
        ]
        for limit in limits_of(self._cluster, gang.queue):
            if limit.resource in needed:
                lacking.append(((limit.queue, limit.resource), needed[limit.resource] - limit.room))
        start: float | None = None
        first = bisect_right(self._times, earliest) - 1
        for time, gains in zip(self._times[first:], self._gains[first:], strict=True):
            if start is not None and time >= start + (gang.estimate or math.inf):
                break
            if any(gains.get(pool, 0) < amount for pool, amount in lacking):
                start = None
            elif start is None:
                start = max(time, earliest)
        return start

    def _needed(self, gang: Gang) -> Amounts:
        return sum_of(member.shape.requests for member in minimum_of(self._cluster, gang))

    def _split(self, time: float) -> int:
        position = bisect_left(self._times, time)
        if self._times[position : position + 1] != [time]:
            self._times.insert(position, time)
            self._gains.insert(position, dict(self._gains[position - 1]))
        return position


def _pools(gang: Gang, amounts: Amounts) -> dict[Pool, int]:
    levels = (None, *(gang.queue.path if gang.queue else ()))
    return {(level, resource): amount for level in levels for resource, amount in amounts.items()}
