"""Work that several reviews wait for, and that goes on when they give up."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def start_shared(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    # Each waiter gets the error. If none is left, asyncio would log it as a fault unless somebody reads it.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
