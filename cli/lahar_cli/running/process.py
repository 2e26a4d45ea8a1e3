"""What every Lahar process has: its settings, its event loop, and its way to stop."""

import asyncio
import errno
import gc
import logging
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvloop
from prometheus_client import disable_created_metrics

from lahar_api.errors import UserError
from lahar_cli.running.logs import start_logging
from lahar_operator.assembly import Settings
from lahar_operator.handlers import stop_on_signals
from lahar_webhooks.options import Options

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    settings: Settings
    options: Options
    host: str  # Empty for every address.
    webhook_port: int
    http_port: int
    lease_seconds: int | None  # None: take no Lease.
    service_accounts: str  # Their namespace, if the parts are to act as them.
    webhook_url: str
    certificate_secret: str

    def user(self, part: str) -> str:
        return f"system:serviceaccount:{self.service_accounts}:lahar-{part}" if self.service_accounts else ""


Body = Callable[[Launch, asyncio.Event], Coroutine[None, None, None]]


def run_process(body: Body, launch: Launch, *, as_json: bool) -> None:
    """SIGTERM and SIGINT set the event that `body` is given."""

    async def main() -> None:
        stop = asyncio.Event()
        stop_on_signals(stop)
        await body(launch, stop)
        log.info("Stopped")

    start_logging(as_json=as_json)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    # The store's objects hold no cycles, so frequent collections would only walk them for nothing.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    uvloop.run(main())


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


@contextmanager
def naming_port(flag: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        cause = "is in use" if error.errno == errno.EADDRINUSE else "needs privileges"
        raise UserError(f"port {port} {cause}: choose another with {flag}") from error
