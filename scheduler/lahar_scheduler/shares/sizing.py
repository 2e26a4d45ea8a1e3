"""How much of the cluster each queue may hold, and how much it deserves."""

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import number, quantity
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.queues import QueueNode


def size_queues(cluster: Cluster) -> dict[str, str]:
    """Set each queue's real capability, from the top down. Return the guarantees that cannot be honoured, by queue."""
    total = {resource: amount for resource, amount in cluster.nodes.total.items() if resource != PODS}
    problems: dict[str, str] = {}
    for queue in cluster.queues.values():
        if len(queue.path) == 1:
            queue.real_capability = {name: min(n, queue.capability.get(name, n)) for name, n in total.items()}
        unreserved = _reserve(queue, problems)
        for child in queue.children:
            child.real_capability = {}
            for resource, room in queue.real_capability.items():
                own = min(room, unreserved[resource] + child.reserved.get(resource, 0))
                child.real_capability[resource] = min(own, child.capability.get(resource, own))
    return problems


def _reserve(parent: QueueNode, problems: dict[str, str]) -> Amounts:
    """Set guarantees aside, the oldest queue's first. One that does not fit takes nothing from the others."""
    left = dict(parent.real_capability)
    for child in sorted(parent.children, key=lambda child: child.queue.metadata.created):
        child.reserved = {}
        for resource, amount in child.guarantee.items():
            if amount <= left.get(resource, 0):
                child.reserved[resource] = amount
                left[resource] = left.get(resource, 0) - amount
            elif resource != PODS:
                problems[child.name] = (
                    f"its guarantee of {quantity(resource, amount)} is not set aside: under queue {parent.name}"
                    f" only {number(resource, left.get(resource, 0))} are left to guarantee"
                )
    return left


def set_deserved(cluster: Cluster) -> bool:
    """Return whether a queue now deserves something else than before, in a way that could let a gang start."""
    shares = cluster.policy.shares
    queues = list(cluster.queues.values())
    before = [queue.deserved for queue in queues]
    for queue in queues:
        queue.deserved = _stated(queue, capped=not shares.hierarchical) if shares and shares.kind == "capacity" else {}
    if shares and shares.kind == "proportion":
        taking_part = [queue for queue in queues if queue.gangs and not (queue.flaw or queue.children)]
        for resource, total in cluster.nodes.total.items():
            _divide(resource, total, taking_part)
    changed = sum(queue.deserved != old for queue, old in zip(queues, before, strict=True))
    return changed > 0 and sum(bool(queue.deserved or old) for queue, old in zip(queues, before, strict=True)) > 1


def _stated(queue: QueueNode, *, capped: bool) -> dict[str, float]:
    deserved: dict[str, float] = {}
    for resource in (queue.stated_deserved.keys() | queue.guarantee.keys()) - {PODS}:
        amount = queue.stated_deserved.get(resource, 0)
        if capped:
            amount = min(amount, queue.real_capability.get(resource, 0))
        deserved[resource] = max(amount, queue.guarantee.get(resource, 0))
    return deserved


def _divide(resource: str, total: int, leaves: list[QueueNode]) -> None:
    """Share out one resource. Each level shares its own limit first, so no queue is dealt what it cannot use."""
    ceilings: dict[QueueNode, float] = {
        leaf: max(
            leaf.reserved.get(resource, 0),
            min(leaf.real_capability.get(resource, total), leaf.request.get(resource, 0)),
        )
        for leaf in leaves
    }
    below: dict[QueueNode, list[QueueNode]] = {}
    for leaf in leaves:
        for level in leaf.path[1:]:
            below.setdefault(level, []).append(leaf)
    for level in sorted(below, key=lambda each: -len(each.path)):
        room = level.real_capability.get(resource, total)
        ceilings |= _by_weight(resource, room, {leaf: ceilings[leaf] for leaf in below[level]})
    for leaf in leaves:
        leaf.deserved[resource] = round(ceilings[leaf], 3)


def _by_weight(resource: str, amount: float, ceilings: dict[QueueNode, float]) -> dict[QueueNode, float]:
    """Give each queue its part by weight, but no less than its guarantee and no more than its ceiling."""
    if sum(ceilings.values()) <= amount:
        return ceilings
    given: dict[QueueNode, float] = {}
    while queues := [queue for queue in ceilings if queue not in given]:
        portion = (amount - sum(given.values())) / sum(queue.queue.spec.weight for queue in queues)
        fair = {queue: portion * queue.queue.spec.weight for queue in queues}
        bounded = {queue: max(queue.reserved.get(resource, 0), min(fair[queue], ceilings[queue])) for queue in queues}
        # If the bounds add to the sum, the portion will shrink, so the guarantees are final; if not, the ceilings are.
        excess = sum(bounded[queue] - fair[queue] for queue in queues)
        given |= {
            queue: bounded[queue] for queue in queues if not excess or (bounded[queue] - fair[queue]) * excess > 0
        }
    return given


def share(queue: QueueNode) -> float:
    """Return the largest part of what it deserves that the queue holds. One that deserves nothing is at 1."""
    allocated = queue.usage.allocated
    return max((allocated.get(name, 0) / amount for name, amount in queue.deserved.items() if amount), default=1.0)
