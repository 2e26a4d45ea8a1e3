"""Keeps writes that hang, such as behind one namespace's webhook, from holding up the others. No I/O.

As in API Priority and Fairness, a flow is the requests that are treated alike: here, one sort of change to one
resource in one namespace. A flow that is slow or failing is isolated: its writes are sent beside the shared queue.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from lahar_kube.lanes import Lane, Lanes

T = TypeVar("T")

# Until a flow has had one prompt reply, it may have so many requests in flight.
INITIAL_WINDOW = 8
# Isolated flows have so many in flight together, and each one more for each reply that it gets. A request that hangs
# keeps a seat in the API server, which has about 56 for service accounts while idle, and finds more every ten seconds.
_UNANSWERED_WINDOW = 32
# A job whose pods were refused tries again within this time, and should find its flow still isolated.
REMEMBERED_SECONDS = 60.0


@dataclass(slots=True, eq=False)
class Flow(Generic[T]):
    key: Hashable
    unanswered: int = 0  # Queued or in flight.
    answered: int = 0  # Since it was isolated.
    in_flight: int = 0
    overdue: int = 0
    proven: bool = False
    isolated: bool = False
    held: "Lanes[tuple[Flow[T], T]]" = field(default_factory=Lanes)


class Flows(Generic[T]):
    def __init__(self) -> None:
        self.shared = Lanes[tuple[Flow[T], T]]()
        self.queued = 0
        self._flows: dict[Hashable, Flow[T]] = {}  # Those with unanswered writes.
        self._isolated: dict[Hashable, Flow[T]] = {}
        self._idle_since: dict[Hashable, float] = {}  # Of flows that ended isolated, oldest first.

    @property
    def any_isolated(self) -> bool:
        return bool(self._isolated)

    def add(self, key: Hashable, lane: Lane, writes: Iterable[T], now: float) -> None:
        while self._idle_since and now - self._idle_since[oldest := next(iter(self._idle_since))] > REMEMBERED_SECONDS:
            del self._idle_since[oldest]
        if (flow := self._flows.get(key)) is None:
            flow = self._flows[key] = Flow(key)
            if self._idle_since.pop(key, None) is not None:
                self.isolate(flow)
        batch = [(flow, write) for write in writes]
        flow.unanswered += len(batch)
        self.queued += len(batch)
        (flow.held if flow.isolated else self.shared).add(lane, batch)

    def take_shared(self) -> tuple[Flow[T], T] | None:
        """Return the next write of the shared queue. Batches whose flow may not send now move to its own."""
        while self.shared:
            flow, _ = self.shared.peek()
            if flow.isolated or (not flow.proven and flow.in_flight >= INITIAL_WINDOW):
                self.shared.move_next_batch(flow.held)
            else:
                return self._take(self.shared)
        return None

    def take_isolated(self, width: int) -> Iterator[tuple[Flow[T], T]]:
        """Isolated flows share `width` fairly. None waits for another, even for one that has more than its share."""
        flows = sorted(self._isolated.values(), key=lambda flow: flow.unanswered)
        on_trust = _UNANSWERED_WINDOW
        for position, flow in enumerate(flows):
            left = len(flows) - position
            trusted = min(flow.unanswered, max(1, on_trust // left))
            share = min(flow.unanswered, max(1, width // left), trusted + flow.answered)
            on_trust, width = on_trust - trusted, width - share
            while flow.held and flow.in_flight < share:
                yield self._take(flow.held)

    def isolate(self, flow: Flow[T]) -> None:
        if not flow.isolated:
            flow.isolated, flow.proven, flow.answered = True, False, 0
        self._isolated[flow.key] = flow

    def finish(self, flow: Flow[T], now: float, *, prompt: bool) -> None:
        flow.in_flight -= 1
        flow.unanswered -= 1
        flow.answered += 1
        if prompt and not flow.overdue:
            flow.isolated, flow.proven = False, True
            self._isolated.pop(flow.key, None)
        if flow.held and not flow.isolated:
            flow.held.move_all(self.shared)
        if not flow.unanswered:
            del self._flows[flow.key]
            if self._isolated.pop(flow.key, None):
                self._idle_since[flow.key] = now

    def _take(self, lanes: Lanes[tuple[Flow[T], T]]) -> tuple[Flow[T], T]:
        flow, write = lanes.take()
        flow.in_flight += 1
        self.queued -= 1
        return flow, write
