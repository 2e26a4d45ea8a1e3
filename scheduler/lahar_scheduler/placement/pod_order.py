"""The order in which a gang's pods are placed."""

from collections.abc import Iterable
from operator import attrgetter

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.state.gangs import Gang, Member


def in_order(handle: Handle, gang: Gang, members: Iterable[Member]) -> list[Member]:
    """Held-back placeholders go first: they are in the gang only because its minimum needs them."""
    # Stable sorts, from the last key to the first, take half the time of one sort by a tuple of them all.
    ordered = sorted(members, key=attrgetter("index", "pod.metadata.name"))
    for hook in reversed(handle.hooks.pod_order):
        if order := hook(gang):
            ordered.sort(key=order)
    ordered.sort(key=lambda member: (not member.held_back, not (member.subgroup and member.subgroup.counted)))
    return ordered
