"""The earliest moment at which a waiting gang's minimum would fit, and on which nodes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.placement.choosing import choose_minimum, in_order
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.room import View
from lahar_scheduler.planning.endings import Ending, endings
from lahar_scheduler.shares.limits import Limit, limits_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import ABSENT, Member
from lahar_scheduler.state.transaction import Transaction

RoomByRow = dict[int, Amounts]

_LEAVES_FREE_ROOM_TO_OTHERS = 1e3  # Above the configured scores.


@dataclass(frozen=True, slots=True)
class Start:
    time: float
    guessed: bool  # It counts on a gang that has no estimate, or is past it.
    needed: Amounts
    rows: RoomByRow
    admissible: bool  # Its queue has room for it now, so only nodes are missing.


def earliest_start(cluster: Cluster, gang: Gang) -> Start | None:
    """Return None if no run of expected endings makes room. Other waiting gangs are left out of account."""
    if not (members := minimum_of(cluster, gang)) or gang.queue is None:
        return None
    needed = sum_of(member.shape.requests for member in members)
    limits = _limits_in_the_way(cluster, gang, needed)
    ahead = [each for each in endings(cluster) if each.gang is not gang]
    if (count := _enough_by_sums(cluster, ahead, needed, limits)) is None:
        return None

    def try_after(count: int) -> RoomByRow | None:
        return _place_after(cluster, gang, members, _until(ahead, count))

    if (rows := try_after(count)) is None:
        if try_after(len(ahead)) is None:
            return None
        count = bisect_left(range(len(ahead)), True, lo=count + 1, key=lambda each: try_after(each) is not None)
        if (rows := try_after(count)) is None:
            return None
    awaited = _until(ahead, count)
    time = awaited[-1].time if awaited else cluster.now
    return Start(time, any(each.guessed for each in awaited), needed, rows, admissible=not limits)


def minimum_of(cluster: Cluster, gang: Gang) -> list[Member]:
    return choose_minimum(gang, in_order(gang, gang.pending, cluster.policy)) or []


def queue_has_room(cluster: Cluster, gang: Gang) -> bool:
    return not _limits_in_the_way(cluster, gang, sum_of(member.shape.requests for member in minimum_of(cluster, gang)))


@contextmanager
def with_room(cluster: Cluster, room: Mapping[int, Amounts], sign: int) -> Iterator[None]:
    """Add room to the nodes' future for a moment, or take it away."""

    def shift(sign: int) -> None:
        for row, amounts in room.items():
            for resource, amount in amounts.items():
                cluster.nodes.column(resource).future[row] += sign * amount

    shift(sign)
    try:
        yield
    finally:
        shift(-sign)


def _limits_in_the_way(cluster: Cluster, gang: Gang, needed: Amounts) -> list[Limit]:
    assert gang.queue
    return [limit for limit in limits_of(cluster, gang.queue) if needed.get(limit.resource, 0) > max(0, limit.room)]


def _until(ahead: Sequence[Ending], count: int) -> Sequence[Ending]:
    """Return the first endings, with those that come at the same moment as the last of them."""
    return ahead[: bisect_right(ahead, ahead[count - 1].time, key=lambda each: each.time)] if count else ()


def _enough_by_sums(cluster: Cluster, ahead: Sequence[Ending], needed: Amounts, limits: Sequence[Limit]) -> int | None:
    on_nodes = {resource: amount - cluster.nodes.free(resource) for resource, amount in needed.items()}
    in_queues = {limit: needed[limit.resource] - limit.room for limit in limits}
    for count in range(len(ahead) + 1):
        if all(lacking <= 0 for lacking in (*on_nodes.values(), *in_queues.values())):
            return count
        for ending in ahead[count : count + 1]:
            held, queue = ending.gang.usage.allocated, ending.gang.queue
            for resource in on_nodes:
                on_nodes[resource] -= held.get(resource, 0)
            for limit in limits:
                in_queues[limit] -= held.get(limit.resource, 0) if queue and limit.queue in queue.path else 0
    return None


def _place_after(cluster: Cluster, gang: Gang, members: list[Member], ended: Sequence[Ending]) -> RoomByRow | None:
    """Prefer nodes that are busy now: what is free and not part of the plan can run any job."""
    columns = [cluster.nodes.column(resource) for resource in members[0].shape.requests]
    idleness = np.minimum.reduce([column.future * column.reciprocal for column in columns])
    transaction = Transaction(cluster)
    freed: RoomByRow = {}
    for member in (member for each in ended for member in each.gang.members if member.state.stays):
        if member.plain and not member.selections:
            add_to(freed.setdefault(member.row, {}), member.shape.requests)
        else:
            transaction.move(member, ABSENT)
    rows: RoomByRow = {}
    with with_room(cluster, freed, 1):
        placer = Placer(transaction, gang, View.FUTURE, bias=-_LEAVES_FREE_ROOM_TO_OTHERS * idleness)
        for member in () if placer.place(members) else members:
            add_to(rows.setdefault(member.row, {}), member.shape.requests)
        transaction.undo()
    return rows or None
