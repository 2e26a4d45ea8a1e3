"""The rules for a Queue that need nothing but the queue."""

import math
from collections.abc import Iterator
from contextlib import suppress

from lahar_api.findings import Finding
from lahar_api.keys import HIERARCHY, HIERARCHY_WEIGHTS, ROOT_QUEUE
from lahar_api.quantities import (
    PODS,
    Amounts,
    ResourceList,
    can_be_requested,
    counts_thousandths,
    format_amount,
    is_extended,
    parse_amount,
    parse_quantity,
)
from lahar_api.queue import Queue
from lahar_api.run_times import DEFAULT_MAX_RUN_TIME
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.run_times import ceiling_findings

CAPABILITY, DESERVED, GUARANTEE = "spec.capability", "spec.deserved", "spec.guarantee.resource"


def queue_findings(queue: Queue) -> Iterator[Finding]:
    spec = queue.spec
    for path, resources in _resource_lists(queue).items():
        yield from _quantities(resources, path)
    yield from _order_of_amounts(queue)
    yield from _annotated_hierarchy(queue)
    yield from key_findings(queue.metadata, "Queue")
    yield from ceiling_findings(queue, DEFAULT_MAX_RUN_TIME, [queue])
    if queue.metadata.name == ROOT_QUEUE and spec.parent:
        yield Finding(
            "spec.parent", f"the root queue has no parent; remove {spec.parent!r}", warning=spec.parent == ROOT_QUEUE
        )
    elif spec.parent and spec.parent == queue.metadata.name:
        yield Finding("spec.parent", f"queue {spec.parent} cannot use itself as parent; name another, or none")
    if spec.dequeue_strategy == "fifo":
        yield Finding("spec.dequeueStrategy", "fifo has no effect: later jobs may still overtake", warning=True)


def root_findings(queue: Queue, stored: Queue) -> Iterator[Finding]:
    if queue.metadata.name != ROOT_QUEUE:
        return
    for path in (CAPABILITY, DESERVED, GUARANTEE):
        if amounts_at(queue, path) != amounts_at(stored, path):
            yield Finding(path, "root queue's resource attributes cannot be modified; set them on a queue below it")


def amounts_at(queue: Queue, path: str) -> Amounts:
    """Leave out what is not a quantity: an error in one queue must not stop others from being judged."""
    amounts = {}
    for resource, quantity in _resource_lists(queue)[path].items():
        with suppress(ValueError):
            amounts[resource] = parse_amount(resource, quantity)
    return amounts


def _resource_lists(queue: Queue) -> dict[str, ResourceList]:
    return {CAPABILITY: queue.spec.capability, DESERVED: queue.spec.deserved, GUARANTEE: queue.spec.guarantee.resource}


def _quantities(resources: ResourceList, path: str) -> Iterator[Finding]:
    for resource, quantity in resources.items():
        here = f"{path}[{resource}]"
        try:
            value = parse_quantity(quantity)
        except ValueError as error:
            yield Finding(here, str(error))
            continue
        if not (can_be_requested(resource) or resource == PODS):
            message = f"no pod can ask for {resource}, so this has no effect; write cpu, memory, or a name in full"
            yield Finding(here, f"{message}, such as nvidia.com/gpu", warning=True)
        if value < 0:
            yield Finding(here, f'Invalid value: "{quantity}": must be greater than or equal to 0')
        if value.denominator != 1 and (resource == PODS or is_extended(resource)) and not counts_thousandths(resource):
            yield Finding(here, f'Invalid value: "{quantity}": must be an integer')


def _order_of_amounts(queue: Queue) -> Iterator[Finding]:
    capability, deserved = amounts_at(queue, CAPABILITY), amounts_at(queue, DESERVED)
    for resource, guaranteed in amounts_at(queue, GUARANTEE).items():
        if resource not in deserved or deserved[resource] < guaranteed:
            given, least = queue.spec.deserved.get(resource, "not set"), format_amount(resource, guaranteed)
            message = f"deserved ({given}) must be >= guarantee ({least}); set it to {least} or more"
            yield Finding(f"{DESERVED}[{resource}]", message)
    for resource, amount in deserved.items():
        if amount > capability.get(resource, amount):
            given, most = queue.spec.deserved[resource], queue.spec.capability[resource]
            message = f"deserved ({given}) must be <= capability ({most}); lower it, or raise the capability"
            yield Finding(f"{DESERVED}[{resource}]", message)


def _annotated_hierarchy(queue: Queue) -> Iterator[Finding]:
    path, weights = (queue.metadata.annotations.get(key, "") for key in (HIERARCHY, HIERARCHY_WEIGHTS))
    if not path and not weights:
        return
    here = f"metadata.annotations[{HIERARCHY_WEIGHTS}]"
    if not path or not weights or path.count("/") != weights.count("/"):
        message = f"{HIERARCHY} ({path!r}) and its weights ({weights!r}) must have the same length"
        yield Finding(here, f"{message}; give one weight for each level")
    for weight in weights.split("/") if weights else ():
        try:
            value = float(weight)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            yield Finding(here, f"{weight!r} is invalid number; write weights like 1/2/3")
        elif value <= 0:
            yield Finding(here, f"the weight {weight} must be larger than 0")
