"""Whether the API server is so busy that reports should make way for the writes that start pods. No I/O."""

import math

SLOW_FACTOR = 4  # Of a bind's time, against the best seen.
LULL_SECONDS = 0.5  # Without a slow bind for so long, the strain is over.
LONGEST_SECONDS = 60.0  # Under lasting strain, reports cannot wait for its end.
SPACING_SECONDS = 0.2  # Between the writes of a lane that makes way.


class Strain:
    def __init__(self) -> None:
        self._best = math.inf
        self._usual = 0.0
        self._since = self._last = -math.inf
        self._next_turn: dict[int, float] = {}

    def note(self, seconds: float, now: float) -> None:
        """Record how long a bind took."""
        self._best = min(self._best, seconds)
        self._usual += (seconds - self._usual) / 8
        if self._usual > SLOW_FACTOR * self._best:
            if now - self._last > LULL_SECONDS:
                self._since = now
            self._last = now

    def lasts(self, now: float) -> bool:
        """One gang's binds are over too soon to count."""
        return now - self._last <= LULL_SECONDS < self._last - self._since

    def delay(self, lane: int, now: float) -> float:
        """Return how long the lane's next write should wait."""
        if not self.lasts(now) or self._last - self._since >= LONGEST_SECONDS:
            return 0
        turn = max(now, self._next_turn.get(lane, now))
        self._next_turn[lane] = turn + SPACING_SECONDS
        return turn - now
