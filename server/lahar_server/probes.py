"""The HTTP endpoints by which Lahar is watched: /readyz, /healthz and /metrics."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Metric, generate_latest

# Returns what is wrong, a line for each cause.
Check = Callable[[], list[str]]


@asynccontextmanager
async def serve_probes(host: str, port: int, *, unready: Check, unhealthy: Check) -> AsyncIterator[None]:
    application = web.Application()
    application.router.add_get("/readyz", partial(_answer, unready))
    application.router.add_get("/healthz", partial(_answer, unhealthy))
    application.router.add_get("/metrics", _metrics)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()


async def _answer(check: Check, _: web.Request) -> web.Response:
    problems = check()
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")


@dataclass(frozen=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


async def _metrics(_: web.Request) -> web.Response:
    # Read here, where nothing changes meanwhile. Writing out thousands of series need not hold up scheduling.
    text = await asyncio.to_thread(generate_latest, _Scrape(list(REGISTRY.collect())))
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
