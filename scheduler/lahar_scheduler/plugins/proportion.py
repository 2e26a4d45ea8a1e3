"""`proportion`: each resource is divided by weight among the queues that ask for it."""

from collections.abc import Mapping

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import Cause, number, quantity
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import QueueField
from lahar_scheduler.framework.points import ReclaimRule
from lahar_scheduler.shares.by_deserved import SharePlugin
from lahar_scheduler.shares.limits import Limit, in_use_and_needed, jobs_ahead
from lahar_scheduler.shares.sizing import part_of_deserved
from lahar_scheduler.shares.weights import by_weight, could_use
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode


class Proportion(SharePlugin[None]):
    name = "proportion"
    queue_fields = (QueueField("weight"), QueueField("guarantee"), QueueField("priority"))

    @classmethod
    def read(cls, entry: PluginEntry) -> None:
        if "capacity" in entry.file.plugins:
            entry.drop("plugins capacity and proportion exclude each other; capacity is used")

    @property
    def follows_demand(self) -> bool:
        return True

    def deserved(self) -> Mapping[QueueNode, dict[str, float]]:
        leaves = [queue for queue in self.cluster.queues if queue.gang_keys and not (queue.error or queue.children)]
        parts = {
            resource: _divide(resource, total, leaves) for resource, total in self.cluster.nodes.usable_total.items()
        }
        return {leaf: {resource: round(each[leaf], 3) for resource, each in parts.items()} for leaf in leaves}

    def limits(self, gang: Gang, queue: QueueNode) -> list[Limit]:
        usable = self.cluster.nodes.usable_total
        return super().limits(gang, queue) + [
            Limit(queue, resource, deserved, _explain_share, soft=True)
            for resource, deserved in queue.deserved.items()
            if resource != PODS and deserved < min(queue.real_capability[resource], usable[resource])
        ]

    def reclaim(self, gang: Gang, needed: Amounts, for_elastic: bool) -> ReclaimRule | None:
        """The gang's queue must stay within its share in every resource that the gang asks for."""
        queue = gang.queue
        assert queue
        parts = [part_of_deserved(queue, name, amount) for name, amount in needed.items() if name != PODS]
        return _OverItsShare(queue, needed) if len(queue.path) > 1 and parts and max(parts) <= 1 else None


class _OverItsShare:
    """Shares move with every job, so only the resources that the gang competes for count."""

    def __init__(self, queue: QueueNode, needed: Amounts) -> None:
        self._queue, self._needed = queue, needed

    def may_take_from(self, queue: QueueNode) -> bool:
        return True

    def allows(self, victim: Member, theirs: Gang) -> bool:
        assert theirs.queue
        # Pod slots are no limit on a queue, so the gang's own may be over in them too.
        slots = part_of_deserved(self._queue, PODS, self._needed.get(PODS, 0))
        contested = (self._needed.keys() & victim.signature.requests.keys()) - {PODS}
        return part_of_deserved(theirs.queue, PODS) > max(1, slots) or any(
            part_of_deserved(theirs.queue, name) > 1 for name in contested
        )


def _explain_share(gang: Gang, limit: Limit, needed: int, used: float) -> Wait:
    assert gang.queue
    root, resource = gang.queue.path[-1], limit.resource
    size, wanted = quantity(resource, limit.amount), in_use_and_needed(resource, needed, used)
    message = f"queue {limit.pool.name} has a fair share of {size}, with {wanted}"
    total, held = root.real_capability.get(resource, 0), root.usage.allocated.get(resource, 0)
    remedy = "Wait for jobs to finish, or raise the queue's weight."
    if needed > total - held:
        message += f"; running jobs leave {number(resource, total - held)} of {number(resource, total)}"
        remedy = "Wait for jobs to finish. A higher weight for the queue helps only with the reclaim action."
    return Wait(Cause.FAIR_SHARE, message + jobs_ahead(gang), remedy)


def _divide(resource: str, total: int, leaves: list[QueueNode]) -> dict[QueueNode, float]:
    """Share out one resource. Each level shares its own limit first, so no queue is dealt what it cannot use."""
    ceilings = {leaf: could_use(leaf, resource, total) for leaf in leaves}
    below: dict[QueueNode, list[QueueNode]] = {}
    for leaf in leaves:
        for level in leaf.path[1:]:
            below.setdefault(level, []).append(leaf)
    for level in sorted(below, key=lambda each: -len(each.path)):
        capacity = min(total, level.real_capability.get(resource, total))
        ceilings |= by_weight(resource, capacity, {leaf: ceilings[leaf] for leaf in below[level]})
    return ceilings
