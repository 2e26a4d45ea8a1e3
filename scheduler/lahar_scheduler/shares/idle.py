"""Lending capacity that would otherwise be idle to gangs that are over their queues' shares."""

from collections.abc import Iterator

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Cause, quantity
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.feasible_nodes import usable_rows
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import Mask
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.signatures import Signature

# With these causes a gang has found nodes with free capacity, and something else keeps it off them.
_NOT_FOR_CAPACITY = (Cause.AFFINITY, Cause.PORTS, Cause.SPREAD, Cause.VOLUME)


def fits_by_sums(cluster: Cluster, gang: Gang) -> bool:
    return all(amount <= cluster.nodes.free(name) for name, amount in _next_step(gang).items())


def idle_limits(handle: Handle, gang: Gang) -> Iterator[Limit]:
    """A queue that waits for a gang within its share keeps the rest of that share, or small jobs would starve it.

    It keeps no more than is free on the nodes that such gangs may use. A rest that is too small for any of its gangs is
    lent. A queue that holds nothing may always start one gang.
    """
    own, nodes = gang.queue, handle.nodes
    assert own
    if not own.usage.allocated.get(PODS):
        return
    asked = [name for name, amount in gang.members.asked.items() if amount and name != PODS]
    others = (queue for queue in handle.cluster.queues if queue is not own)
    wanted = {queue: _nodes_waited_for(handle, queue) for queue in others if any(_rest(queue, n) > 0 for n in asked)}
    for name in asked if wanted else ():
        free = np.maximum(nodes.column(name).future, 0)
        rests = sum(min(max(0, _rest(queue, name)), int(free.sum(where=mask))) for queue, mask in wanted.items())
        if kept := min(rests, int(free.sum(where=np.logical_or.reduce(list(wanted.values()))))):
            yield Limit(own, name, own.usage.allocated.get(name, 0) + nodes.usable_free(name) - kept, _explain)


def is_contended(handle: Handle, gang: Gang) -> bool:
    """Whether shares keep the gang's queue from some of what it asks for."""
    queue, shares = gang.queue, handle.hooks.shares
    if not (queue and shares and shares.follows_demand and len(queue.gang_keys) < len(handle.cluster.gangs.by_key)):
        return False
    return any(amount < queue.request.get(name, 0) for name, amount in queue.deserved.items())


def _nodes_waited_for(handle: Handle, queue: QueueNode) -> Mask:
    """Return the nodes that may take a gang of the queue which waits for capacity within its share."""
    nodes, seen = handle.nodes, set[Signature]()
    ruled_out = nodes.usable.copy()
    for gang in handle.cluster.gangs.of_queue(queue):
        if _waits_within_its_share(gang, queue) and (
            new := [m for m in gang.members.pending if m.signature not in seen]
        ):
            seen.update(member.signature for member in new)
            ruled_out[usable_rows(handle, new, nodes.rows)] = False
            if not ruled_out.any():
                break
    return nodes.usable & ~ruled_out


def _waits_within_its_share(gang: Gang, queue: QueueNode) -> bool:
    reason = gang.waiting.reason
    if not gang.members.pending or gang.lifecycle.left_out_of_shares or (reason and reason.cause in _NOT_FOR_CAPACITY):
        return False
    return all(amount <= _rest(queue, name) for name, amount in _next_step(gang).items() if amount and name != PODS)


def _rest(queue: QueueNode, resource: str) -> float:
    return queue.deserved.get(resource, 0) - queue.usage.allocated.get(resource, 0)


def _next_step(gang: Gang) -> Amounts:
    """Return the least that the gang needs to place anything."""
    members = gang.members
    if gang.job and members.minimum.pods and not members.counted:
        return gang.min_resources
    count = max(1, members.minimum.pods - members.counted)
    requests = [signature.requests for signature in {member.signature for member in members.pending}]
    return {name: count * min(each.get(name, 0) for each in requests) for name in members.asked} if requests else {}


def _explain(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    message = f"needs {quantity(limit.resource, needed)}, and what is free is the share of other queues that wait"
    return Wait(Cause.FAIR_SHARE, message, "Wait for jobs to finish, or raise the queue's weight.")
