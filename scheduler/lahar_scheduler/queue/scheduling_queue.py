"""The gangs that are to be tried in this cycle, and the unschedulable ones, which wait until something changes.

A gang that backs off after a refused write is unschedulable too, with a timer that requeues it.
"""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache

from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.queue.equivalence import equivalence_class, least_needed
from lahar_scheduler.queue.order import first_queue, gang_order, own_order
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode


@dataclass(slots=True)
class _Unschedulable:
    equivalence_class: Hashable
    order: SortKey
    least_needed: Amounts
    explained_at: int  # The value of `Changes.count` when its reason was worded.


class _Turns:
    """The active gangs of one queue. Each person's are in a heap of their own, as people's turns change in a cycle."""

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


class SchedulingQueue:
    """Equal gangs would get the same verdict, so only the first of them is activated, and the next once it moves on."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._active: set[Gang] = set()
        self._urgent: list[Gang] = []  # The active gangs that go before all others.
        self._by_queue: dict[QueueNode, _Turns] = {}  # The rest of them.
        self._unschedulable: dict[Gang, _Unschedulable] = {}  # The oldest reason first.
        self._classes: dict[Hashable, list[tuple[SortKey, Gang]]] = {}

    def __len__(self) -> int:
        return len(self._active)

    def activate(self, gang: Gang) -> None:
        if gang in self._active:
            return
        self._active.add(gang)
        if gang.waiting.displaced or gang.queue is None or any(member.nominated for member in gang.members.pending):
            self._urgent.append(gang)
        else:
            self._by_queue.setdefault(gang.queue, _Turns(self._handle)).push(gang)

    def activate_unschedulable(self) -> None:
        free = cache(self._handle.nodes.free)
        for gangs in self._classes.values():
            self._activate_first(gangs, free)

    def pop(self) -> Gang | None:
        if self._urgent:
            gang = self._urgent.pop(0)
        elif self._by_queue:
            queue = first_queue(self._handle, {queue: turns.first() for queue, turns in self._by_queue.items()})
            gang = self._by_queue[queue].pop()
            if not self._by_queue[queue]:
                del self._by_queue[queue]
        else:
            return None
        self._active.remove(gang)
        return gang

    def note_placement(self) -> None:
        """People now hold other amounts, in any queue if there were victims."""
        for turns in self._by_queue.values() if self._handle.hooks.person_share else ():
            turns.reorder()

    def is_futile(self, gang: Gang) -> bool:
        """Whether an unschedulable gang cannot fit by the sums alone, so an attempt would only renew its reason."""
        return gang in self._unschedulable and not self._may_fit(gang, self._handle.nodes.free)

    def add_unschedulable(self, gang: Gang, *, explained: bool) -> None:
        handle, old = self._handle, self._unschedulable.get(gang)
        key, order, needed = equivalence_class(handle, gang), own_order(handle, gang), least_needed(handle, gang)
        changes = handle.cluster.changes.count
        if old and (old.equivalence_class, old.order) == (key, order):
            old.least_needed = needed
            if explained:
                old.explained_at = changes
                self._unschedulable[gang] = self._unschedulable.pop(gang)
            return
        self.remove(gang)
        self._unschedulable[gang] = _Unschedulable(key, order, needed, changes if explained else -1)
        insort(self._classes.setdefault(key, []), (order, gang))

    def remove(self, gang: Gang) -> None:
        """The gang is no longer unschedulable, so the next of its class may fare as it did."""
        if (entry := self._unschedulable.pop(gang, None)) is None:
            return
        gangs = self._classes[entry.equivalence_class]
        del gangs[bisect_left(gangs, (entry.order,))]
        if gangs:
            self._activate_first(gangs, self._handle.nodes.free)
        else:
            del self._classes[entry.equivalence_class]

    def clear(self) -> None:
        """Forget the unschedulable gangs: sort keys from two configurations cannot be compared."""
        self._unschedulable.clear()
        self._classes.clear()

    def outdated(self) -> Iterator[Gang]:
        """Yield the gangs whose reason may no longer be true, the oldest reason first."""
        for gang, entry in self._unschedulable.items():
            if entry.explained_at == self._handle.cluster.changes.count:
                return
            yield gang

    def _activate_first(self, gangs: list[tuple[SortKey, Gang]], free: Callable[[str], int]) -> None:
        if (first := gangs[0][1]) not in self._active and self._may_fit(first, free):
            self.activate(first)

    def _may_fit(self, gang: Gang, free: Callable[[str], int]) -> bool:
        left = {}
        for resource, amount in self._unschedulable[gang].least_needed.items():
            left[resource] = free(resource) - amount
            if left[resource] < 0:
                return False
        kept = sum_of(each.kept_total for each in self._handle.cluster.withheld.restraining(gang)) if left else {}
        return all(kept.get(resource, 0) <= amount for resource, amount in left.items())
