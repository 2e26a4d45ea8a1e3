"""Whose nodes a gang may take.

Every answer reads the live state, so victims that are already chosen count. Each rule moves capacity only towards
the stronger claim, which is why eviction comes to rest.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from lahar_scheduler.state.gang_table import GangTable
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode, Size


class Entitlement(ABC):
    waives_protections = False  # Those that tenants can give to their own pods.

    def __init__(self, gangs: GangTable) -> None:
        self._gangs = gangs
        self.queues: dict[QueueNode, int] = {}  # Those that may lose pods. The lowest number loses first.
        self.highest_priority = math.inf  # That another gang may have, to lose pods.
        self.own: Gang | None = None  # The gang that asks, if it may lose pods too.

    @abstractmethod
    def allows(self, victim: Member) -> bool: ...

    @abstractmethod
    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        """Whether these pods may go along with one that `allows` has passed."""

    @abstractmethod
    def reason(self, victim: Member) -> str: ...

    def note_victim(self, gang: Gang) -> None:  # noqa: B027 (most have nothing to note)
        """The search is over, and the gang loses pods."""

    def standing(self, gang: Gang) -> tuple[int, ...]:
        """A gang is never evicted for its small size in place of one that stands lower."""
        return (gang.priority,)

    def victim_gangs(self, *, with_elastic: bool) -> Iterator[Gang]:
        """Yield the gangs that may lose pods, cheapest first: all of them, or only those with elastic pods."""
        for queue in self.queues:
            for gang in self._gangs.ranked(queue.with_elastic if with_elastic else queue.holders):
                if gang.priority > self.highest_priority:
                    break
                yield gang
        if self.own:
            yield self.own

    def victim_sizes(self) -> Iterator[Size]:
        """Yield what those gangs have bound, without repeating it for each."""
        for queue in self.queues:
            yield from (size for priority, size in queue.holder_sizes if priority <= self.highest_priority)
        if self.own:
            yield frozenset(self.own.usage.bound.items())
