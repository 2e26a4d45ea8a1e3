"""Whether a gang is admitted to its queue, and so may have pods and count on capacity."""

import math
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Cause, Failure, devices_first, inadmissible, number, on_no_node, quantity
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import Budget
from lahar_scheduler.preemption.prospects import could_evict_enough
from lahar_scheduler.shares.guarantees import covering, judged_by
from lahar_scheduler.shares.limits import capabilities
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.queues import QueueNode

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
    if _could_evict(handle, gang, short):
        return Ruling.GRANTED, None
    decisive = next((each for each in short if each.taken + each.needed > each.budget.amount), None)
    explain = partial(_explain, handle.nodes, gang, decisive or short[0])
    refusal = Failure(explain, inadmissible=short[0].needed > short[0].budget.amount)
    return (None if decisive else Ruling.IF_IT_FITS), refusal


def most_admitted(handle: Handle, gang: Gang, queue: QueueNode) -> Amounts:
    """Return the largest minResources with which a gang like this one could be admitted without evicting."""
    most: Amounts = {}
    for budget, _, taken, _ in _accounts(handle, gang, queue, _last_tier(handle, gang)):
        most[budget.resource] = math.ceil(min(budget.amount - taken, most.get(budget.resource, math.inf)))
    return most


def vote_on_start(handle: Handle, gang: Gang, queue: QueueNode) -> Failure | None:
    """A gang that starts with a part of its minResources, as a driver does, must leave others' promises alone.

    Two such gangs could otherwise each hold what the other's next pods need.
    """
    asked, last_tier = gang.members.asked, _last_tier(handle, gang)
    in_part = any(amount > asked.get(name, 0) for name, amount in gang.min_resources.items())
    if gang.job or gang.members.counted or not (in_part and _has_voters(handle, last_tier)):
        return None
    nodes, own = handle.nodes, _promised_to(gang)
    totals = {name: nodes.total.get(name, 0) for name in gang.min_resources}
    cluster = [Budget(queue.path[-1], name, n, n - nodes.free(name), counts_elastic=True) for name, n in totals.items()]
    kept = handle.guarantees.limits(gang) if handle.guarantees else ()
    cluster += (Budget.of(each)._replace(held=each.amount - each.left, counts_elastic=True) for each in kept)
    short = []
    for account in _accounts(handle, gang, queue, last_tier, cluster):
        budget = account.budget
        to_others = account.taken - budget.held - own.get(budget.resource, 0)
        if to_others > 0 and budget.held + to_others + account.needed > budget.amount:
            short.append(account._replace(taken=budget.held + to_others, hoped=0))
    if not short or _could_evict(handle, gang, short):
        return None
    return Failure(partial(_explain, nodes, gang, short[0]), inadmissible=True)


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


def _accounts(
    handle: Handle, gang: Gang, queue: QueueNode, last_tier: float, more: Iterable[Budget] = ()
) -> Iterator[_Account]:
    """Yield the stated limits first; then, resource by resource, what follows from the size of the cluster."""
    needed = gang.min_resources
    # A capability holds with any plugins. A plugin that divides the cluster brings it in with its own vote.
    alone = handle.hooks.shares is None and _has_voters(handle, last_tier)
    budgets = list(map(Budget.of, capabilities(queue))) if alone else []
    budgets += (each for tier, hook in handle.hooks.budgets if tier <= last_tier for each in hook(gang, queue))
    budgets += more
    if handle.cluster.withheld.grants_nodes_to(gang):
        budgets = [each for each in budgets if not (each.limit and each.limit.is_a_share)]
    positions = {resource: position for position, resource in enumerate(devices_first(needed))}
    relevant = (each for each in budgets if each.resource in needed)
    overruled = _above_its_guarantee(gang, queue) if handle.guarantees else []
    for budget in sorted(relevant, key=lambda each: -1 if each.limit else positions[each.resource]):
        pool, resource = budget.pool, budget.resource
        if pool in overruled:
            yield _Account(budget, needed[resource], budget.held, 0)
        else:
            taken = budget.held + pool.promised.get(resource, 0)
            yield _Account(budget, needed[resource], taken, pool.hoped.get(resource, 0))


def _above_its_guarantee(gang: Gang, queue: QueueNode) -> list[QueueNode]:
    """Return the levels above a guarantee that has room for the gang. Their promises to others do not bind it."""
    needed, own = gang.min_resources, _promised_to(gang)
    for level in covering(queue, needed):
        if all(
            level.usage.allocated.get(name, 0) + level.promised.get(name, 0) - own.get(name, 0) + needed[name]
            <= level.guaranteed.get(name, 0)
            for name in judged_by(level.guaranteed, needed)
        ):
            return level.path[1:]
    return []


def _promised_to(gang: Gang) -> Amounts:
    return gang.entry.unmet if gang.entry and not gang.entry.blocked else {}


def _could_evict(handle: Handle, gang: Gang, short: list[_Account]) -> bool:
    if any(each.needed > each.budget.amount for each in short):
        return False
    lacking = np.array([each.taken + each.needed - each.budget.amount for each in short])
    return could_evict_enough(
        handle,
        gang,
        lacking,
        freed=lambda one: np.array([_freed(one, each.budget) for each in short]),
        at_most=lambda one: np.array([_held_or_promised(one, each.budget.resource) for each in short]),
    )


def _held_or_promised(theirs: Gang, resource: str) -> int:
    return theirs.entry.held.get(resource, 0) + theirs.entry.unmet.get(resource, 0) if theirs.entry else 0


def _freed(theirs: Gang, budget: Budget) -> float:
    """Return what the pods that a gang has lost in a trial took of the budget. Its entry is as it was before."""
    resource, entry = budget.resource, theirs.entry
    if entry is None or budget.pool not in theirs.pools:
        return 0
    held = theirs.usage.allocated.get(resource, 0)
    promised = 0 if entry.blocked or theirs.usage.allocated.get(PODS) else entry.unmet.get(resource, 0)
    if budget.counts_elastic:
        return promised + entry.held.get(resource, 0) - held
    return promised + max(0, entry.firm.get(resource, 0) - held)


def _explain(nodes: NodeTable, gang: Gang, account: _Account) -> Wait:
    resource, needed = account.budget.resource, account.needed
    if limit := account.budget.limit:
        wait = limit.explain(gang, limit, needed, account.taken + account.hoped)
        phrase = f" (queue resource quota insufficient: insufficient {resource})"  # Volcano's, which people search for.
        message = wait.message + phrase * isinstance(limit.pool, QueueNode)
        if needed <= limit.amount and (unmet := account.taken - account.budget.held):
            message += f"; that counts {quantity(resource, unmet)} promised to admitted jobs"
        return Wait(wait.cause, message, wait.remedy)
    total, free = nodes.total.get(resource, 0), nodes.free(resource)
    wanted = f"needs {quantity(resource, needed)}; the cluster has"
    if needed > total:
        message = f"{wanted} {number(resource, total)} in all (Insufficient {resource})"
        if not total:
            return on_no_node(resource, nodes.total, message)
        return Wait(Cause.TOO_LARGE, message, "Lower minResources, or add nodes.")
    promised = ", which admitted jobs are about to take" if free >= needed else ""
    found = f"{number(resource, free)} free of {number(resource, total)}{promised}"
    message = f"{wanted} {found} (resource in cluster is overused: overused {resource})"
    return Wait(Cause.RESOURCES, message, "Wait for other jobs to finish, or add nodes.")
