"""Pods whose nodes are chosen but which are not bound yet: they are being created, or wait for victims or claims."""

from collections.abc import Callable

from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.pod_states import PENDING, State
from lahar_scheduler.state.pods import Pods


class Assumed:
    def __init__(self, pods: Pods, changes: Changes) -> None:
        self._pods = pods
        self._changes = changes
        self.gangs: dict[Gang, None] = {}  # Those that have any.
        self.on_leave: list[Callable[[Member], None]] = []  # Are told when a member with claims is bound or dropped.

    def keep(self, gang: Gang, members: list[Member], *, for_minimum: bool) -> None:
        assumed = AssumedPods(dict.fromkeys(members), elastic=not for_minimum, for_minimum=for_minimum)
        for member in members:
            member.assumed = assumed
        gang.assumed.append(assumed)
        self.gangs[gang] = None

    def replace(self, old: Member, new: Member) -> None:
        """Let a pod take over from its placeholder."""
        assert old.assumed
        del old.assumed.members[old]
        old.assumed.members[new] = None
        new.assumed, old.assumed = old.assumed, None

    def set_state(self, member: Member, state: State) -> None:
        """Change between ASSUMED and NOMINATED, as the member's node comes free or is taken for a while."""
        self._pods.move(member, state, member.row)

    def bind(self, gang: Gang, members: list[Member], now: float) -> None:
        """None of the members may still be NOMINATED."""
        gang.lifecycle.note_bind(now)
        self._pods.bind(gang, members)
        for member in members:
            member.bound_at = now
            self._leave(gang, member)

    def drop(self, gang: Gang, assumed: AssumedPods) -> None:
        """Give up the nodes. The gang is tried before all others, so it has the first pick of them."""
        for member in list(assumed.members):
            row = member.row
            self._pods.move(member, PENDING)
            self._leave(gang, member)
            self._pods.recycle(row)
        gang.waiting.note_displaced()
        self._changes.requeue(gang)
        self._changes.requeue_all()

    def drop_with(self, member: Member) -> None:
        """If the member is assumed, drop it and all that would be bound with it."""
        if member.assumed and member.gang:
            self.drop(member.gang, member.assumed)

    def drop_all(self, gang: Gang) -> None:
        for assumed in list(gang.assumed):
            self.drop(gang, assumed)

    def suspect(self, member: Member) -> None:
        """If the member is assumed, have its node checked again before it is bound."""
        if member.assumed and member.gang:
            member.assumed.suspect = True
            self._changes.requeue(member.gang)

    def suspect_row(self, row: int) -> None:
        for member in self._pods.on_row[row]:
            self.suspect(member)

    def suspect_all(self) -> None:
        for gang in self.gangs:
            for assumed in gang.assumed:
                assumed.suspect = True
            self._changes.requeue(gang)

    def _leave(self, gang: Gang, member: Member) -> None:
        assumed, member.assumed = member.assumed, None
        assert assumed
        del assumed.members[member]
        for tell in self.on_leave if member.claims else ():
            tell(member)
        if not assumed.members:
            gang.assumed.remove(assumed)
            if not gang.assumed:
                del self.gangs[gang]
