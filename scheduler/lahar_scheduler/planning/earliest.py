"""The earliest moment at which a waiting gang's minimum would fit, and on which nodes."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from lahar_api.quantities import Amounts, add_to
from lahar_scheduler import placeholders
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.choosing import minimums
from lahar_scheduler.placement.fit import View
from lahar_scheduler.placement.placer import Placer
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.planning.endings import Ending, endings
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.pod_states import ABSENT, PENDING
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.state.withheld import Closure

_LEAVES_IDLE_NODES_TO_OTHERS = 1e3  # Above the configured scores.


@dataclass(frozen=True, slots=True)
class Start:
    time: float
    guessed: bool  # It counts on a gang that has no estimate, or is past it.
    overdue: bool  # The last gang that it waits for is past its estimate, and may end at any moment.
    needed: Amounts
    rows: CapacityByRow
    admissible: bool  # It is within its queue's limits now, so only nodes are missing.


def earliest_start(
    handle: Handle, gang: Gang, limits: Sequence[Limit], closures: Sequence[Closure], not_before: float
) -> Start | None:
    """Return None if no run of expected endings frees enough. Other waiting gangs count only as `closures`."""
    if not (choices := _minimums_of(handle, gang)):
        return None
    ahead, least = endings(handle, gang), requests_of(choices[0])
    if _enough_by_sums(handle, ahead, least, in_the_way(limits, least)) is None:
        return None
    if placeholders.expand(handle.cluster, gang):
        choices = _minimums_of(handle, gang)
    starts = (_start_with(handle, gang, members, ahead, limits, closures, not_before) for members in choices)
    return min(filter(None, starts), key=lambda start: start.time, default=None)


def _start_with(
    handle: Handle,
    gang: Gang,
    members: list[Member],
    ahead: Sequence[Ending],
    limits: Sequence[Limit],
    closures: Sequence[Closure],
    not_before: float,
) -> Start | None:
    needed = requests_of(members)
    limits = in_the_way(limits, needed)
    if (enough_at := _enough_by_sums(handle, ahead, needed, limits)) is None:
        return None

    def ended_by(time: float) -> Sequence[Ending]:
        return ahead[: bisect_right(ahead, time, key=lambda each: each.time)]

    def overlapping(time: float) -> list[Closure]:
        end = time + (gang.estimate or 0)
        return [each for each in closures if time < each.end and (each.start < end or each.start <= time)]

    def place(heeded: list[Closure], time: float) -> CapacityByRow | None:
        return _place_after(handle, gang, members, ended_by(time), heeded)

    first = max(enough_at, not_before)
    times = {first, *(each.time for each in ahead), *(each.end for each in closures)}
    for heeded, stretch in groupby(sorted(each for each in times if first <= each < math.inf), overlapping):
        if found := _first_that_fits(list(stretch), partial(place, heeded)):
            time, rows = found
            guesses = [each for each in ended_by(time) if each.guessed]
            overdue = any(each.time == time and each.gang.estimate is not None for each in guesses)
            return Start(time, bool(guesses), overdue, needed, rows, admissible=not limits)
    return None


def needed_by(handle: Handle, gang: Gang, *, at_most: bool = False) -> Amounts:
    """Return what the rest of its minimum asks for. That is mostly all its pending pods, whose sum is at hand.

    Of two ways to make up the minimum, this is the smaller, or the larger if `at_most`.
    """
    members = gang.members
    if members.minimum.pods - members.counted == members.states[PENDING]:
        return {resource: amount for resource, amount in members.asked.items() if amount}
    choices = _minimums_of(handle, gang)
    return requests_of(choices[-1 if at_most else 0]) if choices else {}


def _minimums_of(handle: Handle, gang: Gang) -> list[list[Member]]:
    return minimums(gang, in_order(handle, gang, gang.members.pending))


def in_the_way(limits: Sequence[Limit], needed: Amounts) -> list[Limit]:
    return [limit for limit in limits if needed.get(limit.resource, 0) > max(0, limit.left)]


def _first_that_fits(
    times: list[float], place: Callable[[float], CapacityByRow | None]
) -> tuple[float, CapacityByRow] | None:
    """While the same closures are in the way, capacity only grows with time, so the times can be bisected."""
    if rows := place(times[0]):
        return times[0], rows
    if len(times) == 1 or place(times[-1]) is None:
        return None
    time = times[bisect_left(times, True, lo=1, hi=len(times) - 1, key=lambda each: place(each) is not None)]
    return (time, rows) if (rows := place(time)) else None


def _enough_by_sums(handle: Handle, ahead: Sequence[Ending], needed: Amounts, limits: Sequence[Limit]) -> float | None:
    on_nodes = {resource: amount - handle.nodes.free(resource) for resource, amount in needed.items()}
    in_queues = {limit: needed[limit.resource] - limit.left for limit in limits}
    for count in range(len(ahead) + 1):
        if all(lacking <= 0 for lacking in (*on_nodes.values(), *in_queues.values())):
            return ahead[count - 1].time if count else handle.cluster.now
        for ending in ahead[count : count + 1]:
            held = ending.gang.usage.allocated
            for resource in on_nodes:
                on_nodes[resource] -= held.get(resource, 0)
            for limit in limits:
                in_queues[limit] -= held.get(limit.resource, 0) if limit.pool in ending.gang.pools else 0
    return None


def _place_after(
    handle: Handle, gang: Gang, members: list[Member], ended: Sequence[Ending], closures: Sequence[Closure]
) -> CapacityByRow | None:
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
    for row, amounts in (each for closure in closures for each in closure.capacity.items()):
        add_to(freed.setdefault(row, {}), amounts, -1)
    rows: CapacityByRow = {}
    with transaction.supposing_free(freed):
        placer = Placer(handle, transaction, gang, View.FUTURE, bias=-_LEAVES_IDLE_NODES_TO_OTHERS * idleness)
        for member in () if placer.place(members) else members:
            add_to(rows.setdefault(member.row, {}), member.signature.requests)
        for hook in handle.hooks.also_kept if rows else ():
            for row, amounts in hook(members).items():
                add_to(rows[row], amounts)
        transaction.undo()
    return rows or None
