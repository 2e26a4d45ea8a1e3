"""The order in which a gang's pods are placed."""

from collections.abc import Iterable

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.state.gangs import Gang, Member


def in_order(handle: Handle, gang: Gang, members: Iterable[Member]) -> list[Member]:
    """Held-back placeholders go first: they are in the gang only because its minimum needs them."""
    orders = [order for hook in handle.hooks.pod_order if (order := hook(gang))]
    return sorted(
        members,
        key=lambda member: (
            not member.held_back,
            not (member.subgroup and member.subgroup.counted),
            [order(member) for order in orders],
            member.index,
            member.name,
        ),
    )
