"""Where a gang is in its life, and what its last attempt showed."""

from collections.abc import Callable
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


class Run(NamedTuple):
    """The time from a gang's first bind until it has to start again."""

    started_at: float | None = None  # When its first pods were bound.
    over_share: bool = False  # It waited in line for this run, which is larger than its queue's fair share.


_NO_RUN = Run()


class BelowMinimum(NamedTuple):
    """Some of a gang's pods are bound, but too few."""

    since: float
    release_at: float | None = None  # When it will lose them, unless it has its minimum again by then.


@dataclass(slots=True)
class Lifecycle:
    """Anybody may read its fields. Only its own methods change them."""

    phase: Phase = Phase.PENDING
    fit: Fit = Fit.POSSIBLE
    promised_until: float | None = None  # See `shares.promises`. It is 0 once the promise has ended.
    run: Run = _NO_RUN
    below_minimum: BelowMinimum | None = None
    loss: str = ""  # How it lost the pod that took it below its minimum.
    eviction: Eviction | None = None  # The latest.
    _succeeded_on_record: int = 0  # As an earlier scheduler counted them, until that is compared with the pods.

    def advance(self, event: Event) -> bool:
        """Return whether the phase has changed. Events repeat, so a pair that is not in the table changes nothing."""
        if (phase := TRANSITIONS.get((self.phase, event))) is None:
            return False
        self.phase = phase
        if event in (Event.ALL_LOST, Event.MOVED):
            self.run = _NO_RUN
        return True

    def restore(self, phase: Phase, run: Run, succeeded: int) -> None:
        """Take over from an earlier scheduler."""
        self.phase, self.run, self._succeeded_on_record = phase, run, succeeded

    def take_succeeded_on_record(self) -> int:
        recorded, self._succeeded_on_record = self._succeeded_on_record, 0
        return recorded

    def note_fit(self, fit: Fit) -> None:
        self.fit = fit

    def make_promise(self, until: float) -> None:
        self.promised_until = until

    def end_promise(self) -> None:
        self.promised_until = 0

    def note_over_share(self) -> None:
        self.run = self.run._replace(over_share=True)

    def note_bind(self, now: float) -> None:
        if self.run.started_at is None:
            self.run = self.run._replace(started_at=now)

    def restart_in_trial(self) -> Callable[[], None]:
        """Have it judged as if it had yet to start. Return what undoes that."""
        before, self.run = self.run, self.run._replace(started_at=None)

        def undo() -> None:
            self.run = before

        return undo

    def interrupt(self) -> None:
        """It cannot replace the pods that it has lost, so its run is over. Another begins when it has them again."""
        if self.reached_minimum:
            self.run = _NO_RUN

    def note_loss(self, how: str, *, replaces: bool = False) -> None:
        """The first loss is the one to tell of, as later ones often only follow from it."""
        if replaces or not self.loss:
            self.loss = how

    def note_eviction(self, eviction: Eviction) -> None:
        self.eviction = eviction

    def note_below_minimum(self, now: float) -> float:
        """Return since when it has been so."""
        self.below_minimum = self.below_minimum or BelowMinimum(now)
        return self.below_minimum.since

    def set_release(self, at: float | None) -> None:
        """Only a gang that is below its minimum can be due for release."""
        if self.below_minimum:
            self.below_minimum = self.below_minimum._replace(release_at=at)

    def end_shortfall(self) -> None:
        """It has its minimum again, or no pods at all."""
        self.below_minimum, self.loss = None, ""

    def note_released(self) -> None:
        """The scheduler has taken all its nodes."""
        self.run = self.run._replace(started_at=None)
        self.end_shortfall()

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
