"""The earliest moment at which a waiting gang's minimum would fit, and on which nodes."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lahar_api.quantities import Amounts, add_to
from lahar_scheduler import placeholders
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.choosing import choose_minimum
from lahar_scheduler.placement.fit import View
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.reservations.endings import Ending, endings
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.pod_states import ABSENT
from lahar_scheduler.state.transaction import Transaction

_LEAVES_IDLE_NODES_TO_OTHERS = 1e3  # Above the configured scores.


@dataclass(frozen=True, slots=True)
class Start:
    time: float
    guessed: bool  # It counts on a gang that has no estimate, or is past it.
    needed: Amounts
    rows: CapacityByRow
    admissible: bool  # It is within its queue's limits now, so only nodes are missing.


def earliest_start(handle: Handle, gang: Gang) -> Start | None:
    """Return None if no run of expected endings frees enough. Other waiting gangs are left out of account."""
    if not (members := minimum_of(handle, gang)) or gang.queue is None:
        return None
    needed = requests_of(members)
    limits = _limits_in_the_way(handle, gang, needed)
    ahead = [each for each in endings(handle) if each.gang is not gang]
    if (count := _enough_by_sums(handle, ahead, needed, limits)) is None:
        return None
    if placeholders.expand(handle.cluster, gang):
        members = minimum_of(handle, gang)

    def try_after(count: int) -> CapacityByRow | None:
        return _place_after(handle, gang, members, _until(ahead, count))

    if (rows := try_after(count)) is None:
        if try_after(len(ahead)) is None:
            return None
        count = bisect_left(range(len(ahead)), True, lo=count + 1, key=lambda each: try_after(each) is not None)
        if (rows := try_after(count)) is None:
            return None
    awaited = _until(ahead, count)
    time = awaited[-1].time if awaited else handle.cluster.now
    return Start(time, any(each.guessed for each in awaited), needed, rows, admissible=not limits)


def minimum_of(handle: Handle, gang: Gang) -> list[Member]:
    return choose_minimum(gang, in_order(handle, gang, gang.members.pending)) or []


def within_queue_limits(handle: Handle, gang: Gang) -> bool:
    return not _limits_in_the_way(handle, gang, requests_of(minimum_of(handle, gang)))


def _limits_in_the_way(handle: Handle, gang: Gang, needed: Amounts) -> list[Limit]:
    return [limit for limit in handle.limits_of(gang) if needed.get(limit.resource, 0) > max(0, limit.left)]


def _until(ahead: Sequence[Ending], count: int) -> Sequence[Ending]:
    """Return the first endings, with those that come at the same moment as the last of them."""
    return ahead[: bisect_right(ahead, ahead[count - 1].time, key=lambda each: each.time)] if count else ()


def _enough_by_sums(handle: Handle, ahead: Sequence[Ending], needed: Amounts, limits: Sequence[Limit]) -> int | None:
    on_nodes = {resource: amount - handle.nodes.free(resource) for resource, amount in needed.items()}
    in_queues = {limit: needed[limit.resource] - limit.left for limit in limits}
    for count in range(len(ahead) + 1):
        if all(lacking <= 0 for lacking in (*on_nodes.values(), *in_queues.values())):
            return count
        for ending in ahead[count : count + 1]:
            held = ending.gang.usage.allocated
            for resource in on_nodes:
                on_nodes[resource] -= held.get(resource, 0)
            for limit in limits:
                in_queues[limit] -= held.get(limit.resource, 0) if limit.pool in ending.gang.pools else 0
    return None


def _place_after(handle: Handle, gang: Gang, members: list[Member], ended: Sequence[Ending]) -> CapacityByRow | None:
    """Prefer nodes that are busy now: what is free and not part of the plan can run any job."""
    columns = [handle.nodes.column(resource) for resource in members[0].signature.requests]
    idleness = np.minimum.reduce([column.future * column.reciprocal for column in columns])
    transaction = Transaction(handle.cluster)
    freed: CapacityByRow = {}
    for member in (member for each in ended for member in each.gang.members if member.state.stays):
        if member.plain and not member.selections:
            add_to(freed.setdefault(member.row, {}), member.signature.requests)
        else:
            transaction.move(member, ABSENT)
    rows: CapacityByRow = {}
    with transaction.supposing_free(freed):
        placer = Placer(handle, transaction, gang, View.FUTURE, bias=-_LEAVES_IDLE_NODES_TO_OTHERS * idleness)
        for member in () if placer.place(members) else members:
            add_to(rows.setdefault(member.row, {}), member.signature.requests)
        transaction.undo()
    return rows or None
