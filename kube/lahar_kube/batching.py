"""Whether work should wait a moment, so that one run serves many triggers. No I/O."""

import math

GAP_SECONDS = 0.1  # A longer pause between two runs ends a burst.
ONSET_SECONDS = 0.3  # Longer than a small gang takes to start, so that one alone never waits.
BATCH_SECONDS = 0.03


class Batching:
    """Single runs go at once. In a burst, runs begin at least BATCH_SECONDS apart."""

    def __init__(self) -> None:
        self._burst_began = self._last_run = -math.inf

    def delay(self, now: float) -> float:
        """Return how long a run that is wanted now should wait."""
        if now - self._last_run > GAP_SECONDS:
            self._burst_began = now
        in_burst = now - self._burst_began > ONSET_SECONDS
        self._last_run = max(now, self._last_run + BATCH_SECONDS) if in_burst else now
        return self._last_run - now
