"""The order in which the active gangs of one queue are tried."""

import heapq

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.queue.order import gang_order, own_order
from lahar_scheduler.state.gangs import Gang


class ActiveGangs:
    """Each person's are in a heap of their own, as the order among people changes within a cycle."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._by_person: dict[str, list[tuple[SortKey, Gang]]] = {}
        self._heads: list[tuple[SortKey, str]] = []  # A heap of each person's first gang, or empty if out of date.

    def __bool__(self) -> bool:
        return bool(self._by_person)

    def push(self, gang: Gang) -> None:
        own = self._by_person.setdefault(gang.person, [])
        heapq.heappush(own, (own_order(self._handle, gang), gang))
        if len(own) == 1 and self._heads:
            heapq.heappush(self._heads, self._head_of(gang.person))
        elif own[0][1] is gang:
            self.reorder()

    def first(self) -> Gang:
        return self._by_person[self._next_person()][0][1]

    def pop(self) -> Gang:
        person = self._next_person()
        own = self._by_person[person]
        _, gang = heapq.heappop(own)
        if not own:
            del self._by_person[person]
        if self._heads:
            heapq.heapreplace(self._heads, self._head_of(person)) if own else heapq.heappop(self._heads)
        return gang

    def reorder(self) -> None:
        self._heads.clear()

    def _next_person(self) -> str:
        if len(self._by_person) == 1 and not self._heads:
            return next(iter(self._by_person))
        self._heads = self._heads or sorted(map(self._head_of, self._by_person))
        return self._heads[0][1]

    def _head_of(self, person: str) -> tuple[SortKey, str]:
        return gang_order(self._handle, self._by_person[person][0][1]), person
