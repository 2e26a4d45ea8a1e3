"""Capacity that is free, but kept from some gangs.

A pod takes its capacity from everybody, whether it is bound, assumed or still a placeholder. All else that keeps
capacity is a `Reservation`: it changes no sum, and a `Transaction` hides it from the gangs that it restrains.
"""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow
from lahar_scheduler.state.queues import Pool


class Closure(NamedTuple):
    """Capacity that a gang may not hold at any moment from `start` until `end`. Plans are made around it."""

    start: float
    end: float
    capacity: CapacityByRow


class Reservation(Protocol):
    @property
    def firm(self) -> bool:
        """Whether it holds against a gang that evicts, too."""

    @property
    def kept(self) -> CapacityByRow: ...

    @property
    def kept_total(self) -> Amounts:
        """No more than what it keeps of the free capacity. A gang that lacks the rest is not even tried."""

    def kept_in(self, pool: Pool, resource: str) -> int:
        """Return what it keeps under a limit on the pool."""

    def restrains(self, gang: Gang) -> bool: ...

    def closed_to(self, gang: Gang) -> Closure | None: ...

    def allows_eviction_by(self, gang: Gang) -> bool:
        """Whether a gang that would fit without it may evict instead of waiting."""

    def explain(self, gang: Gang) -> Wait: ...


class Withheld:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self.by_owner: dict[Hashable, Reservation] = {}

    def restraining(self, gang: Gang) -> list[Reservation]:
        return [each for each in self.by_owner.values() if each.restrains(gang)]

    def closures(self, gang: Gang) -> list[Closure]:
        return [closure for each in self.by_owner.values() if (closure := each.closed_to(gang))]

    def put(self, owner: Hashable, reservation: Reservation) -> None:
        if self.by_owner.get(owner) != reservation:
            self.release(owner)
            self.by_owner[owner] = reservation

    def release(self, owner: Hashable) -> None:
        if self.by_owner.pop(owner, None):
            self._changes.requeue_all()

    def swap(self, owner: Hashable, reservation: Reservation | None) -> None:
        """Replace a reservation and requeue nobody: for the cycle, which tries the waiting gangs at once itself."""
        self.by_owner.pop(owner, None)
        if reservation:
            self.by_owner[owner] = reservation
