"""Runs a piece of work for each key that is enqueued. Entries for one key coalesce, and its runs never overlap."""

import asyncio
import contextvars
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine

from lahar_kube.backpressure import Batching

# Thousands of keys can be due at once, and admission shares this event loop.
SLICE_SECONDS = 0.005

# A coroutine function, or a plain one that does a part at once and returns the rest.
Work = Callable[[str], Coroutine[None, None, None] | None]


class WorkQueue:
    def __init__(self, work: Work, *, at_once: float = math.inf, batching: Batching | None = None) -> None:
        self._work = work
        self._at_once = at_once
        self._batching = batching
        self._due: OrderedDict[str, None] = OrderedDict()
        self._running: dict[str, bool] = {}  # Whether the key has come due again since its run began.
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}
        self._changed = asyncio.Event()
        self._tasks: asyncio.TaskGroup | None = None
        self._may_start = True
        # A task or a timer keeps the context that it was made in, and a Kopf handler's holds the whole event.
        self._context = contextvars.Context()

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
            self._timers[key] = when, loop.call_later(within, self._come_due, key, context=self._context)

    def start_if_next(self, key: str) -> None:
        """Begin the key's work in the caller's own call, if it is first in the queue. Otherwise it keeps its place."""
        is_next = self._tasks and self._may_start and self._has_place and next(iter(self._due), None) == key
        if is_next and not (self._batching and self._batching.is_on(time.monotonic())):
            self._may_start = False  # Until the event loop has had a pass.
            asyncio.get_running_loop().call_soon(self._allow_start)
            self._start_next()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._tasks = tasks
            try:
                while True:
                    await self._changed.wait()
                    if self._due and self._batching and (delay := self._batching.delay(time.monotonic())):
                        await asyncio.sleep(delay)
                    self._changed.clear()
                    await self._start_those_due()
            finally:
                self._tasks = None

    async def _start_those_due(self) -> None:
        """Keys that come due meanwhile wait for the next batch."""
        slice_ends = time.monotonic() + SLICE_SECONDS
        for _ in range(len(self._due)):
            if not (self._due and self._has_place):
                break
            self._start_next()
            if time.monotonic() > slice_ends:
                await asyncio.sleep(0)
                slice_ends = time.monotonic() + SLICE_SECONDS

    @property
    def _has_place(self) -> bool:
        return len(self._running) < self._at_once

    def _allow_start(self) -> None:
        self._may_start = True

    def _start_next(self) -> None:
        assert self._tasks
        key, _ = self._due.popitem(last=False)
        self._running[key] = False
        if rest := self._work(key):
            task = self._tasks.create_task(rest, context=self._context.copy())
            task.add_done_callback(lambda _: self._finish(key), context=self._context)
        else:
            self._finish(key)

    def _finish(self, key: str) -> None:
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
