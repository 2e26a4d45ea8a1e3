"""Keeps a process from writing once another may have taken its place."""

import asyncio
import math
import time
from contextlib import suppress

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from lahar_kube.errors import NO_REPLY, ApiError

# Unlike the monotonic clock, this one goes on while the machine is suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    return time.clock_gettime(_CLOCK)


class Fence:
    """Writes pass until `open_until`. It goes by the clock, so it closes even while the process is frozen."""

    def __init__(self, open_until: float = math.inf) -> None:
        self.open_until = open_until
        self._unanswered = 0
        self._quiet = asyncio.Event()
        self._quiet.set()

    @property
    def seconds_left(self) -> float:
        return self.open_until - uptime()

    def check(self) -> None:
        if self.seconds_left <= 0:
            raise ApiError(NO_REPLY, "NotLeading", "not sent: this process does not hold the Lease")

    def __enter__(self) -> None:
        """A write is under way within the block."""
        self.check()
        self._unanswered += 1
        self._quiet.clear()

    def __exit__(self, *_: object) -> None:
        self._unanswered -= 1
        if not self._unanswered:
            self._quiet.set()

    async def close(self, patience: float) -> bool:
        """Let no more writes pass, and return whether those under way were answered in time."""
        self.open_until = -math.inf
        with suppress(TimeoutError):
            await asyncio.wait_for(self._quiet.wait(), patience)
        return self._quiet.is_set()


class FencedBody(aiohttp.BytesPayload):
    """Checks again at the last moment: a process can be frozen while its request waits for a connection."""

    def __init__(self, text: bytes, fence: Fence) -> None:
        super().__init__(text)
        self._fence = fence

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self._fence.check()
        await super().write_with_length(writer, content_length)
