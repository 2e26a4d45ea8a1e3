"""Capacity that is free, but kept from some gangs.

A pod takes its capacity from everybody, whether it is bound, assumed or still a placeholder. All else that keeps
capacity is a `Withholding`: it changes no sum, and a `Transaction` hides it from the gangs that it restrains.
"""

from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import CapacityByRow, Integers, NodeTable
from lahar_scheduler.state.queues import Pool

_PLACE = "place"  # With a gang's key, the owner of what is held for it while it is moved.


class Closure(NamedTuple):
    """Capacity that a gang may not hold at any moment from `start` until `end`. Plans are made around it."""

    start: float
    end: float
    capacity: CapacityByRow


class Withholding(Protocol):
    """A class that inherits it gets what suits one that is firm, and keeps capacity on nodes but in no queue."""

    @property
    def firm(self) -> bool:
        """Whether it holds against a gang that evicts, too."""

    @property
    def kept(self) -> CapacityByRow: ...

    @property
    def kept_total(self) -> Amounts:
        """No more than what it keeps of the free capacity. A gang that lacks the rest is not even tried."""
        return {}

    def kept_from_preemptor(self, gang: Gang) -> CapacityByRow:
        """If it is not firm: what a gang may not take by evicting in its own queue. Only reclaiming gets past it."""
        return self.kept

    def kept_in(self, pool: Pool, resource: str) -> int:
        """Return what it keeps under a limit on the pool."""
        return 0

    def restrains(self, gang: Gang) -> bool: ...

    def closed_to(self, gang: Gang) -> Closure | None:
        return None

    def allows_eviction_by(self, gang: Gang) -> bool:
        """Whether a gang that would fit without it may evict instead of waiting."""
        return True

    def explain(self, gang: Gang) -> Wait: ...


class Leaning(IntEnum):
    """How a gang regards nodes that it is not kept from."""

    LAST = -1  # It may have to leave them.
    NONE = 0
    FIRST = 1  # They are going to be granted to it.
    GRANTED = 2  # They come first, and its queue's share does not limit it there.


class WholeNodes(Withholding, Protocol):
    """Nodes, or parts of them, that are kept from some gangs, and perhaps granted to others."""

    @property
    def rows(self) -> tuple[int, ...]: ...

    def leaning(self, gang: Gang) -> Leaning: ...


class Withheld:
    def __init__(self, nodes: NodeTable, changes: Changes) -> None:
        self._nodes = nodes
        self._changes = changes
        self._whole_nodes: dict[Hashable, WholeNodes] = {}  # Among those below.
        self.by_owner: dict[Hashable, Withholding] = {}

    def restraining(self, gang: Gang) -> list[Withholding]:
        """A gang that is being moved has run until now, so it does not wait behind the plans of those in line."""
        firm_only = self.has_place(gang)
        return [each for each in self.by_owner.values() if (each.firm or not firm_only) and each.restrains(gang)]

    def has_place(self, gang: Gang) -> bool:
        return (_PLACE, gang.key) in self.by_owner

    def put_place(self, gang_key: str, place: WholeNodes) -> None:
        self.put_nodes((_PLACE, gang_key), place)

    def release_place(self, gang_key: str) -> None:
        self.release((_PLACE, gang_key))

    def closures(self, gang: Gang) -> list[Closure]:
        return [closure for each in self.by_owner.values() if (closure := each.closed_to(gang))]

    @property
    def whole_nodes(self) -> Iterable[WholeNodes]:
        return self._whole_nodes.values()

    def leanings(self, gang: Gang) -> Integers | None:
        """Return the gang's `Leaning` for each row, or None if it has none."""
        if not self._whole_nodes:
            return None
        found = [(each.leaning(gang), each) for each in self._whole_nodes.values() if not each.restrains(gang)]
        by_row = np.zeros(self._nodes.size, np.int64)
        for wanted in (Leaning.FIRST, Leaning.LAST, Leaning.GRANTED):  # On one node, the later of these prevails.
            by_row[[row for leaning, each in found if leaning is wanted for row in each.rows]] = wanted
        return by_row if by_row.any() else None

    def grants_nodes_to(self, gang: Gang) -> bool:
        return any(each.leaning(gang) is Leaning.GRANTED for each in self._whole_nodes.values())

    def put_nodes(self, owner: Hashable, withholding: WholeNodes) -> None:
        if self.by_owner.get(owner) != withholding:
            self.by_owner[owner] = self._whole_nodes[owner] = withholding
            self._changes.requeue_all()

    def put(self, owner: Hashable, withholding: Withholding) -> None:
        if self.by_owner.get(owner) != withholding:
            self.release(owner)
            self.by_owner[owner] = withholding

    def release(self, owner: Hashable) -> None:
        if self.by_owner.pop(owner, None):
            self._whole_nodes.pop(owner, None)
            self._changes.requeue_all()

    def swap(self, owner: Hashable, withholding: Withholding | None) -> None:
        """Replace a withholding and requeue nobody: for the cycle, which tries the waiting gangs at once itself."""
        self.by_owner.pop(owner, None)
        if withholding:
            self.by_owner[owner] = withholding
