"""Who goes first: among the tenants' queues, and among the gangs of one."""

from collections.abc import Mapping

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


def gang_order(handle: Handle, gang: Gang) -> SortKey:
    hooks = handle.hooks
    whole = hooks.ranks_partial_gangs or not gang.partial
    return whole, *(part for hook in hooks.gang_order for part in hook(gang)), gang.created, gang.key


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
