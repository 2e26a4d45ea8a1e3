"""Runs a piece of work for each key that is enqueued. Entries for one key coalesce, and its runs never overlap."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Callable, Coroutine


class WorkQueue:
    def __init__(self, work: Callable[[str], Coroutine[None, None, None]], *, at_once: float = math.inf) -> None:
        self._work = work
        self._at_once = at_once
        self._due: OrderedDict[str, None] = OrderedDict()
        self._running: dict[str, bool] = {}  # Whether the key has come due again since its run began.
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}
        self._changed = asyncio.Event()

    def enqueue(self, key: str, within: float = 0.0) -> None:
        if key in self._due or self._running.get(key):
            return
        if within <= 0:
            self._come_due(key)
            return
        loop = asyncio.get_running_loop()
        when = loop.time() + within
        if key not in self._timers or when < self._timers[key][0]:
            self._cancel_timer(key)
            self._timers[key] = when, loop.call_later(within, self._come_due, key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._changed.wait()
                self._changed.clear()
                while self._due and len(self._running) < self._at_once:
                    key, _ = self._due.popitem(last=False)
                    self._running[key] = False
                    tasks.create_task(self._run_one(key))
                    # Thousands can be due at once, and admission shares this event loop.
                    await asyncio.sleep(0)

    async def _run_one(self, key: str) -> None:
        self._running[key] = False
        await self._work(key)
        if self._running.pop(key):
            self._due[key] = None
        if self._due:
            self._changed.set()

    def _come_due(self, key: str) -> None:
        self._cancel_timer(key)
        if key in self._running:
            self._running[key] = True
        else:
            self._due[key] = None
            self._changed.set()

    def _cancel_timer(self, key: str) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
