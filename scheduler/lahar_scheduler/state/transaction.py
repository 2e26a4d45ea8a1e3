"""Changes to the state that can be undone."""

from typing import NamedTuple

from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import LEAVING, NO_ROW, PENDING, Member, State
from lahar_scheduler.state.storage import Assumption


class Move(NamedTuple):
    """Where a member was before it moved."""

    member: Member
    state: State
    row: int


class Transaction:
    """Changes take effect at once. They are kept by dropping the transaction, or undone back to a mark."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._log: list[Move | Assumption] = []

    def mark(self) -> int:
        return len(self._log)

    def move(self, member: Member, state: State, row: int = NO_ROW) -> None:
        self._log.append(Move(member, member.state, member.row))
        self.cluster.move(member, state, row)

    def evict(self, member: Member) -> None:
        """Take a member's room. One that was not bound yet simply waits again."""
        if member.state.bound:
            self.move(member, LEAVING, member.row)
        else:
            self.move(member, PENDING)

    def assume(self, assumption: Assumption) -> None:
        self._log.append(assumption)
        self.cluster.storage.assume(assumption)

    def undo(self, mark: int = 0) -> None:
        while len(self._log) > mark:
            change = self._log.pop()
            if isinstance(change, Move):
                self.cluster.move(*change)
            else:
                self.cluster.storage.retract(change.claim)

    def victims(self, mark: int = 0) -> list[Move]:
        """Return the members that had room at the mark and have none now, with where they were."""
        first: dict[Member, Move] = {}
        for change in self._log[mark:]:
            if isinstance(change, Move):
                first.setdefault(change.member, change)
        return [move for move in first.values() if move.state.stays and not move.member.state.stays]
