"""Running several coroutines as one."""

import asyncio
from collections.abc import Coroutine


async def race(*works: Coroutine[None, None, object]) -> None:
    """Run these until one ends, then cancel the others, first to last. What that one raised is raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])
    for task in tasks:
        if not task.cancelled():
            task.result()
