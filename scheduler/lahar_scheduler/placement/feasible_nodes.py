"""The nodes that pass the filters which depend on the node alone."""

from collections.abc import Iterable
from functools import reduce
from operator import and_

import numpy as np

from lahar_api.node import Taint
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Mask, Rows

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def is_allowed(handle: Handle, member: Member, row: int) -> bool:
    return all(check.passes[row] for check in node_checks(handle, member))


def allowed_rows(handle: Handle, member: Member, rows: Rows) -> Rows:
    return _narrowed(rows, _allowed(handle, member))


def usable_rows(handle: Handle, members: Iterable[Member], rows: Rows) -> Rows:
    """Return the rows that the node filters allow for at least one of the members, which are of one gang."""
    usable = np.zeros(handle.nodes.size, np.bool_)
    for member in {member.signature: member for member in members}.values():
        usable |= _allowed(handle, member)
    return _narrowed(rows, usable)


def node_checks(handle: Handle, member: Member) -> list[Check]:
    nodes, tolerated = handle.nodes, member.signature.tolerates(_CORDON)
    schedulable = nodes.derived(("cordon", tolerated), lambda node: tolerated or not node.spec.unschedulable)
    checks = [Check(Cause.CORDON, "were unschedulable", "Uncordon the nodes.", schedulable)]
    if member.signature.has_devices:
        checks += filter(None, (hook(member) for hook in handle.hooks.unsupported))
    for hook in handle.hooks.node_checks:
        checks += hook(member)
    return checks


def _allowed(handle: Handle, member: Member) -> Mask:
    allowed: Mask = reduce(and_, [check.passes for check in node_checks(handle, member)])
    return allowed


def _narrowed(rows: Rows, mask: Mask) -> Rows:
    passes = mask.take(rows)
    narrowed: Rows = rows if np.count_nonzero(passes) == len(rows) else rows[passes]
    return narrowed
