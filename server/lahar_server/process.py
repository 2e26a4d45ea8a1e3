"""What every Lahar process has: where it listens, its log and its event loop."""

import errno
import gc
import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvloop
from prometheus_client import disable_created_metrics

from lahar_api.errors import UserError
from lahar_server.logs import start_logging

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    host: str  # Empty for every address.
    webhook_port: int
    http_port: int


def run_process(
    body: Callable[[], Coroutine[None, None, None]], *, as_json: bool, warnings: Iterable[str] = ()
) -> None:
    """`body` returns after SIGTERM or SIGINT."""
    start_logging(as_json=as_json)
    for warning in warnings:
        log.warning("%s", warning)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    collect_garbage_rarely()
    uvloop.run(body())
    log.info("Stopped")


def collect_garbage_rarely() -> None:
    """The store's objects hold no cycles, so frequent collections would only walk them for nothing.

    A collection holds the event loop. So the middle generation is kept small, or it would gather a whole cluster's
    pods after a restart, and only one collection in about 450 may be a full one.
    """
    gc.freeze()
    gc.set_threshold(50_000, 1, 150)


@contextmanager
def naming_port(flag: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        cause = "is in use" if error.errno == errno.EADDRINUSE else "needs privileges"
        raise UserError(f"port {port} {cause}: choose another with {flag}") from error
