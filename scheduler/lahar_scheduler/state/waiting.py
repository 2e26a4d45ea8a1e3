"""A gang's standing in the scheduling queue: why it waits, and when it may be tried again."""

from dataclasses import dataclass

from lahar_api.podgroup import Wait

_LONGEST_BACKOFF_SECONDS = 30


@dataclass(slots=True)
class Waiting:
    reason: Wait | None = None
    since: float = 0.0
    displaced: bool = False  # It had nodes and lost them before it was bound, so it goes first for the next.
    backoff_until: float = 0.0
    refusal: str = ""  # What the API server last refused, and why.
    _refusals: int = 0

    def back_off(self, now: float, refusal: str) -> None:
        """Refusals that arrive during one back-off count as one."""
        if self.backoff_until <= now:
            self.backoff_until = now + min(2.0**self._refusals / 2, _LONGEST_BACKOFF_SECONDS)
            self._refusals = min(self._refusals + 1, 16)
        self.refusal = refusal
