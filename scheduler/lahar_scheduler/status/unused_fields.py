"""The fields of a queue that only a plugin or an action gives an effect, and warnings of those that have none."""

from collections.abc import Callable, Mapping

from lahar_api import keys
from lahar_api.annotations import NODE_GROUP_LIMITS
from lahar_api.findings import Finding
from lahar_api.queue import Queue, QueueAffinity


def _annotation(key: str) -> tuple[str, Callable[[Queue], object]]:
    return f"metadata.annotations[{key}]", lambda queue: queue.metadata.annotations.get(key)


# By the name that plugins use: the field's path, and whether a queue's author has set it. A default does not count.
FIELDS: dict[str, tuple[str, Callable[[Queue], object]]] = {
    "weight": ("spec.weight", lambda queue: queue.spec.weight != 1),
    "priority": ("spec.priority", lambda queue: queue.spec.priority),
    "guarantee": ("spec.guarantee", lambda queue: queue.spec.guarantee.resource),
    # Admission asks that it repeat a guarantee.
    "deserved": ("spec.deserved", lambda queue: queue.spec.deserved not in ({}, queue.spec.guarantee.resource)),
    "reclaimable": ("spec.reclaimable", lambda queue: queue.spec.reclaimable is False and queue.parent),
    "affinity": ("spec.affinity", lambda queue: queue.spec.affinity not in (None, QueueAffinity())),
    NODE_GROUP_LIMITS: _annotation(NODE_GROUP_LIMITS),
    keys.HIERARCHY: _annotation(keys.HIERARCHY),
}


def unused_field_findings(queue: Queue, unused: Mapping[str, str]) -> list[Finding]:
    """`unused` is the policy's: for each field that has no effect, what would give it one."""
    return [
        Finding(path, f"has no effect: the scheduler's configuration lacks {unused[name]}", warning=True)
        for name, (path, is_set) in FIELDS.items()
        if name in unused and is_set(queue)
    ]
