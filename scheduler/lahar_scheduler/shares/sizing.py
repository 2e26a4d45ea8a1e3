"""How much of the cluster each queue may hold, and how much of what it deserves it does."""

import math
from collections.abc import Iterable, Mapping

from lahar_api.quantities import PODS, Amounts
from lahar_scheduler.causes import number, quantity
from lahar_scheduler.state.queues import QueueNode


def size_queues(queues: Iterable[QueueNode], of_nodes: Amounts) -> dict[str, str]:
    """Set each queue's real capability, from the top down. Return the guarantees that cannot be honoured, by queue."""
    total = {resource: amount for resource, amount in of_nodes.items() if resource != PODS}
    problems: dict[str, str] = {}
    for queue in queues:
        if len(queue.path) == 1:
            queue.real_capability = {name: min(n, queue.capability.get(name, n)) for name, n in total.items()}
        unguaranteed = _set_guarantees_aside(queue, problems)
        for child in queue.children:
            child.real_capability = {}
            for resource, capacity in queue.real_capability.items():
                own = min(capacity, unguaranteed[resource] + child.guaranteed.get(resource, 0))
                child.real_capability[resource] = min(own, child.capability.get(resource, own))
    return problems


def _set_guarantees_aside(parent: QueueNode, problems: dict[str, str]) -> Amounts:
    """Set guarantees aside, the oldest queue's first. One that does not fit takes nothing from the others."""
    left = dict(parent.real_capability)
    for child in sorted(parent.children, key=lambda child: child.queue.metadata.created):
        child.guaranteed = {}
        for resource, amount in child.guarantee.items():
            if amount <= left.get(resource, 0):
                child.guaranteed[resource] = amount
                left[resource] = left.get(resource, 0) - amount
            elif resource != PODS:
                problems[child.name] = (
                    f"its guarantee of {quantity(resource, amount)} is not set aside: under queue {parent.name}"
                    f" only {number(resource, left.get(resource, 0))} are left to guarantee"
                )
    return left


def share(queue: QueueNode) -> float:
    """Return the largest part of what it deserves that the queue holds. One that deserves nothing is at 1.

    If it is said to deserve none of a resource that it asks for, what it holds of that counts on top, by its weight.
    """

    def part(resource: str, deserved: float) -> float:
        held = queue.usage.allocated.get(resource, 0)
        if deserved:
            return held / deserved
        return 1 + held / max(1, queue.path[-1].real_capability.get(resource, 0)) / queue.queue.spec.weight

    return max((part(name, n) for name, n in queue.deserved.items() if n or queue.request.get(name)), default=1.0)


def part_of_deserved(queue: QueueNode, resource: str, more: int = 0) -> float:
    """Return what the queue holds, and so much more, as a part of what it deserves."""
    deserved = queue.deserved.get(resource)
    return (queue.usage.allocated.get(resource, 0) + more) / deserved if deserved else math.inf


def dominant_share(amounts: Mapping[str, float], total: Amounts) -> float:
    return max((amount / total[name] for name, amount in amounts.items() if total.get(name)), default=0.0)
