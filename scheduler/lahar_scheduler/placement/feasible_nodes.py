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
from lahar_scheduler.state.nodes import Rows

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def is_allowed(handle: Handle, member: Member, row: int) -> bool:
    return all(check.passes[row] for check in node_checks(handle, member))


def allowed_rows(handle: Handle, member: Member, rows: Rows) -> Rows:
    return usable_rows(handle, [member], rows)


def usable_rows(handle: Handle, members: Iterable[Member], rows: Rows) -> Rows:
    """Return the rows that the node filters allow for at least one of the members, which are of one gang."""
    usable = np.zeros(handle.nodes.size, np.bool_)
    for member in {member.signature: member for member in members}.values():
        usable |= reduce(and_, (check.passes for check in node_checks(handle, member)))
    passes = usable.take(rows)
    narrowed: Rows = rows if passes.all() else rows[passes]
    return narrowed


def node_checks(handle: Handle, member: Member) -> list[Check]:
    nodes, tolerated = handle.nodes, member.signature.tolerates(_CORDON)
    schedulable = nodes.derived(("cordon", tolerated), lambda node: tolerated or not node.spec.unschedulable)
    checks = [Check(Cause.CORDON, "were unschedulable", "Uncordon the nodes.", schedulable)]
    if member.signature.has_devices:
        checks += filter(None, (hook(member) for hook in handle.hooks.unsupported))
    for hook in handle.hooks.node_checks:
        checks += hook(member)
    return checks
