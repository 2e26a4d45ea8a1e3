"""Whether a queue has what it is due, and what stands in the way. The findings are the scheduler's."""

from collections.abc import Mapping, Sequence

import msgspec

from lahar_api.podgroup import PodGroup
from lahar_api.quantities import ResourceList, format_amounts
from lahar_api.queue import Queue, lineage
from lahar_client.views.queue_tree import queue_tree

_MOST_WAITS = 3


class Obstacle(msgspec.Struct, frozen=True):
    cause: str
    message: str
    remedy: str


class QueueExplanation(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Its JSON is what `-o json` promises."""

    kind: str = "Queue"
    name: str
    state: str
    used: ResourceList
    below_guarantee: ResourceList  # The guaranteed amounts of which it holds less.
    below_deserved: ResourceList
    waiting: int
    obstacles: tuple[Obstacle, ...]  # Of the oldest gang for each cause.
    warnings: tuple[str, ...]


def explain_queue(name: str, queues: Mapping[str, Queue], groups: Sequence[PodGroup]) -> QueueExplanation:
    view = next(each for each in queue_tree(queues.values()) if each.name == name)
    below = {each for each in queues if name in lineage(each, queues.get)}
    obstacles: dict[str, Obstacle] = {}
    for group in sorted(groups, key=lambda group: (group.metadata.created, group.key)):
        if group.spec.queue in below and (wait := group.status.waiting):
            obstacles.setdefault(wait.cause, Obstacle(wait.cause, wait.message, wait.remedy))

    def unmet(amounts: Mapping[str, int]) -> ResourceList:
        return format_amounts({resource: n for resource, n in amounts.items() if view.used.get(resource, 0) < n})

    return QueueExplanation(
        name=name,
        state=view.state,
        used=format_amounts(view.used),
        below_guarantee=unmet(view.guarantee),
        below_deserved=unmet(view.deserved),
        waiting=view.waiting,
        obstacles=tuple(obstacles.values())[:_MOST_WAITS],
        warnings=queues[name].status.warnings,
    )
