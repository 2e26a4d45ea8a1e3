"""Whether, and how often, a pod fits on nodes."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np

from lahar_scheduler.framework.checks import Check, passing
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.feasible_nodes import is_allowed
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Integers, Mask, NodeTable, Rows
from lahar_scheduler.state.signatures import Signature


class View(Enum):
    NOW = auto()  # What a pod could be bound to at once.
    FUTURE = auto()  # What is free once the pods that are leaving have gone.
    EMPTY = auto()  # What would be free if no pod ran at all.


class Batch(NamedTuple):
    """Pods of one signature, and the rows that they may use."""

    members: list[Member]
    rows: Rows


def by_signature(members: Iterable[Member]) -> list[list[Member]]:
    groups: dict[Signature, list[Member]] = {}
    for member in members:
        groups.setdefault(member.signature, []).append(member)
    return list(groups.values())


def free(nodes: NodeTable, resource: str, rows: Rows, view: View) -> Integers:
    column = nodes.column(resource)
    if view is View.EMPTY:
        return column.capacity.take(rows)
    left: Integers = column.future.take(rows)
    if view is View.NOW:
        np.minimum(left, column.now.take(rows), out=left)
    return np.maximum(left, 0, out=left)


def available(handle: Handle, signature: Signature, resource: str, rows: Rows, view: View) -> Integers:
    """Return what is free, less the headroom that plugins keep from such pods."""
    left = free(handle.nodes, resource, rows, view)
    for headroom in handle.hooks.headroom if view is not View.EMPTY else ():
        if (kept := headroom.kept(signature, resource, lambda name: free(handle.nodes, name, rows, view))) is not None:
            left = np.maximum(left - kept, 0)
    return left


def slots(handle: Handle, signature: Signature, rows: Rows, view: View) -> Integers:
    """Return how many pods of the signature fit on each row."""
    counts = [available(handle, signature, name, rows, view) // amount for name, amount in signature.requests.items()]
    fewest: Integers = reduce(np.minimum, counts)
    return fewest


def fits_on(handle: Handle, signature: Signature, row: int, view: View) -> bool:
    if handle.hooks.headroom:
        return bool(slots(handle, signature, np.array([row]), view)[0])
    for resource, amount in signature.requests.items():
        column = handle.nodes.column(resource)
        if column.future[row] < amount or (view is View.NOW and column.now[row] < amount):
            return False
    return True


def depends_on_pods(member: Member) -> bool:
    """Whether other pods can rule a node out for it by more than their requests."""
    return not member.plain or bool(member.gang and member.gang.queue and member.gang.queue.trackers)


def conflict_checks(handle: Handle, member: Member, rows: Rows, view: View) -> Iterator[Check]:
    for hook in handle.hooks.conflict_checks:
        yield from hook(member, rows, view is View.NOW)


def pod_checks(handle: Handle, member: Member, rows: Rows, view: View) -> Iterator[Check]:
    """Check a member that has no node against the other pods. The masks cover `rows`."""
    yield from conflict_checks(handle, member, rows, view)
    for hook in handle.hooks.relation_checks:
        yield from hook(member, rows)


def passing_pod_checks(handle: Handle, member: Member, rows: Rows, view: View, among: Mask) -> Mask:
    """Narrow a mask over `rows` to where the other pods allow the member."""
    return passing(pod_checks(handle, member, rows, view), among) if depends_on_pods(member) else among


def passes_pod_checks(handle: Handle, member: Member, row: int, view: View) -> bool:
    return not depends_on_pods(member) or all(
        each.passes[0] for each in pod_checks(handle, member, np.array([row]), view)
    )


def still_fits(handle: Handle, member: Member, row: int, view: View) -> bool:
    """Check a node that was chosen earlier, for a member that is not on it at the moment."""
    if not (is_allowed(handle, member, row) and fits_on(handle, member.signature, row, view)):
        return False
    if not depends_on_pods(member):
        return True
    return all(check.passes[0] for check in conflict_checks(handle, member, np.array([row]), view))
