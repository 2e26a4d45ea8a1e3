"""A gang's standing in the scheduling queue: why it waits, and when it may be tried again."""

from dataclasses import dataclass

from lahar_api.podgroup import Wait

_LONGEST_BACKOFF_SECONDS = 30
_BINDS_REFUSED_TO_DISTRUST = 3
DISTRUST_SECONDS = 600
_LONGEST_DISTRUST_SECONDS = 6 * 3600


@dataclass(slots=True)
class Waiting:
    reason: Wait | None = None
    since: float = 0.0
    displaced: bool = False  # It had nodes and lost them before it was bound, so it goes first for the next.
    first_in_line: bool = False  # Of all queues.
    backoff_until: float = 0.0
    refusal: str = ""  # What the API server last refused, and why.
    next_attempt_at: float = 0.0  # After attempts that cost much and failed. See `state.effort`.
    next_plan_at: float = 0.0  # Likewise, after searches for a plan.
    distrusted_until: float = 0.0
    yielded_to: frozenset[str] = frozenset()  # The queues whose guarantees it was evicted for, since it last had nodes.
    _refusals: int = 0
    _binds_refused: int = 0
    _distrust_seconds: int = 0

    def back_off(self, now: float, refusal: str, *, of_a_bind: bool) -> None:
        """Refusals that arrive during one back-off count as one, and old ones are forgotten."""
        if max(self.backoff_until, self.distrusted_until) + DISTRUST_SECONDS * 2 <= now:
            self._refusals = self._binds_refused = self._distrust_seconds = 0
        if self.backoff_until <= now:
            self.backoff_until = now + min(2.0**self._refusals / 2, _LONGEST_BACKOFF_SECONDS)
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
