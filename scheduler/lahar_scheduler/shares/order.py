"""Whose turn it is: among queues, and among the gangs of one."""

import math
from collections.abc import Mapping
from typing import Any

from lahar_scheduler.shares.dominant import dominant_share, standings
from lahar_scheduler.shares.past_use import burden
from lahar_scheduler.shares.sizing import share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

Order = tuple[Any, ...]


def gang_order(cluster: Cluster, gang: Gang) -> Order:
    """The plugins decide, in the order of the file. A partly placed gang leads those of its priority."""
    policy = cluster.policy
    whole = not gang.partial
    order: list[Any] = [] if "priority" in policy.job_order else [whole]
    for plugin in policy.job_order:
        match plugin:
            case "priority":
                order += [-gang.priority, whole]
            case "gang":
                order.append(gang.ready and gang.counted > 0)
            case "drf":
                order.append(dominant_share(gang.usage.allocated, cluster.nodes.total))
            case "sla":
                order.append(math.inf if gang.sla_deadline is None else gang.sla_deadline)
    if policy.reservations and policy.reservations.shortest_first:
        # Among equal estimates the larger gang goes first: it finds a gap less often.
        size = dominant_share(gang.min_resources, cluster.nodes.total)
        order.append((math.inf, 0) if gang.estimate is None else (gang.estimate, -size))
    return (*order, gang.created, gang.key)


def first_queue(cluster: Cluster, heads: Mapping[QueueNode, Gang]) -> QueueNode:
    """Choose among queues, given the gang that is next in each."""
    if len(heads) == 1:
        return next(iter(heads))
    shares, tree = cluster.policy.shares, cluster.policy.drf_tree
    ranked = standings(cluster, {}) if tree and tree.orders else {}

    def order(queue: QueueNode) -> Order:
        mends = heads[queue].partial
        if not (shares and shares.orders):
            return not mends, ranked.get(queue, ()), burden(cluster, queue), _seniority(queue)
        branches = reversed(queue.path[:-1]) if shares.hierarchical else [queue]
        by_share = [(share(each) + burden(cluster, each), not each.deserved, *_seniority(each)) for each in branches]
        return -queue.queue.spec.priority, not (mends and share(queue) < 1), ranked.get(queue, ()), by_share

    return min(heads, key=order)


def _seniority(queue: QueueNode) -> tuple[float, str]:
    return queue.queue.metadata.created, queue.name
