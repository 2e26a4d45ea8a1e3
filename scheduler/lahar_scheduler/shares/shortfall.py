"""What to tell a gang whose queue holds less than it is due: who has the capacity, and why it is not taken back."""

from itertools import islice

from msgspec.structs import replace

from lahar_api.podgroup import Wait
from lahar_api.quantities import PODS
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, devices_first, number, quantity
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.preemption.protections import are_protected
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.transaction import Transaction

_FOR_WANT_OF_CAPACITY = (Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.QUEUE_LIMIT, Cause.RESERVED)
_SAMPLED = 8  # Of a borrower's gangs, and of the pods of each.


def with_shortfall(handle: Handle, gang: Gang, wait: Wait) -> Wait:
    shares, queue = handle.hooks.shares, gang.queue
    if not (shares and queue and wait.cause in _FOR_WANT_OF_CAPACITY and (scarce := _scarce(handle, gang))):
        return wait
    resource, needed = scarce
    level = next((each for each in queue.path[:-1] if _held(each, resource) < _due(each, resource)), None)
    if level is None:
        return wait
    borrowers = [each for each in handle.cluster.queues if level not in each.path and _borrowed(each, resource)]
    held, guarantee = _held(level, resource), level.guarantee.get(resource, 0)
    is_stated = (
        held < guarantee or not shares.follows_demand or level.stated_deserved.get(resource) == _due(level, resource)
    )
    if not (borrowers or is_stated):
        return wait  # Its share is only what it asks for, and nobody has taken that.
    due = f"its guarantee of {quantity(resource, guarantee)}"
    if held >= guarantee:
        due = f"the {quantity(resource, _due(level, resource))} that it deserves"
    standing = f"queue {level.name} holds {number(resource, held)}, below {due}"
    if not borrowers:
        return replace(wait, message=f"{wait.message}; {standing}, and {_without_borrowers(handle, resource)}")
    borrower = min(
        borrowers, key=lambda each: (bool(_refusing(handle, each, queue)), -_borrowed(each, resource), each.name)
    )
    over = f"queue {borrower.name} holds {number(resource, _borrowed(borrower, resource))} more than it deserves"
    if len(borrowers) > 1:
        over += f" ({plural(len(borrowers) - 1, 'other queue')} too)"
    obstacle, remedy = _obstacle(handle, gang, borrower, fits_its_due=held + needed <= _due(level, resource))
    return replace(wait, message=f"{wait.message}; {standing}; {over}, but {obstacle}", remedy=remedy or wait.remedy)


def _scarce(handle: Handle, gang: Gang) -> tuple[str, int] | None:
    """Return the resource that the gang lacks, and how much more of it its minimum needs."""
    needed = {
        name: max(0, gang.min_resources.get(name, 0) - gang.usage.allocated.get(name, 0))
        for name in devices_first(gang.members.asked | gang.min_resources)
        if name != PODS and (gang.members.asked.get(name) or gang.min_resources.get(name))
    }
    lacking = (each for each in needed.items() if handle.nodes.free(each[0]) < each[1])
    return next(lacking, None) or next(iter(needed.items()), None)


def _held(queue: QueueNode, resource: str) -> int:
    return queue.usage.allocated.get(resource, 0)


def _due(queue: QueueNode, resource: str) -> int:
    return max(queue.guarantee.get(resource, 0), int(queue.deserved.get(resource, 0)))


def _borrowed(queue: QueueNode, resource: str) -> int:
    return max(0, _held(queue, resource) - _due(queue, resource)) if queue.holders else 0


def _waives_protections(handle: Handle) -> bool:
    return bool(handle.hooks.shares and handle.hooks.shares.protects_only_deserved)


def _refusing(handle: Handle, borrower: QueueNode, lender: QueueNode) -> QueueNode | None:
    levels = [] if _waives_protections(handle) else borrower.apart_from(lender)
    return next((each for each in levels if each.queue.spec.reclaimable is False), None)


def _without_borrowers(handle: Handle, resource: str) -> str:
    in_queues = sum(_held(each, resource) for each in handle.cluster.queues if len(each.path) == 1)
    outside = handle.nodes.total.get(resource, 0) - handle.nodes.free(resource) - in_queues
    if outside > 0:
        return f"pods outside all queues hold {number(resource, outside)}"
    return "no other queue holds more than it deserves"


def _obstacle(handle: Handle, gang: Gang, borrower: QueueNode, *, fits_its_due: bool) -> tuple[str, str]:
    """Return why the borrower keeps its pods, and a remedy if there is a better one than the nodes suggest."""
    assert gang.queue
    wait = f"Wait for jobs of queue {borrower.name} to finish"
    if not (handle.policy.evicts_across_queues and handle.hooks.reclaim):
        return "the scheduler's configuration reclaims nothing", f"{wait}, or turn on reclaim, as gpu-cluster does."
    if refusing := _refusing(handle, borrower, gang.queue):
        return f"queue {refusing.name} is not reclaimable", f"{wait}, or set reclaimable on queue {refusing.name}."
    if not fits_its_due:
        return "this job would take its queue past what it may reclaim", f"{wait}, or ask for less."
    named = handle.cluster.priority_classes.get(gang.spec.priority_class_name)
    if named and named.preemption_policy == "Never":
        return f"PriorityClass {named.key} never evicts", f"{wait}, or use another PriorityClass."
    if _is_protected(handle, borrower):
        if any(
            each.lifecycle.run.over_share for each in islice(handle.cluster.gangs.ranked(borrower.holders), _SAMPLED)
        ):
            return "it runs a job that waited in line to pass its share, and is safe for as long", f"{wait}."
        return "its pods are protected from eviction", f"{wait}, or lift their protection."
    return "evicting what may be taken back would not make room for this job", ""


def _is_protected(handle: Handle, borrower: QueueNode) -> bool:
    eviction = next(each for each in handle.policy.evictions if each.across_queues)
    transaction, waived = Transaction(handle.cluster), _waives_protections(handle)
    return all(
        are_protected(handle, transaction, eviction, [member], waived=waived)
        for gang in islice(handle.cluster.gangs.ranked(borrower.holders), _SAMPLED)
        for member in islice((each for each in gang.members if each.state.stays), _SAMPLED)
    )
