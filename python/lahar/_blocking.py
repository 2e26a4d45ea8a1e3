"""Runs asynchronous work for a caller that blocks. It gets a thread, because a notebook's own loop is running."""

import asyncio
import os
import warnings
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Concatenate, ParamSpec, TypeVar

from lahar._types import Error, NotFound
from lahar_api.errors import UserError
from lahar_client import connection
from lahar_client.connection import Connection
from lahar_kube.credentials import Credentials

P = ParamSpec("P")
R = TypeVar("R")
Emit = Callable[[R], Awaitable[None]]

_MOST_UNREAD = 10_000


@dataclass(frozen=True)
class Place:
    kubeconfig: str | os.PathLike[str] | None
    context: str | None
    namespace: str | None
    all_namespaces: bool = False

    def call(self, work: Callable[Concatenate[Connection, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs) -> R:
        async def once(opened: Connection, emit: Emit[R]) -> None:
            await emit(await work(opened, *args, **kwargs))

        (result,) = self.stream(once)
        return result

    def stream(
        self, work: Callable[Concatenate[Connection, Emit[R], P], Awaitable[None]], *args: P.args, **kwargs: P.kwargs
    ) -> Generator[R, None, None]:
        """Yield what the work emits. It is cancelled when the caller is interrupted, or stops reading."""

        async def connected(emit: Emit[R], warn: Callable[[str], None]) -> None:
            credentials = Credentials(os.fspath(self.kubeconfig or ""), self.context)
            namespace = "" if self.all_namespaces else self.namespace or credentials.namespace
            async with connection.connect(credentials, namespace, warn) as opened:
                await work(opened, emit, *args, **kwargs)

        try:
            yield from in_a_thread(connected)
        except UserError as error:
            raise (NotFound if isinstance(error, connection.NotFound) else Error)(str(error)) from None


def in_a_thread(work: Callable[[Emit[R], Callable[[str], None]], Awaitable[None]]) -> Generator[R, None, None]:
    """The work's warnings and its exception are raised in the caller's thread."""
    unread: SimpleQueue[tuple[R] | UserWarning | None] = SimpleQueue()

    async def emit(item: R) -> None:
        while unread.qsize() >= _MOST_UNREAD:  # noqa: ASYNC110 - The reader is in another thread.
            await asyncio.sleep(0.05)
        unread.put((item,))

    loop = asyncio.new_event_loop()
    task = asyncio.ensure_future(work(emit, lambda text: unread.put(UserWarning(text))), loop=loop)

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            unread.put(None)

    Thread(target=run, name="lahar", daemon=True).start()
    try:
        while (item := unread.get()) is not None:
            if isinstance(item, UserWarning):
                warnings.warn(item, stacklevel=5)
            else:
                yield item[0]
        task.result()
    finally:
        with suppress(RuntimeError):  # The work is done, and its loop is closed.
            loop.call_soon_threadsafe(task.cancel)
