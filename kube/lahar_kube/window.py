"""How many requests may be under way: halved when the API server answers 429, and regained slowly."""

import asyncio
from collections import deque

# Each try at a wider window may cost a request its Retry-After, so tries are rare.
SUCCESSES_TO_WIDEN = 25


class Window:
    def __init__(self, widest: int) -> None:
        self.width = self._widest = widest
        self._open = 0
        self._successes = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        """First come, first served: a request that is sent again must not wait for the backlog to end."""
        if not self.try_enter():
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]

    def try_enter(self) -> bool:
        has_place = self._open < self.width
        self._open += has_place
        return has_place

    def leave(self, *, too_many: bool) -> bool:
        """Return whether even one request at a time is too many."""
        alone = self._open == self.width == 1
        self._successes = 0 if too_many else self._successes + 1
        if too_many:
            self.width = max(1, min(self.width, self._open // 2))
        elif self._successes % SUCCESSES_TO_WIDEN == 0:
            self.width = min(self._widest, self.width + 1 + self._successes // (4 * SUCCESSES_TO_WIDEN))
        self.release()
        return too_many and alone

    def narrow(self) -> None:
        """After a 429 to a request that had no place in the window."""
        self.width, self._successes = max(1, self.width // 2), 0

    def release(self) -> None:
        """Give up a place without an answer, which says nothing of how much the API server takes."""
        self._open -= 1
        while self._waiting and self._open < self.width:
            if not (waiter := self._waiting.popleft()).done():
                self._open += 1  # Here, or whoever has just left would take the place again.
                waiter.set_result(None)
