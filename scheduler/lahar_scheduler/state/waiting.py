"""A gang's standing in the scheduling queue: why it waits, and when it may be tried again."""

from dataclasses import dataclass

from lahar_api.podgroup import Wait

_LONGEST_BACKOFF_SECONDS = 30
_BINDS_REFUSED_TO_DISTRUST = 3
DISTRUST_SECONDS = 600


@dataclass(slots=True)
class Waiting:
    reason: Wait | None = None
    since: float = 0.0
    displaced: bool = False  # It had nodes and lost them before it was bound, so it goes first for the next.
    first_in_line: bool = False  # Of all queues.
    backoff_until: float = 0.0
    refusal: str = ""  # What the API server last refused, and why.
    distrusted_until: float = 0.0
    yielded_to: frozenset[str] = frozenset()  # The queues whose guarantees it was evicted for, since it last had nodes.
    _refusals: int = 0
    _binds_refused: int = 0

    def back_off(self, now: float, refusal: str, *, of_a_bind: bool) -> None:
        """Refusals that arrive during one back-off count as one, and old ones are forgotten."""
        if self.backoff_until + DISTRUST_SECONDS * 2 <= now:
            self._refusals = self._binds_refused = 0
        if self.backoff_until <= now:
            self.backoff_until = now + min(2.0**self._refusals / 2, _LONGEST_BACKOFF_SECONDS)
            self._refusals = min(self._refusals + 1, 16)
            self._binds_refused += of_a_bind
            if of_a_bind and self._binds_refused >= _BINDS_REFUSED_TO_DISTRUST:
                self.distrusted_until = now + DISTRUST_SECONDS
        self.refusal = refusal

    def is_distrusted(self, now: float) -> bool:
        """Its binds keep being refused. It is tried on free nodes, but nothing is kept or evicted for it."""
        return now < self.distrusted_until
