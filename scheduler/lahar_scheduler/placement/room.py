"""Whether, and how often, a pod fits on nodes."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from lahar_scheduler.placement.checks import passing
from lahar_scheduler.placement.node_rules import is_allowed
from lahar_scheduler.placement.pod_rules import conflict_checks, depends_on_pods, pod_checks
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.nodes import Integers, Mask, Rows
from lahar_scheduler.state.shapes import Shape


class View(Enum):
    NOW = auto()  # Room that a pod could be bound to at once.
    FUTURE = auto()  # Room once the pods that are leaving have gone.
    EMPTY = auto()  # Room if no pod ran at all.


class Batch(NamedTuple):
    """Pods of one shape, and the rows that they may use."""

    members: list[Member]
    rows: Rows


def by_shape(members: Iterable[Member]) -> list[list[Member]]:
    groups: dict[Shape, list[Member]] = {}
    for member in members:
        groups.setdefault(member.shape, []).append(member)
    return list(groups.values())


def free(cluster: Cluster, resource: str, rows: Rows, view: View) -> Integers:
    column = cluster.nodes.column(resource)
    if view is View.EMPTY:
        return column.capacity[rows]
    room: Integers = column.future[rows] if view is View.FUTURE else np.minimum(column.future[rows], column.now[rows])
    return np.maximum(room, 0)


def room_for(cluster: Cluster, shape: Shape, resource: str, rows: Rows, view: View) -> Integers:
    """Return what is free, less what idle scarce resources keep for the pods that ask for them."""
    room = free(cluster, resource, rows, view)
    kept = cluster.policy.filters.kept_per_idle_unit
    if kept and view is not View.EMPTY and kept.keys().isdisjoint(shape.requests):
        largest = np.max([free(cluster, name, rows, view) * each.get(resource, 0) for name, each in kept.items()], 0)
        room = np.maximum(room - largest.astype(np.int64), 0)
    return room


def slots(cluster: Cluster, shape: Shape, rows: Rows, view: View) -> Integers:
    """Return how many pods of the shape each row has room for."""
    counts = [room_for(cluster, shape, resource, rows, view) // amount for resource, amount in shape.requests.items()]
    fewest: Integers = np.minimum.reduce(counts)
    return fewest


def neighbourly(cluster: Cluster, member: Member, rows: Rows, view: View, among: Mask) -> Mask:
    """Narrow a mask over `rows` to where the other pods allow the member."""
    if not depends_on_pods(member):
        return among
    return passing(pod_checks(cluster, member, rows, with_leaving=view is View.NOW), among)


def is_welcome(cluster: Cluster, member: Member, row: int, view: View) -> bool:
    """Whether the other pods allow the member on the row."""
    return not depends_on_pods(member) or bool(
        neighbourly(cluster, member, np.array([row]), view, np.ones(1, np.bool_))[0]
    )


def still_fits(cluster: Cluster, member: Member, row: int, view: View) -> bool:
    """Check a node that was chosen earlier, for a member that is not on it at the moment."""
    if not (is_allowed(cluster, member, row) and has_room(cluster, member.shape, row, view)):
        return False
    if not depends_on_pods(member):
        return True
    checks = conflict_checks(cluster, member, np.array([row]), with_leaving=view is View.NOW)
    return all(check.passes[0] for check in checks)


def has_room(cluster: Cluster, shape: Shape, row: int, view: View) -> bool:
    if cluster.policy.filters.kept_per_idle_unit:
        return bool(slots(cluster, shape, np.array([row]), view)[0])
    for resource, amount in shape.requests.items():
        column = cluster.nodes.column(resource)
        if column.future[row] < amount or (view is View.NOW and column.now[row] < amount):
            return False
    return True
