"""The order in which waiting writes are sent. No I/O."""

import heapq
import itertools
from collections import OrderedDict, deque
from collections.abc import Iterable
from enum import IntEnum
from typing import Generic, TypeVar

T = TypeVar("T")

TURN = 32  # Writes that a batch sends in a row. Most gangs fit in one turn, and so start one after another.


class Lane(IntEnum):
    URGENT = 0  # Binds and evictions: they finish work that has been paid for.
    NORMAL = 1
    REPORTS = 2
    EVENTS = 3


# However busy the lanes above are, one write in so many goes to these.
SHARES = ((Lane.EVENTS, 127), (Lane.REPORTS, 32), (Lane.NORMAL, 5))


class _Batches(Generic[T]):
    """Turns go alternately to the batch that has waited longest and to the smallest, the newest among equals."""

    def __init__(self) -> None:
        self.waiting: OrderedDict[int, deque[T]] = OrderedDict()
        self._by_size: list[tuple[int, int]] = []
        self._numbers = itertools.count()
        self._smallest_next = False
        self._current = -1
        self._left_in_turn = 0

    def add(self, items: deque[T]) -> None:
        number = next(self._numbers)
        self.waiting[number] = items
        heapq.heappush(self._by_size, (len(items), -number))

    def peek(self) -> T:
        if not self._left_in_turn or self._current not in self.waiting:
            self._next_turn()
        return self.waiting[self._current][0]

    def take(self) -> T:
        item = self.peek()
        self._left_in_turn -= 1
        items = self.waiting[self._current]
        items.popleft()
        if not items:
            self._drop(self._current)
        return item

    def take_batch(self) -> deque[T]:
        self.peek()
        return self._drop(self._current)

    def _drop(self, number: int) -> deque[T]:
        items = self.waiting.pop(number)
        if len(self._by_size) > 2 * len(self.waiting):
            self._by_size = sorted(entry for entry in self._by_size if -entry[1] in self.waiting)
        return items

    def _next_turn(self) -> None:
        if self._smallest_next:
            while -self._by_size[0][1] not in self.waiting:
                heapq.heappop(self._by_size)
            self._current = -self._by_size[0][1]
        else:
            self._current = next(iter(self.waiting))
        self.waiting.move_to_end(self._current)
        self._smallest_next = not self._smallest_next
        self._left_in_turn = TURN


class Lanes(Generic[T]):
    """Urgent lanes first, without starving the others; within a lane, no batch holds up a small one."""

    def __init__(self) -> None:
        self._lanes: dict[Lane, _Batches[T]] = {}  # Those that are not empty.
        self._taken = 0
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, lane: Lane, batch: Iterable[T]) -> None:
        if items := deque(batch):
            self._size += len(items)
            if lane not in self._lanes:
                self._lanes[lane] = _Batches()
            self._lanes[lane].add(items)

    def peek(self) -> T:
        return self._lanes[self._next_lane()].peek()

    def take(self) -> T:
        lane = self._next_lane()
        self._taken += 1
        self._size -= 1
        item = self._lanes[lane].take()
        self._drop_if_empty(lane)
        return item

    def move_next_batch(self, other: "Lanes[T]") -> None:
        """Move the item that `peek` shows, with the rest of its batch."""
        lane = self._next_lane()
        batch = self._lanes[lane].take_batch()
        self._drop_if_empty(lane)
        self._size -= len(batch)
        other.add(lane, batch)

    def move_all(self, other: "Lanes[T]") -> None:
        """The batches keep their order."""
        for lane, batches in self._lanes.items():
            for batch in batches.waiting.values():
                other.add(lane, batch)
        self._lanes.clear()
        self._size = 0

    def _drop_if_empty(self, lane: Lane) -> None:
        if not self._lanes[lane].waiting:
            del self._lanes[lane]

    def _next_lane(self) -> Lane:
        for lane, every in SHARES:
            if lane in self._lanes and (self._taken + 1) % every == 0:
                return lane
        return min(self._lanes)
