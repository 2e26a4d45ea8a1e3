"""Running the scheduler's long steps in slices, so that the Lease, probes and watches are served in between.

The search for one gang's victims can take seconds, deep in ordinary function calls. A greenlet can pause there.
A thread could too, but it would make every short step pay for two switches.
"""

import asyncio
import math
import time
from collections.abc import Callable

from greenlet import getcurrent, greenlet

_SLICE_SECONDS = 0.02


class TimeSlices:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._ends_at = math.inf

    async def run(self, work: Callable[[], None]) -> None:
        """Call `work`, which may call the two methods below."""
        worker = greenlet(work)
        worker.gr_context = getcurrent().gr_context
        try:
            while True:
                self._ends_at = self._clock() + _SLICE_SECONDS
                worker.switch()
                if worker.dead:
                    return
                await asyncio.sleep(0)
        finally:
            self._ends_at = math.inf  # Work that is unwinding passes checkpoints too, and nobody would resume it.
            if not worker.dead:
                worker.throw()

    def pause(self) -> None:
        """Let the event loop run once."""
        loop = getcurrent().parent
        assert loop is not None
        loop.switch()

    def checkpoint(self) -> None:
        if self._clock() > self._ends_at:
            self.pause()
