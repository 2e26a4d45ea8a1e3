"""The queue tree in one resource, with the queues that have more than their share or less than their due."""

from collections.abc import Sequence

from lahar_api.meta import Json
from lahar_client.views.queue_tree import QueueView


def queue_rows(queues: Sequence[QueueView], resource: str) -> list[Json]:
    return [
        {
            "name": queue.name,
            "parent": queue.parent,
            "depth": queue.depth,
            "state": queue.state,
            "used": queue.used.get(resource, 0),
            "guarantee": queue.guarantee.get(resource),
            "deserved": queue.deserved.get(resource),
            "limit": queue.limit.get(resource),
            "running": queue.running,
            "waiting": queue.waiting,
            # These two hold for any resource, so that the choice of another hides nothing.
            "overShare": [name for name, due in queue.deserved.items() if queue.used.get(name, 0) > due],
            "belowGuarantee": [
                name for name, due in queue.guarantee.items() if queue.waiting and queue.used.get(name, 0) < due
            ],
        }
        for queue in queues
    ]
