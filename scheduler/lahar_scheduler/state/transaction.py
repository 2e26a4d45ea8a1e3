"""Changes to the state that can be undone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from lahar_api.quantities import PODS
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import NO_ROW, Gang, Member
from lahar_scheduler.state.nodes import LARGEST_AMOUNT, CapacityByRow, Mask
from lahar_scheduler.state.pod_states import LEAVING, PENDING, State
from lahar_scheduler.state.withheld import Withholding


class Move(NamedTuple):
    """Where a member was before it moved."""

    member: Member
    state: State
    row: int


_Logged = tuple[Member, State, int]  # A `Move`. Most are never read, and a plain tuple costs far less to make.


class Transaction:
    """Changes take effect at once. They end by being committed, or undone back to a mark."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._move = cluster.pods.move
        self._log: list[_Logged | Callable[[], None]] = []

    def mark(self) -> int:
        return len(self._log)

    def move(self, member: Member, state: State, row: int = NO_ROW) -> None:
        self._log.append((member, member.state, member.row))
        self._move(member, state, row)

    def evict(self, member: Member) -> None:
        """Take a member's node. One that was not bound yet simply waits again."""
        if member.state.bound:
            self.move(member, LEAVING, member.row)
        else:
            self.move(member, PENDING)

    def on_undo(self, undo: Callable[[], None]) -> None:
        """Make a plugin's change to its own state a part of the transaction."""
        self._log.append(undo)

    def undo(self, mark: int = 0) -> None:
        while len(self._log) > mark:
            change = self._log.pop()
            if isinstance(change, tuple):
                self._move(*change)
            else:
                change()

    def commit(self) -> None:
        """Keep the changes, and requeue the gangs that they may help or have hurt."""
        cluster, moves = self._cluster, self._first_moves(0)
        self._log.clear()
        cluster.changes.outdate_reasons()
        moved = [(member, was) for member, was, row in moves if was is not member.state or row != member.row]
        if any(was.stays or member.selections for member, was in moved):
            cluster.changes.requeue_all()
        losers = set()
        for member in [member for member, was in moved if was.stays and not member.state.stays]:
            if (gang := member.gang) and (member.assumed or gang not in losers):
                losers.add(gang)
                if member.assumed:
                    cluster.assumed.drop(gang, member.assumed)
                    gang.waiting.end_precedence()  # It lost to a stronger claim, so it must not go first.
                cluster.changes.requeue(gang)
                cluster.queues.account(gang)

    def victims(self, mark: int = 0) -> list[Move]:
        """Return the members that had a node at the mark and have none now, with where they were."""
        moves = self._cluster.with_checkpoints(self._first_moves(mark))
        return [Move(member, was, row) for member, was, row in moves if was.stays and not member.state.stays]

    @contextmanager
    def hiding(self, withholdings: Iterable[Withholding]) -> Iterator[None]:
        """Within this, what they keep looks taken."""
        with self._shifted([each.kept for each in withholdings], 1):
            yield

    @contextmanager
    def confined_to(self, allowed: Mask) -> Iterator[None]:
        """Within this, the other rows look full: they have no pod slots."""
        nodes, others = self._cluster.nodes, np.flatnonzero(~allowed)
        nodes.take(others, {PODS: LARGEST_AMOUNT}, future=1)
        try:
            yield
        finally:
            nodes.take(others, {PODS: LARGEST_AMOUNT}, future=-1)

    @contextmanager
    def hiding_from_preemptor(self, withholdings: Iterable[Withholding], gang: Gang) -> Iterator[None]:
        with self._shifted([each.kept_from_preemptor(gang) for each in withholdings if not each.firm], 1):
            yield

    @contextmanager
    def supposing_free(self, capacity: CapacityByRow) -> Iterator[None]:
        """Within this, the nodes will have so much more: a quick way to suppose that plain pods have ended."""
        with self._shifted([capacity], -1):
            yield

    @contextmanager
    def _shifted(self, capacities: list[CapacityByRow], taken: int) -> Iterator[None]:
        def shift(sign: int) -> None:
            for capacity in capacities:
                for row, amounts in capacity.items():
                    self._cluster.nodes.take(row, amounts, future=sign)

        shift(taken)
        try:
            yield
        finally:
            shift(-taken)

    def _first_moves(self, mark: int) -> list[_Logged]:
        first: dict[Member, _Logged] = {}
        for change in self._log[mark:]:
            if isinstance(change, tuple):
                first.setdefault(change[0], change)
        return list(first.values())
