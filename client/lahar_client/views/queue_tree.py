"""The queues as a tree, with what each uses, deserves and may hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from lahar_api.meta import Json
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, ResourceList, format_amounts, parse_amount
from lahar_api.queue import Queue
from lahar_client.views.ordering import natural_order


class QueueView(msgspec.Struct, frozen=True, kw_only=True):
    """Amounts are in millicores for CPU and whole units for the rest. Counts include the queues below."""

    name: str
    parent: str
    depth: int
    state: str
    weight: int
    used: Amounts
    deserved: Amounts
    guarantee: Amounts
    limit: Amounts  # The tightest capability from the root down to it.
    waiting: int  # PodGroups that are Pending or Inqueue.
    running: int

    def to_json(self) -> Json:
        """Return what `-o json` promises."""
        fields = msgspec.structs.asdict(self)
        return {name: format_amounts(value) if isinstance(value, dict) else value for name, value in fields.items()}


def queue_tree(queues: Iterable[Queue]) -> list[QueueView]:
    """Return each queue once, followed by its children by name. One that root does not reach starts its own tree."""
    left = {queue.key: queue for queue in sorted(queues, key=lambda queue: natural_order(queue.key))}
    children: dict[str | None, list[Queue]] = defaultdict(list)
    for queue in left.values():
        children[queue.parent].append(queue)

    def subtree(queue: Queue, depth: int, above: Amounts) -> list[QueueView]:
        del left[queue.key]
        own, status = _amounts(queue.spec.capability), queue.status
        limit = above | {name: min(amount, above.get(name, amount)) for name, amount in own.items()}
        below = [subtree(child, depth + 1, limit) for child in children[queue.key] if child.key in left]
        view = QueueView(
            name=queue.key,
            parent=queue.parent or "",
            depth=depth,
            state=status.state,
            weight=queue.spec.weight,
            used=_amounts(status.allocated),
            deserved=_amounts(status.deserved or queue.spec.deserved),
            guarantee=_amounts(queue.spec.guarantee.resource),
            limit=limit,
            waiting=status.pending + status.inqueue + sum(each[0].waiting for each in below),
            running=status.running + status.unknown + sum(each[0].running for each in below),
        )
        return [view, *(each for views in below for each in views)]

    tops = sorted(left.values(), key=lambda queue: (queue.parent is not None, queue.parent in left))
    return [view for top in tops if top.key in left for view in subtree(top, 0, {})]


def resources_in(views: Sequence[QueueView]) -> list[str]:
    """Return the resources that some queue uses or is limited in: devices, then CPU and memory, then the rest."""
    names = {name for view in views for name in (*view.limit, *(name for name, n in view.used.items() if n))}
    names |= {name for view in views for name, amount in view.deserved.items() if amount}
    if not any(PODS in view.limit for view in views):
        names.discard(PODS)
    return sorted(names or {CPU}, key=lambda name: ("/" not in name, name not in (CPU, MEMORY), name))


def _amounts(resources: ResourceList) -> Amounts:
    """A queue that was stored without admission may hold anything. It must not hide the others."""
    amounts = {}
    for name, quantity in resources.items():
        with suppress(ValueError):
            amounts[name] = parse_amount(name, quantity)
    return amounts
