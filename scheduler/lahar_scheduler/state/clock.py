"""The time of the current cycle, and the moments at which to look again although nothing has changed."""

import heapq
from collections.abc import Iterator
from enum import IntEnum, auto


class Timer(IntEnum):
    CYCLE = auto()  # Only runs a cycle.
    STUCK_POD = auto()  # Checks whether a terminating pod is overdue.
    REASONS = auto()  # Renews the oldest reasons for waiting.
    REPORT = auto()  # Checks that a gang's status was written.
    REQUEUE = auto()
    REQUEUE_ALL = auto()


class Clock:
    """Each kind and key has one timer, the earliest that was asked for. Whoever handles it sets the next."""

    def __init__(self) -> None:
        self.now = 0.0
        self._times: dict[tuple[Timer, str], float] = {}
        self._heap: list[tuple[float, tuple[Timer, str]]] = []

    def set(self, timer: Timer, when: float, key: str = "") -> None:
        if when < self._times.get((timer, key), float("inf")):
            self._times[timer, key] = when
            heapq.heappush(self._heap, (when, (timer, key)))

    def cancel(self, timer: Timer, key: str) -> None:
        if self._times.pop((timer, key), None) is not None and len(self._heap) > 2 * len(self._times) + 64:
            self._heap = sorted((when, each) for each, when in self._times.items())

    def next(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self) -> Iterator[tuple[Timer, str]]:
        while (when := self.next()) is not None and when <= self.now:
            _, timer = heapq.heappop(self._heap)
            del self._times[timer]
            yield timer
