"""Who goes first: among the tenants' queues, and among the gangs of one."""

from collections.abc import Mapping
from heapq import nsmallest

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_FEWEST_OF_A_PERSON = 4


def gang_order(handle: Handle, gang: Gang) -> SortKey:
    hooks = handle.hooks
    whole = hooks.ranks_partial_gangs or not gang.partial
    return whole, *(part for hook in hooks.gang_order for part in hook(gang)), gang.created, gang.key


def own_order(handle: Handle, gang: Gang) -> SortKey:
    """Order one person's gangs. Unlike `gang_order`, this stays true while others are placed, so it can be stored."""
    hooks = handle.hooks
    whole = hooks.ranks_partial_gangs or not gang.partial
    firm, ties = ([part for hook in some for part in hook(gang)] for some in (hooks.own_order, hooks.tie_order))
    return whole, *firm, -gang.top, *ties, gang.created, gang.key


def waiting_by_turn(handle: Handle, queue: QueueNode, count: int) -> dict[Gang, float]:
    """Return the first waiting gangs, with the shares of their people: by priority, then by that, then by age."""
    by_key, share = handle.cluster.gangs.by_key, handle.hooks.person_share
    if share is None:
        return {by_key[key]: 0 for _, _, key in queue.waiting.ranks[:count]}
    each, ranks = max(_FEWEST_OF_A_PERSON, count // max(1, len(queue.waiting_of))), []
    for own in queue.waiting_of.values():
        held = share(by_key[own.ranks[0][2]], {})
        ranks += [(priority, held, created, key) for priority, created, key in own.ranks[:each]]
    return {by_key[key]: held for _, held, _, key in nsmallest(count, ranks)}


def has_the_turn(handle: Handle, gang: Gang, other: Gang) -> bool:
    """Whether the gang's person holds less than the other's, and would still hold no more once it has started."""
    share = handle.hooks.person_share
    if not (share and gang.queue is other.queue and gang.priority == other.priority):
        return False
    theirs = share(other, {})
    return share(gang, {}) < theirs and share(gang, gang.members.asked) <= theirs


def first_queue(handle: Handle, heads: Mapping[QueueNode, Gang]) -> QueueNode:
    """Choose among queues, given the gang that is next in each."""
    if len(heads) == 1:
        return next(iter(heads))
    hooks = handle.hooks
    share, tables = hooks.share, [hook() for hook in hooks.queue_order]

    def handicap(queue: QueueNode) -> float:
        return sum(hook(queue) for hook in hooks.queue_handicap)

    def order(queue: QueueNode) -> SortKey:
        completes_a_gang, ranks = heads[queue].partial, [table.get(queue, ()) for table in tables]
        if not (share and hooks.shares):
            return not completes_a_gang, ranks, handicap(queue), _seniority(queue)
        branches = reversed(queue.path[:-1]) if hooks.shares.hierarchical else [queue]
        by_share = [(share(each) + handicap(each), not each.deserved, *_seniority(each)) for each in branches]
        return -queue.queue.spec.priority, not (completes_a_gang and share(queue) < 1), ranks, by_share

    return min(heads, key=order)


def _seniority(queue: QueueNode) -> tuple[float, str]:
    return queue.queue.metadata.created, queue.name
