"""The limits on what a queue holds, at every level of the tree."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts, add_to, sum_of
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, Failure, number, quantity
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.queues import QueueNode

_MOST_COUNTED_AHEAD = 20  # Further back, a job's place would change its message with every job that starts.


class Limit(NamedTuple):
    queue: QueueNode
    resource: str
    amount: float
    source: Literal["capability", "guarantees", "share"]

    @property
    def room(self) -> float:
        return self.amount - self.queue.usage.allocated.get(self.resource, 0)


def capabilities(queue: QueueNode) -> Iterator[Limit]:
    for level in queue.path:
        for resource, amount in level.capability.items():
            yield Limit(level, resource, amount, "capability")


def limits_of(cluster: Cluster, queue: QueueNode, *, with_share: bool = True) -> list[Limit]:
    """A limit that is only the size of the cluster is left out: the nodes say that better."""
    limits = list(capabilities(queue))
    shares, total = cluster.policy.shares, cluster.nodes.total
    if shares is None or not shares.limits:
        return limits
    for level, parent in zip(queue.path, queue.path[1:], strict=False):
        for resource, amount in level.real_capability.items():
            if amount < min(parent.real_capability[resource], level.capability.get(resource, total[resource])):
                limits.append(Limit(level, resource, amount, "guarantees"))
    if with_share and shares.kind == "proportion":
        for resource, deserved in queue.deserved.items():
            if resource != PODS and deserved < queue.real_capability[resource]:
                limits.append(Limit(queue, resource, deserved, "share"))
    return limits


def over_limit(gang: Gang, limits: Sequence[Limit], members: Sequence[Member]) -> Failure | None:
    """Check that the members may be added to the queue. The culprits are those that overflow it."""
    if not limits:
        return None
    needed = sum_of(member.shape.requests for member in members)
    passed = [limit for limit in limits if limit.resource in needed and needed[limit.resource] > limit.room]
    if not passed:
        return None
    taken: Amounts = {}
    culprits = []
    for member in members:
        requests = member.shape.requests
        if any(
            taken.get(each.resource, 0) + requests[each.resource] > each.room
            for each in passed
            if each.resource in requests
        ):
            culprits.append(member)
        else:
            add_to(taken, requests)
    limit = passed[0]
    used = limit.amount - limit.room
    return Failure(partial(explain_limit, gang, limit, needed[limit.resource], used), culprits)


def explain_limit(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    name, resource = limit.queue.name, limit.resource
    size = quantity(resource, limit.amount)
    wanted = f"{number(resource, used)} in use and {number(resource, needed)} more needed"
    if limit.source == "share":
        return _over_share(gang, limit, needed, f"queue {name} has a fair share of {size}, with {wanted}")
    remedy = f"raise the capability of queue {name}" if limit.source == "capability" else "lower the other guarantees"
    why = "" if limit.source == "capability" else " (the rest is guaranteed to other queues)"
    if needed > limit.amount:
        message = f"needs {quantity(resource, needed)}, more than queue {name}'s limit of {size}{why}"
        return Wait(Cause.QUEUE_LIMIT, message, f"Ask for less, or {remedy}.")
    message = f"queue {name} is at its limit of {size}{why}, with {wanted}{_ahead(gang)}"
    return Wait(Cause.QUEUE_LIMIT, message, f"Wait for jobs in the queue to finish, or {remedy}.")


def _over_share(gang: Gang, limit: Limit, needed: int, message: str) -> Wait:
    root, resource = limit.queue.path[-1], limit.resource
    total, held = root.real_capability.get(resource, 0), root.usage.allocated.get(resource, 0)
    remedy = "Wait for jobs to finish, or raise the queue's weight."
    if needed > total - held:
        message += f"; running jobs leave {number(resource, total - held)} of {number(resource, total)}"
        remedy = "Wait for jobs to finish. A higher weight for the queue helps only with the reclaim action."
    return Wait(Cause.FAIR_SHARE, message + _ahead(gang), remedy)


def _ahead(gang: Gang) -> str:
    ahead = gang.queue.waiting.ahead_of(gang.waiting_rank) if gang.queue else 0
    if ahead > _MOST_COUNTED_AHEAD:
        return f"; more than {_MOST_COUNTED_AHEAD} jobs are ahead"
    return f"; {plural(ahead, 'job')} {'is' if ahead == 1 else 'are'} ahead" if ahead else ""
