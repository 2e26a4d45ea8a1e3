"""Keeps the dry runs of objects with many templates from filling the API server and the event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

AT_ONCE = 2
HANGS_AFTER_SECONDS = 0.25


class BulkLane:
    """A namespace queues for no more places than there are, so namespaces take turns."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(AT_ONCE)
        self._by_namespace: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, namespace: str) -> AsyncIterator[None]:
        """A request that hangs, as on a webhook of its namespace, gives its place to the other namespaces."""
        async with self._by_namespace.setdefault(namespace, asyncio.Semaphore(AT_ONCE)):
            await self._places.acquire()
            has_place = True

            def give_way() -> None:
                nonlocal has_place
                if has_place:
                    has_place = False
                    self._places.release()

            timer = asyncio.get_running_loop().call_later(HANGS_AFTER_SECONDS, give_way)
            try:
                yield
            finally:
                timer.cancel()
                give_way()
