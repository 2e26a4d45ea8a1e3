"""Limits on what a queue, or another pool of gangs, holds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts, add_to
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, Failure, number, quantity
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import Pool, QueueNode

_MOST_COUNTED_AHEAD = 20  # Further back, a job's place would change its message with every job that starts.


class Limit(NamedTuple):
    pool: Pool
    resource: str
    amount: float
    explain: Callable[[Gang, "Limit", int, float], Wait]  # Is given what the gang needs, and what is in use.
    soft: bool = False  # A gang may pass it if the capacity would otherwise be idle.
    for_guarantees: bool = False  # It keeps what is guaranteed to other queues.

    @property
    def left(self) -> float:
        return self.amount - self.pool.usage.allocated.get(self.resource, 0)

    @property
    def is_a_share(self) -> bool:
        """Whether it follows from what other queues are due, and was not set by anybody."""
        return self.soft or self.for_guarantees


def capabilities(queue: QueueNode) -> Iterator[Limit]:
    for level in queue.path:
        for resource, amount in level.capability.items():
            yield Limit(level, resource, amount, _explain_capability)


def guarantee_limits(queue: QueueNode, total: Amounts) -> Iterator[Limit]:
    """A limit that is only the size of the cluster is left out: the nodes say that better."""
    for level, parent in zip(queue.path, queue.path[1:], strict=False):
        for resource, amount in level.real_capability.items():
            if amount < min(parent.real_capability[resource], level.capability.get(resource, total[resource])):
                yield Limit(level, resource, amount, _explain_guarantees, for_guarantees=True)


def exceeded(limits: Sequence[Limit], needed: Amounts) -> list[Limit]:
    return [limit for limit in limits if limit.resource in needed and needed[limit.resource] > limit.left]


def over_limit(gang: Gang, limits: Sequence[Limit], members: Sequence[Member]) -> Failure | None:
    """Check that the members may be added to the pools. The culprits are those that overflow one."""
    if not limits:
        return None
    needed = requests_of(members)
    passed = exceeded(limits, needed)
    if not passed:
        return None
    taken: Amounts = {}
    culprits = []
    for member in members:
        requests = member.signature.requests
        asked = (each for each in passed if each.resource in requests)
        if any(taken.get(each.resource, 0) + requests[each.resource] > each.left for each in asked):
            culprits.append(member)
        else:
            add_to(taken, requests)
    limit = passed[0]
    return Failure(partial(limit.explain, gang, limit, needed[limit.resource], limit.amount - limit.left), culprits)


def outgrown(gang: Gang, limits: Sequence[Limit], members: Sequence[Member], asked: Amounts) -> Failure | None:
    """Check members that have just got their nodes, as the devices there may count for more than they asked for."""
    got = requests_of(members)
    for limit in limits:
        if not limit.soft and limit.left < 0 and (needed := got.get(limit.resource, 0)) > asked.get(limit.resource, 0):
            return Failure(partial(limit.explain, gang, limit, needed, limit.amount - limit.left - needed), members)
    return None


def in_use_and_needed(resource: str, needed: int, used: float) -> str:
    return f"{number(resource, used)} in use and {number(resource, needed)} more needed"


def jobs_ahead(gang: Gang) -> str:
    ahead = gang.queue.waiting.ahead_of(gang.waiting_rank) if gang.queue else 0
    if ahead > _MOST_COUNTED_AHEAD:
        return f"; more than {_MOST_COUNTED_AHEAD} jobs are ahead"
    return f"; {plural(ahead, 'job')} {'is' if ahead == 1 else 'are'} ahead" if ahead else ""


def _explain_capability(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    return _explain(gang, limit, needed, used, "", f"raise the capability of queue {limit.pool.name}")


def _explain_guarantees(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    why = " (the rest is guaranteed to other queues)"
    return _explain(gang, limit, needed, used, why, "lower the other guarantees")


def _explain(gang: Gang, limit: Limit, needed: int, used: float, why: str, remedy: str) -> Wait:
    name, resource = limit.pool.name, limit.resource
    size = quantity(resource, limit.amount)
    if needed > limit.amount:
        message = f"needs {quantity(resource, needed)}, more than queue {name}'s limit of {size}{why}"
        return Wait(Cause.QUEUE_LIMIT, message, f"Ask for less, or {remedy}.")
    message = f"queue {name} is at its limit of {size}{why}, with {in_use_and_needed(resource, needed, used)}"
    return Wait(Cause.QUEUE_LIMIT, message + jobs_ahead(gang), f"Wait for jobs in the queue to finish, or {remedy}.")
