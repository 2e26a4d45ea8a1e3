"""Moments at which the scheduler must look again although nothing has changed."""

import heapq
from collections.abc import Iterator
from typing import Literal

Subject = tuple[Literal["turn", "report", "pod", "wake", "plan", "reasons"], str]


class Alarms:
    """A subject has one alarm, the earliest. Whoever handles it sets the next."""

    def __init__(self) -> None:
        self._times: dict[Subject, float] = {}
        self._heap: list[tuple[float, Subject]] = []

    def set(self, subject: Subject, when: float) -> None:
        if when < self._times.get(subject, float("inf")):
            self._times[subject] = when
            heapq.heappush(self._heap, (when, subject))

    def cancel(self, subject: Subject) -> None:
        if self._times.pop(subject, None) is not None and len(self._heap) > 2 * len(self._times) + 64:
            self._heap = sorted((when, each) for each, when in self._times.items())

    def next(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self, now: float) -> Iterator[Subject]:
        while (when := self.next()) is not None and when <= now:
            _, subject = heapq.heappop(self._heap)
            del self._times[subject]
            yield subject
