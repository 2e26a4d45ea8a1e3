"""Gives a namespace one turn in each cycle, while its gangs are costly to match with the rules about pods.

Otherwise a hundred gangs with many affinity terms would all be tried before another tenant's next gang. The gangs that
are put off come in the following cycles, and before the namespace's later ones of their priority.
"""

from collections.abc import Iterable
from itertools import islice

from lahar_scheduler.state.gangs import Gang

# In the steps of `Neighbours.work`, each of some microseconds.
_COSTLY_ATTEMPT = 1_000  # Cheaper ones do not count, however many there are.
_TURN = 4_000
_DUE_AT_ONCE = 32


class Turns:
    def __init__(self) -> None:
        # All by namespace.
        self._spent: dict[str, int] = {}  # In this cycle.
        self._put_off: dict[str, dict[Gang, None]] = {}
        self._due: dict[str, dict[Gang, None]] = {}  # The first of those with the top priority, until each is tried.

    def take(self, gang: Gang) -> bool:
        """Return whether the gang may be tried now. If not, `end_cycle` will return it in its turn."""
        if not (self._spent or self._put_off):
            return True
        namespace = gang.namespace
        put_off, due = self._put_off.setdefault(namespace, {}), self._due.get(namespace, {})
        has_turn = self._spent.get(namespace, 0) < _TURN and (gang in due or _outranks(gang, due or put_off))
        if gang.members.pending and not has_turn:
            put_off[gang] = None
            return False
        put_off.pop(gang, None)
        due.pop(gang, None)
        return True

    def charge(self, gang: Gang, work: int) -> None:
        """A gang without rules is costly only by other pods' rules, which must not delay its namespace further."""
        if work >= _COSTLY_ATTEMPT and any(member.signature.rules for member in gang.members):
            self._spent[gang.namespace] = self._spent.get(gang.namespace, 0) + work

    def end_cycle(self) -> list[Gang]:
        """Return the gangs to try in the next cycle."""
        self._spent.clear()
        self._put_off = {namespace: gangs for namespace, gangs in self._put_off.items() if gangs}
        self._due = {
            namespace: _next_due(gangs, self._due.get(namespace, {})) for namespace, gangs in self._put_off.items()
        }
        return [gang for due in self._due.values() for gang in due]


def _next_due(put_off: dict[Gang, None], still_due: dict[Gang, None]) -> dict[Gang, None]:
    top = max(put_off, key=lambda gang: gang.priority)
    if not _outranks(top, still_due):
        return still_due
    return dict.fromkeys(islice((gang for gang in put_off if gang.priority == top.priority), _DUE_AT_ONCE))


def _outranks(gang: Gang, others: Iterable[Gang]) -> bool:
    return all(gang.priority > other.priority for other in others)
