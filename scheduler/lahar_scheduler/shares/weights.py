"""Dividing one resource among queues by their weights."""

from lahar_scheduler.state.queues import QueueNode


def could_use(queue: QueueNode, resource: str, total: int) -> float:
    """Return what the queue asks for, within its limit, and no less than its guarantee."""
    asked = min(queue.real_capability.get(resource, total), queue.request.get(resource, 0))
    return max(queue.guaranteed.get(resource, 0), asked)


def by_weight(resource: str, amount: float, ceilings: dict[QueueNode, float]) -> dict[QueueNode, float]:
    """Give each queue its part by weight, but no less than its guarantee and no more than its ceiling."""
    if sum(ceilings.values()) <= amount:
        return ceilings
    given: dict[QueueNode, float] = {}
    while queues := [queue for queue in ceilings if queue not in given]:
        portion = (amount - sum(given.values())) / sum(queue.queue.spec.weight for queue in queues)
        fair = {queue: portion * queue.queue.spec.weight for queue in queues}
        bounded = {queue: max(queue.guaranteed.get(resource, 0), min(fair[queue], ceilings[queue])) for queue in queues}
        # If the bounds add to the sum, the portion will shrink, so the guarantees are final; if not, the ceilings are.
        excess = sum(bounded[queue] - fair[queue] for queue in queues)
        given |= {
            queue: bounded[queue] for queue in queues if not excess or (bounded[queue] - fair[queue]) * excess > 0
        }
    return given
