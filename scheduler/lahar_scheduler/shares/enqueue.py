"""Whether a gang is admitted to its queue, and so may have pods and count on capacity."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts, add_to, sum_of
from lahar_scheduler.causes import Cause, Failure, devices_first, inadmissible, number, quantity
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import Budget
from lahar_scheduler.shares.limits import capabilities
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.queues import Pool, QueueNode

MOST_INFEASIBLE_ADMITTED = 10  # In each queue. Their pods are what an autoscaler sees.
MOST_INFEASIBLE_PODS = 2000  # Of one such job. More would only burden the API server.


class Ruling(Enum):
    GRANTED = auto()
    IF_IT_FITS = auto()  # Only gangs that cannot start stand in its way.


class _Account(NamedTuple):
    """What is spoken for out of a budget."""

    budget: Budget
    needed: int
    taken: float  # Held, or promised to admitted gangs.
    hoped: float


def vote(handle: Handle, gang: Gang, queue: QueueNode) -> tuple[Ruling | None, Failure | None]:
    """Return the verdict, and what stands against the gang unless it is granted."""
    last_tier = _last_tier(handle, gang)
    if refusal := _refusal(handle, gang, last_tier):
        return None, refusal
    accounts = _accounts(handle, gang, queue, last_tier)
    short = [each for each in accounts if each.taken + each.hoped + each.needed > each.budget.amount]
    if not short:
        return Ruling.GRANTED, None
    evictable = _evictable(handle, gang, queue)
    freed = [evictable[each.budget.pool].get(each.budget.resource, 0) for each in short]
    beyond = (each for each, n in zip(short, freed, strict=True) if each.taken - n + each.needed > each.budget.amount)
    if (decisive := next(beyond, None)) is None and any(freed):
        return Ruling.GRANTED, None
    explain = partial(_explain, handle.nodes, gang, decisive or short[0])
    refusal = Failure(explain, inadmissible=short[0].needed > short[0].budget.amount)
    return (None if decisive else Ruling.IF_IT_FITS), refusal


def vote_on_infeasible(handle: Handle, gang: Gang, queue: QueueNode, why: Wait) -> Failure | None:
    """A gang that cannot fit even the empty cluster holds no quota, so only a few are let in."""
    for limit in capabilities(queue):
        if (needed := gang.min_resources.get(limit.resource, 0)) > limit.amount:
            return Failure(partial(limit.explain, gang, limit, needed, 0), inadmissible=True)
    if refusal := _refusal(handle, gang, _last_tier(handle, gang)):
        return refusal
    if gang.job and gang.job.spec.replicas > MOST_INFEASIBLE_PODS:
        return _unseen(why, f"it has more than {MOST_INFEASIBLE_PODS} replicas")
    if not _has_voters(handle, math.inf if handle.policy.enqueues else -1):
        return None
    if queue.admitted_infeasible >= MOST_INFEASIBLE_ADMITTED:
        return _unseen(why, f"{MOST_INFEASIBLE_ADMITTED} other jobs of its queue wait for new nodes")
    for pool, resource, amount, *_ in capabilities(queue):
        if resource in gang.min_resources and pool.infeasible.get(resource, 0) + gang.min_resources[resource] > amount:
            return _unseen(why, f"other jobs that wait for new nodes would fill the capability of queue {pool.name}")
    return None


def _unseen(why: Wait, because: str) -> Failure:
    return inadmissible(Cause(why.cause), f"{why.message}; no autoscaler is asked, as {because}", why.remedy)


def _last_tier(handle: Handle, gang: Gang) -> float:
    """Return the last tier whose plugins vote on the gang."""
    if not handle.policy.enqueues:
        return -1
    return min((tier for tier, overrules in handle.hooks.overrules if overrules(gang)), default=math.inf)


def _has_voters(handle: Handle, last_tier: float) -> bool:
    return any(tier <= last_tier for tier, _ in (*handle.hooks.refusal, *handle.hooks.budgets))


def _refusal(handle: Handle, gang: Gang, last_tier: float) -> Failure | None:
    return next(filter(None, (hook(gang) for tier, hook in handle.hooks.refusal if tier <= last_tier)), None)


def _accounts(handle: Handle, gang: Gang, queue: QueueNode, last_tier: float) -> Iterator[_Account]:
    """Yield the stated limits first; then, resource by resource, what follows from the size of the cluster."""
    needed = gang.min_resources
    # A capability holds with any plugins. A plugin that divides the cluster brings it in with its own vote.
    alone = handle.hooks.shares is None and _has_voters(handle, last_tier)
    budgets = list(map(Budget.of, capabilities(queue))) if alone else []
    budgets += (each for tier, hook in handle.hooks.budgets if tier <= last_tier for each in hook(gang, queue))
    if handle.cluster.withheld.grants_nodes_to(gang):
        budgets = [each for each in budgets if not (each.limit and each.limit.is_a_share)]
    positions = {resource: position for position, resource in enumerate(devices_first(needed))}
    relevant = (each for each in budgets if each.resource in needed)
    for budget in sorted(relevant, key=lambda each: -1 if each.limit else positions[each.resource]):
        pool, resource = budget.pool, budget.resource
        taken = budget.held + pool.promised.get(resource, 0)
        yield _Account(budget, needed[resource], taken, pool.hoped.get(resource, 0))


def _evictable(handle: Handle, gang: Gang, queue: QueueNode) -> dict[Pool, Amounts]:
    """Return, for each of its pools, the most that the gang could evict in it. Protections are left to the search."""
    policy = handle.policy
    freed: dict[Pool, Amounts] = {pool: {} for pool in gang.pools}
    if any(not each.across_queues for each in policy.evictions):
        rules = [hook(gang, ()) for _, hook in handle.hooks.preemption]
        offered = max((rule.allows_up_to for rule in rules), default=math.inf)
        highest = min([offered, *(rule.tolerates_up_to for rule in rules)])
        lower = sum_of(held for priority, held in queue.firm_by_priority.items() if priority <= highest)
        elastic = {name: amount - queue.firm.get(name, 0) for name, amount in queue.usage.allocated.items()}
        for amounts in freed.values():
            add_to(amounts, lower)
        add_to(freed[queue.path[-1]], elastic)
    if policy.evicts_across_queues:
        for other in handle.cluster.queues:
            held = other.usage.allocated
            borrows = any(amount > other.deserved.get(name, 0) for name, amount in held.items() if name != PODS)
            if other is not queue and other.gang_keys and borrows and other.queue.spec.reclaimable is not False:
                for level in freed.keys() & other.path:
                    add_to(freed[level], held)
    return freed


def _explain(nodes: NodeTable, gang: Gang, account: _Account) -> Wait:
    resource, needed = account.budget.resource, account.needed
    if limit := account.budget.limit:
        wait = limit.explain(gang, limit, needed, account.taken + account.hoped)
        phrase = f" (queue resource quota insufficient: insufficient {resource})"  # Volcano's, which people search for.
        return Wait(wait.cause, wait.message + phrase * isinstance(limit.pool, QueueNode), wait.remedy)
    total, free = nodes.total.get(resource, 0), nodes.free(resource)
    wanted = f"needs {quantity(resource, needed)}; the cluster has"
    if needed > total:
        message = f"{wanted} {number(resource, total)} in all (Insufficient {resource})"
        return Wait(Cause.TOO_LARGE, message, "Lower minResources, or add nodes.")
    promised = ", which admitted jobs are about to take" if free >= needed else ""
    found = f"{number(resource, free)} free of {number(resource, total)}{promised}"
    message = f"{wanted} {found} (resource in cluster is overused: overused {resource})"
    return Wait(Cause.RESOURCES, message, "Wait for other jobs to finish, or add nodes.")
