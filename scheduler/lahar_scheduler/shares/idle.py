"""Lending capacity that would otherwise be idle to gangs that are over their queues' shares."""

from collections.abc import Iterator

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Cause, quantity
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


def fits_by_sums(cluster: Cluster, gang: Gang) -> bool:
    return all(amount <= cluster.nodes.free(name) for name, amount in _next_step(gang).items())


def idle_limits(cluster: Cluster, gang: Gang) -> Iterator[Limit]:
    """A queue that waits for a gang within its share keeps the rest of that share, or small jobs would starve it.

    A rest that is too small for any of its gangs is lent. A queue that holds nothing may always start one gang.
    """
    own = gang.queue
    assert own
    if not own.usage.allocated.get(PODS):
        return
    asked = [name for name, amount in gang.members.asked.items() if amount and name != PODS]
    free = {name: cluster.nodes.usable_free(name) for name in asked}
    owed = [queue for queue in cluster.queues if queue is not own and _waits_within_its_share(cluster, queue, asked)]
    for name in asked:
        if kept := sum(max(0, _rest(queue, name)) for queue in owed):
            yield Limit(own, name, own.usage.allocated.get(name, 0) + free[name] - kept, _explain)


def is_contended(handle: Handle, gang: Gang) -> bool:
    """Whether shares keep the gang's queue from some of what it asks for."""
    queue, shares = gang.queue, handle.hooks.shares
    if not (queue and shares and shares.follows_demand and len(queue.gang_keys) < len(handle.cluster.gangs.by_key)):
        return False
    return any(amount < queue.request.get(name, 0) for name, amount in queue.deserved.items())


def _waits_within_its_share(cluster: Cluster, queue: QueueNode, resources: list[str]) -> bool:
    return any(_rest(queue, name) > 0 for name in resources) and any(
        all(amount <= _rest(queue, name) for name, amount in _next_step(gang).items() if amount and name != PODS)
        for gang in cluster.gangs.of_queue(queue)
        if gang.members.pending and not gang.lifecycle.left_out_of_shares
    )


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
