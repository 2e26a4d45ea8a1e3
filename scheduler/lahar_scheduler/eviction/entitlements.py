"""Whose room a gang may take.

Every answer reads the live state, so victims that are already chosen count. Each rule moves room only towards
the stronger claim, which is why eviction comes to rest.
"""

from collections.abc import Iterator
from typing import Protocol

from lahar_scheduler.eviction.preempting import Preempting
from lahar_scheduler.eviction.reclaiming import Reclaiming
from lahar_scheduler.policy import Eviction
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.queues import QueueNode


class Entitlement(Protocol):
    queues: dict[QueueNode, int]  # Those that may lose pods, and their turns.
    highest_priority: float  # That another gang may have, to lose pods.
    own: Gang | None  # The gang that asks, if it may lose pods too.
    breaks_gangs: bool

    def allows(self, victim: Member) -> bool: ...

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        """Whether these pods may go along with one that `allows` has passed."""

    def reason(self, victim: Member) -> str: ...


def entitlement_to(
    cluster: Cluster, eviction: Eviction, gang: Gang, members: list[Member], *, spares: bool
) -> Entitlement:
    return (Reclaiming if eviction.across_queues else Preempting)(cluster, gang, members, for_spares=spares)


def victim_gangs(entitlement: Entitlement, *, with_spares: bool) -> Iterator[Gang]:
    """Yield the gangs that may lose pods, cheapest first: all of them, or only those with spare pods."""
    for queue in entitlement.queues:
        for (priority, _, _), gang in (queue.with_spares if with_spares else queue.holders).entries:
            if priority > entitlement.highest_priority:
                break
            yield gang
    if entitlement.own:
        yield entitlement.own
