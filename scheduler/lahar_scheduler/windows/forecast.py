"""When a waiting gang will start on the nodes that are booked for its queue."""

import heapq
import math
from itertools import count

import numpy as np

from lahar_api.quantities import Amounts, add_to
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.choosing import minimums
from lahar_scheduler.placement.feasible_nodes import allowed_rows
from lahar_scheduler.placement.fit import View, by_signature, slots
from lahar_scheduler.state.gangs import Gang, Member, pods_in, requests_of
from lahar_scheduler.state.nodes import Rows
from lahar_scheduler.windows.clearing import intruders
from lahar_scheduler.windows.window import Window, stated_end

_MOST_GANGS_AHEAD = 100
# With any other cause, such as its queue's capability or a volume, free nodes are no promise that it starts.
_SOLVED_BY_NODES = (
    *(Cause.RESOURCES, Cause.FRAGMENTATION, Cause.FAIR_SHARE),
    *(Cause.RESERVED, Cause.MAINTENANCE, Cause.BOOKED),
)


def start_in_booking(handle: Handle, gang: Gang) -> float | None:
    bookings = [each for each in handle.cluster.withheld.whole_nodes if isinstance(each, Window) and each.is_for(gang)]
    return min(filter(None, (_start_in(handle, each, gang) for each in bookings)), default=None)


def _start_in(handle: Handle, window: Window, gang: Gang) -> float | None:
    """Its queues' waiting gangs take the nodes in turn, by sums, as the pods on them are evicted or end."""
    cluster, order = handle.cluster, count()
    ranks = [
        rank
        for queue in cluster.queues
        if any(level.name in window.queues for level in queue.path)
        for rank in queue.waiting.ranks[: min(queue.waiting.ahead_of(gang.waiting_rank), _MOST_GANGS_AHEAD)]
    ]
    if len(ranks) >= _MOST_GANGS_AHEAD or not _needs(handle, window, gang):
        return None
    free: Amounts = {}
    for capacity in window.capacity.values():
        add_to(free, capacity)
    evicted = set(intruders(cluster, window)) if window.evicts else set()
    ends: list[tuple[float, int, Amounts]] = []
    for member in (each for row in window.rows for each in cluster.pods.on_row[row]):
        if member.state.stays and member not in evicted:
            add_to(free, member.signature.requests, -1)
            end = stated_end(member.gang, cluster.now) if member.gang else None
            heapq.heappush(ends, (end or math.inf, next(order), member.signature.requests))
    time = max(cluster.now, window.start)
    for each in [*(cluster.gangs.by_key[key] for *_, key in sorted(ranks)), gang]:
        needed = _needs(handle, window, each)
        while any(free.get(resource, 0) < amount for resource, amount in needed.items()):
            end, _, freed = heapq.heappop(ends)
            time = max(time, end)
            add_to(free, freed)
        add_to(free, needed, -1)
        heapq.heappush(ends, (time + (each.estimate or math.inf), next(order), needed))
    closures = (each for each in cluster.withheld.closures(gang) if not each.capacity.keys().isdisjoint(window.rows))
    kept_out = any(each.start < time + (gang.estimate or 0) and time < each.end for each in closures)
    return time if cluster.now < time < window.end and not kept_out else None


def _needs(handle: Handle, window: Window, gang: Gang) -> Amounts:
    """Return what the gang's minimum asks for, or nothing if these nodes would not start it even if they were empty."""
    reason = gang.waiting.reason
    if gang.ready or not (reason and reason.cause in _SOLVED_BY_NODES):
        return {}
    rows, choices = np.array(sorted(window.rows), np.intp), minimums(gang, list(gang.members.pending))
    return next((requests_of(members) for members in choices if _fits_when_empty(handle, members, rows)), {})


def _fits_when_empty(handle: Handle, members: list[Member], rows: Rows) -> bool:
    for batch in by_signature(members):
        if slots(handle, batch[0].signature, allowed_rows(handle, batch[0], rows), View.EMPTY).sum() < pods_in(batch):
            return False
    needed = requests_of(members)
    return all(int(handle.nodes.column(name).capacity[rows].sum()) >= amount for name, amount in needed.items())
