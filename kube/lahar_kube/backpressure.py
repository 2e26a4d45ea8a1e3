"""Whether the API server is so busy that reports should make way, and work be done in batches. No I/O."""

import math

# Binds are slow if they take this many times as long as the best write seen, and at least so long.
SLOW_FACTOR, SLOW_SECONDS = 4, 0.02
GAP_SECONDS = 0.2  # Slow binds that are further apart are single gangs, and no burst.
ONSET_SECONDS = 0.5  # Of slow binds, before it counts as backpressure.
BATCH_SECONDS = 0.25  # Between the beginnings of two batches.
LULL_SECONDS = 0.5 + BATCH_SECONDS  # Without a slow bind for so long, the backpressure is over.
LONGEST_SECONDS = 60.0  # Under lasting backpressure, reports cannot wait for its end.
SPACING_SECONDS = 0.4  # Between the writes of a lane that makes way.
# The best write is that of this period and the one before: an API server can become slower for good.
BEST_PERIOD_SECONDS = 300.0


class Backpressure:
    def __init__(self) -> None:
        self._best = self._best_before = math.inf
        self._period_began = -math.inf
        self._usual = 0.0
        self._since = self._last = -math.inf
        self._next_turn: dict[int, float] = {}

    def note_write(self, seconds: float, now: float) -> None:
        """Any write shows how quick the API server can be, even if the first binds come in a burst."""
        if now - self._period_began > BEST_PERIOD_SECONDS:
            self._best, self._best_before, self._period_began = math.inf, self._best, now
        self._best = min(self._best, seconds)

    def note_bind(self, seconds: float, now: float) -> None:
        self.note_write(seconds, now)
        self._usual += (seconds - self._usual) / 8
        slow, lasts = max(SLOW_FACTOR * min(self._best, self._best_before), SLOW_SECONDS), self._lasts(now)
        # Deferring reports eases the backpressure, which must not end it at once.
        if self._usual > (slow / 2 if lasts else slow):
            if not lasts and now - self._last > GAP_SECONDS:
                self._since = now
            self._last = now

    def _lasts(self, now: float) -> bool:
        return now - self._last <= LULL_SECONDS and self._last - self._since > ONSET_SECONDS

    def holds_reports(self, now: float) -> bool:
        return self._lasts(now) and self._last - self._since < LONGEST_SECONDS

    def delay(self, lane: int, now: float) -> float:
        """Return how long the lane's next write should wait."""
        if not self.holds_reports(now):
            return 0
        turn = max(now, self._next_turn.get(lane, now))
        self._next_turn[lane] = turn + SPACING_SECONDS
        return turn - now


class Batching:
    """Under backpressure, work that trickles in is gathered. Code costs much less when it runs many times in a row."""

    def __init__(self, backpressure: Backpressure) -> None:
        self._backpressure = backpressure
        self._began = -math.inf

    def is_on(self, now: float) -> bool:
        return self._backpressure.holds_reports(now)

    def delay(self, now: float) -> float:
        """Return how long the next batch should wait, and count it as begun by then."""
        self._began = max(now, self._began + BATCH_SECONDS) if self.is_on(now) else now
        return self._began - now
