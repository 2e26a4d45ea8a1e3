"""A gang that is larger than its queue's whole share would never fit in it, or would be reclaimed as it starts.

In line it may pass the share, and it is then safe from reclaim for a while.
"""

import math

from lahar_api.quantities import PODS, Amounts, sum_of
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


def stretched(limits: list[Limit], gang: Gang, needed: Amounts) -> list[Limit]:
    """Return the limits, with each soft one raised so that the gang fits once its pool holds nothing else."""
    size = _size(gang, needed)
    return [_raised(each, size[each.resource]) if _too_low(each, size) else each for each in limits]


def may_start_from(handle: Handle, gang: Gang, limits: list[Limit], needed: Amounts) -> float:
    """Return now, unless the gang would pass a share whose queue must first make up for the last one that did."""
    now, size = handle.cluster.now, _size(gang, needed)
    if any(_too_low(each, size) for each in limits):
        return max(now, _repaid_at(handle, gang))
    if handle.hooks.may_pass_share_from and _invites_reclaim(handle, gang, size) and is_contested(handle, gang.queue):
        return max(now, _repaid_at(handle, gang))  # Nodes would gather for it only to be taken back.
    return now


def needs_protection(handle: Handle, gang: Gang, needed: Amounts) -> bool:
    """Whether a gang that starts from the line is to be safe from reclaim, although no share limits it."""
    return _invites_reclaim(handle, gang, _size(gang, needed)) and _repaid_at(handle, gang) <= handle.cluster.now


def is_contested(handle: Handle, queue: QueueNode | None) -> bool:
    return any(other.waiting for other in handle.cluster.queues if other is not queue)


def _size(gang: Gang, needed: Amounts) -> Amounts:
    """A gang that has lost some of its pods still holds the others."""
    return sum_of((needed, gang.usage.allocated)) if gang.members.placed else needed


def _repaid_at(handle: Handle, gang: Gang) -> float:
    return min((hook(gang) for hook in handle.hooks.may_pass_share_from), default=math.inf)


def _invites_reclaim(handle: Handle, gang: Gang, size: Amounts) -> bool:
    """A queue that deserves nothing lives on what others leave, so it has no share to pass."""
    if not (handle.policy.evicts_across_queues and handle.hooks.reclaim and gang.queue):
        return False
    dues = {name: due for name, due in gang.queue.deserved.items() if size.get(name) and name != PODS}
    larger = all(dues.values()) and any(size[name] > due for name, due in dues.items())
    return larger and not handle.cluster.withheld.grants_nodes_to(gang)


def _raised(share: Limit, amount: int) -> Limit:
    return share._replace(amount=amount, explain=lambda gang, _, needed, used: share.explain(gang, share, needed, used))


def _too_low(limit: Limit, size: Amounts) -> bool:
    return limit.soft and limit.amount < size.get(limit.resource, 0)
