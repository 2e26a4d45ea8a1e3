"""Whether a gang is admitted, and so may have pods and count on room."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts, add_to, format_amount, parse_amounts, sum_of
from lahar_api.requests import quota_usage
from lahar_scheduler.causes import Cause, Failure, devices_first, number, quantity, sideline
from lahar_scheduler.policy import Vote
from lahar_scheduler.shares.limits import Limit, capabilities, explain_limit, limits_of
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

MOST_HOPELESS_ADMITTED = 10  # In each queue. Their pods are what an autoscaler sees.
MOST_HOPELESS_PODS = 2000  # Of one such job. More would only burden the API server.


class Ruling(Enum):
    GRANTED = auto()
    IF_IT_FITS = auto()  # Only gangs that cannot start stand in its way.


class _Account(NamedTuple):
    """What is spoken for out of some amount."""

    limit: Limit | None  # None for the cluster itself.
    resource: str
    amount: float
    taken: float
    hoped: float
    evictable: float


def vote(cluster: Cluster, gang: Gang, queue: QueueNode) -> tuple[Ruling | None, Failure | None]:
    """Return the verdict, and what stands against the gang unless it is granted."""
    votes = _votes(cluster, gang)
    if "resourcequota" in votes and (refusal := _over_quota(cluster, gang)):
        return None, refusal
    needed = gang.min_resources
    short = [
        each
        for each in _accounts(cluster, gang, queue, votes)
        if each.taken + each.hoped + needed[each.resource] > each.amount
    ]
    if not short:
        return Ruling.GRANTED, None
    decisive = next((each for each in short if each.taken - each.evictable + needed[each.resource] > each.amount), None)
    if decisive is None and any(each.evictable for each in short):
        return Ruling.GRANTED, None
    refusal = Failure(
        partial(_explain, cluster, gang, decisive or short[0]), sidelines=needed[short[0].resource] > short[0].amount
    )
    return (None if decisive else Ruling.IF_IT_FITS), refusal


def vote_on_hopeless(cluster: Cluster, gang: Gang, queue: QueueNode, why: Wait) -> Failure | None:
    """A gang that cannot fit even the empty cluster holds no quota, so only a few are let in."""
    for limit in capabilities(queue):
        if (needed := gang.min_resources.get(limit.resource, 0)) > limit.amount:
            return Failure(partial(explain_limit, gang, limit, needed, 0), sidelines=True)
    if "resourcequota" in _votes(cluster, gang) and (refusal := _over_quota(cluster, gang)):
        return refusal
    if gang.job and gang.job.spec.replicas > MOST_HOPELESS_PODS:
        return _unseen(why, f"it has more than {MOST_HOPELESS_PODS} replicas")
    if not cluster.policy.votes:
        return None
    if queue.admitted_hopeless >= MOST_HOPELESS_ADMITTED:
        return _unseen(why, f"{MOST_HOPELESS_ADMITTED} other jobs of its queue wait for new nodes")
    for level, resource, amount, _ in capabilities(queue):
        if resource in gang.min_resources and level.hopeless.get(resource, 0) + gang.min_resources[resource] > amount:
            return _unseen(why, f"other jobs that wait for new nodes would fill the capability of queue {level.name}")
    return None


def _unseen(why: Wait, because: str) -> Failure:
    return sideline(Cause(why.cause), f"{why.message}; no autoscaler is asked, as {because}", why.remedy)


def is_overdue(cluster: Cluster, gang: Gang) -> bool:
    return gang.sla_deadline is not None and cluster.now >= gang.sla_deadline


def _votes(cluster: Cluster, gang: Gang) -> frozenset[Vote]:
    policy = cluster.policy
    return policy.votes - policy.sla.overrules if policy.sla and is_overdue(cluster, gang) else policy.votes


def _accounts(cluster: Cluster, gang: Gang, queue: QueueNode, votes: frozenset[Vote]) -> Iterator[_Account]:
    policy, root = cluster.policy, queue.path[-1]
    resources = devices_first(gang.min_resources)
    evictable = _evictable(cluster, gang, queue)
    # A capability holds with any plugins, so it has a say whenever there is a vote.
    limits = limits_of(cluster, queue, with_share=False) if "shares" in votes else []
    if votes and not policy.shares:
        limits = list(capabilities(queue))

    def account(limit: Limit | None, level: QueueNode, resource: str, amount: float, held: float) -> _Account:
        taken = held + level.promised.get(resource, 0)
        return _Account(limit, resource, amount, taken, level.hoped.get(resource, 0), evictable[level].get(resource, 0))

    for limit in limits:
        if limit.resource in gang.min_resources:
            yield account(limit, limit.queue, limit.resource, limit.amount, limit.queue.firm.get(limit.resource, 0))
    for resource in resources:
        total = cluster.nodes.total.get(resource, 0)
        if "shares" in votes:
            yield account(None, queue, resource, total, queue.firm.get(resource, 0))
        if "overcommit" in votes:
            yield account(None, root, resource, total * policy.overcommit_factor, total - cluster.nodes.free(resource))


def _evictable(cluster: Cluster, gang: Gang, queue: QueueNode) -> dict[QueueNode, Amounts]:
    """Return, for each level, the most that the gang could evict below it. Protections are left to the search."""
    policy = cluster.policy
    freed: dict[QueueNode, Amounts] = {level: {} for level in queue.path}
    if any(not each.across_queues for each in policy.evictions):
        rules = policy.preemption
        highest = gang.priority - (not rules.by_share) if rules.by_priority else float("inf")
        lower = [held for priority, held in queue.firm_by_priority.items() if priority <= highest]
        spare = {name: amount - queue.firm.get(name, 0) for name, amount in queue.usage.allocated.items()}
        for level in queue.path:
            add_to(freed[level], sum_of(lower))
        add_to(freed[queue.path[-1]], spare)
    if policy.evicts_across_queues:
        for other in cluster.queues.values():
            held = other.usage.allocated
            borrows = any(amount > other.deserved.get(name, 0) for name, amount in held.items() if name != PODS)
            if other is not queue and other.gangs and borrows and other.queue.spec.reclaimable is not False:
                for level in freed.keys() & other.path:
                    add_to(freed[level], held)
    return freed


def _explain(cluster: Cluster, gang: Gang, account: _Account) -> Wait:
    resource, needed = account.resource, gang.min_resources[account.resource]
    if account.limit:
        wait = explain_limit(gang, account.limit, needed, account.taken + account.hoped)
        return Wait(
            wait.cause, f"{wait.message} (queue resource quota insufficient: insufficient {resource})", wait.remedy
        )
    total, room = cluster.nodes.total.get(resource, 0), cluster.nodes.free(resource)
    wanted = f"needs {quantity(resource, needed)}; the cluster has"
    if needed > total:
        message = f"{wanted} {number(resource, total)} in all (Insufficient {resource})"
        return Wait(Cause.TOO_LARGE, message, "Lower minResources, or add nodes.")
    promised = ", which admitted jobs are about to take" if room >= needed else ""
    found = f"{number(resource, room)} free of {number(resource, total)}{promised}"
    message = f"{wanted} {found} (resource in cluster is overused: overused {resource})"
    return Wait(Cause.RESOURCES, message, "Wait for other jobs to finish, or add nodes.")


def _over_quota(cluster: Cluster, gang: Gang) -> Failure | None:
    namespace = gang.key.partition("/")[0]
    quotas = [each for each in cluster.quotas.get(namespace, {}).values() if each.covers_all_pods]
    if not quotas:
        return None
    needed = _still_to_create(gang)
    coming = sum_of(
        _still_to_create(other)
        for other in cluster.gangs.values()
        if other.admitted and not (other.reached_minimum or other.stalled) and other.key.startswith(f"{namespace}/")
    )
    for quota in sorted(quotas, key=lambda each: each.key):
        used = parse_amounts(quota.status.used)
        for name, hard in sorted(parse_amounts(quota.status.hard or quota.spec.hard).items()):
            taken = used.get(name, 0) + coming.get(name, 0)
            if name in needed and taken + needed[name] > hard:
                sizes = ", ".join(
                    f"{word}: {name}={format_amount(name, amount)}"
                    for word, amount in (("requested", needed[name]), ("used", taken), ("limited", hard))
                )
                message = f"resource quota insufficient, {sizes}, in ResourceQuota {quota.metadata.name}"
                return sideline(Cause.QUOTA, message, "Wait for pods in the namespace to finish, or raise the quota.")
    return None


def _still_to_create(gang: Gang) -> Amounts:
    """Pods that exist are in the quota's own count."""
    rest = parse_amounts(gang.spec.min_resources)
    for member in gang.members:
        if member.real and not member.pod.finished:
            add_to(rest, quota_usage(member.pod), -1)
    return {name: amount for name, amount in rest.items() if amount > 0}
