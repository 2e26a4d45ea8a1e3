"""Keeping guarantees. What a queue does not use of its own is lent only to gangs that reclaim could evict again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Cause, number, quantity
from lahar_scheduler.preemption.marks import is_preemptable
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member, requests_of
from lahar_scheduler.state.queues import Pool, QueueNode


def judged_by(guarantee: Amounts, requests: Amounts) -> list[str]:
    """Return the resources that say whether a guarantee covers some pods.

    If they ask for devices, only those count: a GPU job is not covered by CPUs, nor uncovered for needing a few more.
    """
    devices = [name for name in requests if "/" in name]
    guaranteed = [name for name in devices or requests if name in guarantee and name != PODS]
    return guaranteed or devices


def covering(queue: QueueNode, needed: Amounts) -> list[QueueNode]:
    """Return the levels, from the queue upwards, that would still be within their guarantees with so much more."""
    return [
        level
        for level in queue.path[:-1]
        if level.guaranteed
        and (names := judged_by(level.guaranteed, needed))
        and all(level.usage.allocated.get(name, 0) + needed[name] <= level.guaranteed.get(name, 0) for name in names)
    ]


def covering_next_pods(gang: Gang) -> list[QueueNode]:
    """Return the levels whose guarantees cover the gang's minimum or, once that runs, all its other pods."""
    if gang.queue is None or not any(level.guaranteed for level in gang.queue.path):
        return []
    needed = gang.members.asked if gang.members.counted or not gang.min_resources else gang.min_resources
    return covering(gang.queue, {name: amount for name, amount in needed.items() if amount})


@dataclass(frozen=True)
class Guarantees:
    cluster: Cluster
    reclaims: bool  # The configuration has an action that reclaims, and that may break gangs.
    waives_protections: bool  # Those that tenants can give to their own pods.
    may_protect: Sequence[Callable[[Member], bool]]

    def borrowable(self, gang: Gang) -> frozenset[str]:
        """Return the resources in which the gang may run on what is guaranteed to others."""
        resources = self.cluster.queues.guaranteed_resources
        return frozenset(self._reclaimable(gang, resources) if resources else ())

    def limits(self, gang: Gang) -> Iterator[Limit]:
        """Yield limits on what the gang's queue and its relatives hold together, beside the others' guarantees."""
        queue, asked = gang.queue, gang.members.asked
        assert queue
        resources = self.cluster.queues.guaranteed_resources
        for resource in sorted(resources - self._reclaimable(gang, resources)) if resources else ():
            limits = self._limits(queue, resource, {})
            if not self.reclaims:
                yield from limits
            elif any(limit.left < asked.get(resource, 0) for limit in limits):
                # Evicting a borrower frees nothing under these limits, so their pool must hold none.
                pool = queue if self._is_shut(queue) else Pool(queue.name)
                for limit in self._limits(queue, resource, self._lent(resource)):
                    yield limit._replace(pool=pool, amount=pool.usage.allocated.get(resource, 0) + limit.left)

    def _limits(self, queue: QueueNode, resource: str, lent: Mapping[QueueNode, int]) -> list[Limit]:
        """One limit for the cluster, and one for each ancestor that has a capability."""
        # What each queue cannot be made to give up: that which is not lent, and at least its guarantee.
        held = {each: each.usage.allocated.get(resource, 0) - lent.get(each, 0) for each in self.cluster.queues}
        # What each leaves unused of its own guarantee, or of those below it.
        unused = {each: max(0, each.guaranteed.get(resource, 0) - amount) for each, amount in held.items()}
        for each in reversed([each for each in held if each.children]):
            unused[each] = max(unused[each], sum(map(unused.__getitem__, each.children)))

        limits, own = [], 0
        owners: list[QueueNode] = []
        for level, parent in zip(queue.path, queue.path[1:], strict=False):
            own += unused[level] - sum(unused[child] for child in level.children)
            owners += (child for child in parent.children if child is not level and unused[child])
            bounds = [parent.capability[resource] - held[parent]] if resource in parent.capability else []
            if parent is queue.path[-1]:
                bounds.append(self.cluster.nodes.usable_free(resource) + lent.get(parent, 0))
            if owners and bounds:
                kept = sum(map(unused.__getitem__, owners))
                # A queue may fill its own guarantee even if too little is left for all of them.
                left = max(own, min(bounds) - kept)
                explain = partial(_explain, kept, list(owners))
                amount = parent.usage.allocated.get(resource, 0) + left
                limits.append(Limit(parent, resource, amount, explain, for_guarantees=True))
        return limits

    def _lent(self, resource: str) -> dict[QueueNode, int]:
        """Return what reclaim could free below each queue, on nodes that take new pods."""
        cluster, usable = self.cluster, self.cluster.nodes.usable
        lent = dict.fromkeys(cluster.queues, 0)
        for queue in cluster.queues:
            gangs = (gang for gang in cluster.gangs.ranked(queue.holders) if self._reclaimable(gang, {resource}))
            members = (each for gang in gangs for each in gang.members if each.state.stays and usable[each.row])
            amount = requests_of(members).get(resource, 0)
            for level in queue.path:
                lent[level] += amount
        return lent

    def _reclaimable(self, gang: Gang, resources: set[str]) -> set[str]:
        """Return those of the resources for which a queue with a guarantee of them could evict the gang."""
        if (
            not (self.reclaims and gang.queue)
            or self._is_shut(gang.queue)
            or any(map(self._is_protected, gang.members))
        ):
            return set()
        requests = requests_of(gang.members)
        for level in gang.queue.path[:-1]:
            names = judged_by(level.guaranteed, requests)
            if not level.guaranteed.keys().isdisjoint(names):  # Its own guarantee may shelter it in all the others.
                resources = resources & {*names}
        return resources

    def _is_shut(self, queue: QueueNode) -> bool:
        return not self.waives_protections and any(level.queue.spec.reclaimable is False for level in queue.path[:-1])

    def _is_protected(self, member: Member) -> bool:
        marked = not (self.waives_protections or is_preemptable(member))
        return marked or any(hook(member) for hook in self.may_protect)


def _explain(kept: int, owners: list[QueueNode], gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    resource = limit.resource
    whose = f"queue {owners[0].name}" if len(owners) == 1 else f"{len(owners)} other queues"
    message = (
        f"needs {quantity(resource, needed)} and can have {number(resource, limit.amount - used)}:"
        f" {number(resource, kept)} are guaranteed to {whose}, and are not lent to a job that cannot be reclaimed"
    )
    return Wait(Cause.QUEUE_LIMIT, message, "Wait for other jobs to finish, or lower the other queues' guarantees.")
