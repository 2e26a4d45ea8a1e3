"""Live reads that a burst of requests can share."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from lahar_webhooks.shared_tasks import start_shared

T = TypeVar("T")

_READ_SECONDS = 4  # A request may wait for two reads in a row, within the webhook's timeout.


class FreshReads(Generic[T]):
    """Every caller gets a read that began after it asked, so it sees all that was stored before.

    One read of a key is under way at a time. Callers who arrive meanwhile share the next.
    """

    def __init__(self, fetch: Callable[[str], Awaitable[T]]) -> None:
        self._fetch = fetch
        self._running: dict[str, asyncio.Task[T]] = {}
        self._next: dict[str, asyncio.Task[T]] = {}

    async def read(self, key: str) -> T:
        if key not in self._next:
            self._next[key] = start_shared(self._take_turn(key))
        return await asyncio.shield(self._next[key])

    async def _take_turn(self, key: str) -> T:
        if previous := self._running.get(key):
            await asyncio.wait([previous])
        self._running[key] = self._next.pop(key)
        try:
            async with asyncio.timeout(_READ_SECONDS):
                return await self._fetch(key)
        finally:
            del self._running[key]
