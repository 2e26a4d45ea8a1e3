"""How Kopf is set up: what it need not do, how long it waits, and how much it logs."""

import itertools
import logging
import re
from typing import Any, cast

import kopf

from lahar_kube.client import PAGE_SIZE, WATCH_SECONDS
from lahar_kube.connections import CONNECT_SECONDS, REPLY_SECONDS

RETRY_SECONDS = 0.5
REPEAT_SECONDS = 60.0


def configure(settings: kopf.OperatorSettings) -> None:
    settings.peering.standalone = True  # Peering has no fencing, so a Lease elects the leader.
    settings.posting.enabled = False  # Its queue of events has no bound.
    settings.scanning.disabled = True  # That would need the right to watch all CRDs.
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.process.ultimate_exiting_timeout = None
    settings.networking.connect_timeout = CONNECT_SECONDS
    settings.networking.request_timeout = REPLY_SECONDS
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 30
    settings.queueing.exit_timeout = 0.1
    _limit_logging()


class _NoDiffs(kopf.DiffBaseStorage):
    """By default Kopf copies each event's object, for comparisons that `on.event` handlers do not use."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return cast(kopf.BodyEssence, None)  # Kopf takes that for "nothing to compare".

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        raise NotImplementedError("only handlers that compare versions store one")


class RepeatFilter(logging.Filter):
    """Lets each sort of Kopf's warnings and errors through once a minute. In an outage it logs every retry."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.name.partition(".")[0] != "kopf":
            return True
        # Kopf's messages begin with what happened, and go on with the particulars.
        sort = re.sub(r"\d+", "", record.getMessage())[:30]
        self._logged_at = {each: at for each, at in self._logged_at.items() if record.created - at < REPEAT_SECONDS}
        if sort in self._logged_at:
            return False
        self._logged_at[sort] = record.created
        return True


def is_no_false_alarm(record: logging.LogRecord) -> bool:
    """Kopf can cause two errors in the log when it stops as it should."""
    if record.name == "asyncio":
        # A watcher that is cancelled between two events leaves nested generators, which Python closes in any order.
        return "closing of asynchronous generator <async_generator object infinite_watch" not in record.getMessage()
    # That is how a standby, which waits in its login, stops.
    return not (record.name.startswith("kopf.") and record.getMessage().endswith("is cancelled. Will escalate."))


def _limit_logging() -> None:
    root = logging.getLogger()
    if not root.isEnabledFor(logging.DEBUG):
        logging.getLogger("kopf").setLevel(logging.WARNING)  # Below that, it has a line for every event.
    for handler in root.handlers:
        if not any(isinstance(each, RepeatFilter) for each in handler.filters):
            handler.addFilter(is_no_false_alarm)
            handler.addFilter(RepeatFilter())
