"""Where a gang is in its life, and what its last attempt showed."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple


class Phase(Enum):
    PENDING = auto()  # Its queue has not admitted it, so a Job has no pods yet.
    ADMITTED = auto()  # It may have pods, and its minResources are promised to it.
    STARTED = auto()  # Its minimum has been bound. It stays here if it loses some pods.
    COMPLETED = auto()  # All its pods have finished.
    ENDED_EARLY = auto()  # All its pods have finished, and its minimum was never bound.


class Event(Enum):
    ADMITTED = auto()
    MINIMUM_BOUND = auto()
    ALL_FINISHED = auto()
    NEW_PODS = auto()  # It has pods that have not finished.
    MOVED = auto()  # To another queue, with no pod on a node.
    ALL_LOST = auto()  # Every pod has gone without finishing, as in a restart.


TRANSITIONS = {
    (Phase.PENDING, Event.ADMITTED): Phase.ADMITTED,
    (Phase.PENDING, Event.MINIMUM_BOUND): Phase.STARTED,
    (Phase.PENDING, Event.ALL_FINISHED): Phase.ENDED_EARLY,
    (Phase.ADMITTED, Event.MINIMUM_BOUND): Phase.STARTED,
    (Phase.ADMITTED, Event.ALL_FINISHED): Phase.ENDED_EARLY,
    (Phase.ADMITTED, Event.MOVED): Phase.PENDING,
    (Phase.STARTED, Event.MOVED): Phase.PENDING,
    (Phase.STARTED, Event.ALL_FINISHED): Phase.COMPLETED,
    (Phase.STARTED, Event.ALL_LOST): Phase.PENDING,
    (Phase.COMPLETED, Event.NEW_PODS): Phase.STARTED,
    (Phase.ENDED_EARLY, Event.MINIMUM_BOUND): Phase.COMPLETED,
    (Phase.ENDED_EARLY, Event.NEW_PODS): Phase.ADMITTED,
}
_HAS_STARTED = (Phase.STARTED, Phase.COMPLETED)
_HAS_ENDED = (Phase.COMPLETED, Phase.ENDED_EARLY)


class Fit(Enum):
    POSSIBLE = auto()  # Nothing is known against its minimum.
    UNSCHEDULABLE = auto()  # Its minimum was tried, and too little was free.
    INADMISSIBLE = auto()  # No share of the cluster would let it start, so it is left out of the shares.
    INFEASIBLE = auto()  # It would not fit even the empty cluster. It is left out of the shares too.


_LEFT_OUT = (Fit.INADMISSIBLE, Fit.INFEASIBLE)


class Eviction(NamedTuple):
    time: float  # In whole seconds, as a condition keeps it.
    reason: str
    message: str


@dataclass(slots=True)
class Lifecycle:
    phase: Phase = Phase.PENDING
    fit: Fit = Fit.POSSIBLE
    promised_until: float | None = None  # See `shares.promises`. It is 0 once the promise has ended.
    started_at: float | None = None  # When its first pods were bound, in this run.
    over_share: bool = False  # It waited in line for this run, which is larger than its queue's fair share.
    partial_since: float | None = None  # Since when it has had some pods bound, but too few.
    loss: str = ""  # How it lost the pod that took it below its minimum.
    release_at: float | None = None  # When it will lose the others, unless it has its minimum again by then.
    eviction: Eviction | None = None  # The latest.
    succeeded_on_record: int = 0  # As an earlier scheduler counted them, until that is compared with the pods.

    def advance(self, event: Event) -> bool:
        """Return whether the phase has changed. Events repeat, so a pair that is not in the table changes nothing."""
        if (phase := TRANSITIONS.get((self.phase, event))) is None:
            return False
        self.phase = phase
        if event in (Event.ALL_LOST, Event.MOVED):
            self.started_at, self.over_share = None, False
        return True

    def interrupt(self) -> None:
        """It cannot replace the pods that it has lost, so its run is over. Another begins when it has them again."""
        if self.reached_minimum:
            self.started_at, self.over_share = None, False

    def end_shortfall(self) -> None:
        """It has its minimum again, or no pods at all."""
        self.partial_since, self.loss = None, ""

    @property
    def admitted(self) -> bool:
        return self.phase is not Phase.PENDING

    @property
    def reached_minimum(self) -> bool:
        return self.phase in _HAS_STARTED

    @property
    def completed(self) -> bool:
        return self.phase in _HAS_ENDED

    @property
    def lost_to_eviction(self) -> bool:
        return bool(self.loss and self.eviction and self.eviction.message.startswith(self.loss))

    @property
    def left_out_of_shares(self) -> bool:
        return self.fit in _LEFT_OUT
