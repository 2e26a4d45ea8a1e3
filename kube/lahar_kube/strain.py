"""Whether the API server is so busy that reports should make way for the writes that start pods. No I/O."""

import math

# Of a bind's time, against the best write seen. Putting reports off eases the strain, which must not end it at once.
SLOW_FACTOR, STILL_SLOW_FACTOR = 4, 2
LULL_SECONDS = 0.5  # Without a slow bind for so long, the strain is over.
LONGEST_SECONDS = 60.0  # Under lasting strain, reports cannot wait for its end.
SPACING_SECONDS = 0.4  # Between the writes of a lane that makes way.


class Strain:
    def __init__(self) -> None:
        self._best = math.inf
        self._usual = 0.0
        self._since = self._last = -math.inf
        self._next_turn: dict[int, float] = {}

    def note_write(self, seconds: float) -> None:
        """Any write shows how quick the API server can be, even if the first binds come in a burst."""
        self._best = min(self._best, seconds)

    def note_bind(self, seconds: float, now: float) -> None:
        self.note_write(seconds)
        self._usual += (seconds - self._usual) / 8
        if self._usual > (STILL_SLOW_FACTOR if self.lasts(now) else SLOW_FACTOR) * self._best:
            if now - self._last > LULL_SECONDS:
                self._since = now
            self._last = now

    def lasts(self, now: float) -> bool:
        """One gang's binds are over too soon to count."""
        return now - self._last <= LULL_SECONDS < self._last - self._since

    def holds_reports(self, now: float) -> bool:
        return self.lasts(now) and self._last - self._since < LONGEST_SECONDS

    def delay(self, lane: int, now: float) -> float:
        """Return how long the lane's next write should wait."""
        if not self.holds_reports(now):
            return 0
        turn = max(now, self._next_turn.get(lane, now))
        self._next_turn[lane] = turn + SPACING_SECONDS
        return turn - now
