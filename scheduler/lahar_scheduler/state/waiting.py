"""A gang's standing in the scheduling queue: why it waits, and when it may be tried again."""

from dataclasses import dataclass, field

from lahar_api.podgroup import Wait

_LONGEST_BACKOFF_SECONDS = 30
_BINDS_REFUSED_TO_DISTRUST = 3
DISTRUST_SECONDS = 600
_LONGEST_DISTRUST_SECONDS = 6 * 3600


@dataclass(slots=True)
class Backoff:
    """What follows from the API server's refusals to bind or evict a gang's pods."""

    until: float = 0.0
    refusal: str = ""  # What it last refused, and why.
    distrusted_until: float = 0.0
    _refusals: int = 0
    _binds_refused: int = 0
    _distrust_seconds: int = 0

    def note_refusal(self, now: float, refusal: str, *, of_a_bind: bool) -> None:
        """Refusals that arrive during one back-off count as one, and old ones are forgotten."""
        if max(self.until, self.distrusted_until) + DISTRUST_SECONDS * 2 <= now:
            self._refusals = self._binds_refused = self._distrust_seconds = 0
        if self.until <= now:
            self.until = now + min(2.0**self._refusals / 2, _LONGEST_BACKOFF_SECONDS)
            self._refusals = min(self._refusals + 1, 16)
            self._binds_refused += of_a_bind
            if of_a_bind and self._binds_refused >= _BINDS_REFUSED_TO_DISTRUST:
                self._distrust(now)
        self.refusal = refusal

    def _distrust(self, now: float) -> None:
        """Each new chance may cost other jobs their work, so they come ever more seldom."""
        if not self.is_distrusted(now):
            self._distrust_seconds = min(2 * self._distrust_seconds or DISTRUST_SECONDS, _LONGEST_DISTRUST_SECONDS)
        self.distrusted_until = now + self._distrust_seconds

    def is_distrusted(self, now: float) -> bool:
        """Its binds keep being refused. It is tried on free nodes, but nothing is kept or evicted for it."""
        return now < self.distrusted_until


@dataclass(slots=True)
class Waiting:
    """Anybody may read its fields. Only its own methods change them."""

    reason: Wait | None = None
    since: float = 0.0
    displaced: bool = False  # It had nodes and lost them before it was bound, so it goes first for the next.
    first_in_line: bool = False  # Of all queues.
    planned_racks: tuple[str, ...] = ()  # The lowest HyperNodes of the nodes in its plan.
    backoff: Backoff = field(default_factory=Backoff)
    next_attempt_at: float = 0.0  # After attempts that cost much and failed. See `state.effort`.
    next_plan_at: float = 0.0  # Likewise, after searches for a plan.
    yielded_to: frozenset[str] = frozenset()  # The queues whose guarantees it was evicted for, since it last had nodes.

    def restore(self, reason: Wait | None, *, first_in_line: bool) -> None:
        """Take over from an earlier scheduler."""
        self.reason, self.first_in_line = reason, first_in_line
        self.planned_racks = reason.planned_hyper_nodes if reason else ()

    def note_reason(self, reason: Wait, now: float) -> None:
        if self.reason is None:
            self.since = now
        self.reason = reason

    def end(self) -> None:
        self.reason = None

    def note_displaced(self) -> None:
        self.displaced = True

    def end_precedence(self) -> None:
        """It no longer goes first for having been displaced."""
        self.displaced = False

    def note_place_in_line(self, *, first: bool) -> None:
        self.first_in_line = first

    def note_planned_racks(self, racks: tuple[str, ...]) -> None:
        self.planned_racks = racks

    def defer_attempt(self, until: float) -> None:
        self.next_attempt_at = until

    def defer_plan(self, until: float) -> None:
        self.next_plan_at = until

    def yield_to(self, queue: str) -> None:
        self.yielded_to |= {queue}

    def note_placed(self) -> None:
        self.yielded_to = frozenset()
