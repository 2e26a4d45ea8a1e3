"""The one place where changes reach the cluster: a bounded number at a time, urgent ones first."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from prometheus_client import Counter, Gauge

from lahar_kube.backoff import backoff
from lahar_kube.changes import After, BindPod, Change, Create, Event, Patch, Request
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_kube.events import Recorder
from lahar_kube.internal_errors import error_counter
from lahar_kube.lanes import Lane, Lanes
from lahar_kube.strain import Strain
from lahar_kube.window import Window

log = logging.getLogger(__name__)

WRITES = Counter(
    "lahar_writes", "Changes sent to the API server. Code 0 means no reply.", ["resource", "change", "code"]
)
WAITING = Gauge("lahar_writes_waiting", "Changes that wait for their turn.")
_ERRORS = error_counter("writer")

IN_FLIGHT = 32
# A 5xx can be particular to one object, such as a broken webhook's. Its sender must not keep a slot for ever.
SERVER_ERROR_ATTEMPTS = 3
# Well above the time after which a request is given up and sent again.
STUCK_AFTER_SECONDS = 300


@dataclass(frozen=True, slots=True)
class FailedWrite:
    change: Request
    error: ApiError


@dataclass(slots=True)
class _Batch:
    left: int
    done: asyncio.Future[None]
    failures: list[FailedWrite] = field(default_factory=list)


class Writer:
    def __init__(self, send: Callable[[Request], Awaitable[None]], *, per_second: float | None = None) -> None:
        self._send = send
        self._spacing = 1 / per_second if per_second else 0.0
        self._not_before = 0.0
        self._next_slot = 0.0
        self._active_at = time.monotonic()
        self._lanes = Lanes[tuple[Request, _Batch]]()
        self._waiting = asyncio.Semaphore(0)
        self._pacing = asyncio.Lock()
        self._window = Window(IN_FLIGHT)
        self.strain = Strain()
        self._events = Recorder(self._send_event)
        WAITING.set_function(self._lanes.__len__)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._events.run())
            for _ in range(IN_FLIGHT):
                tasks.create_task(self._work())

    @property
    def stuck(self) -> bool:
        """Whether changes wait, and yet none has been tried for a long time."""
        return len(self._lanes) > 0 and time.monotonic() - self._active_at > STUCK_AFTER_SECONDS

    def record(self, event: Event) -> None:
        self._events.record(event)

    async def apply(self, changes: Sequence[Change], lane: Lane = Lane.NORMAL) -> list[FailedWrite]:
        """Return once every change is answered, or skipped because one that it comes after has failed."""
        requests: list[Request] = []
        chains = []
        for change in changes:
            if isinstance(change, Event):
                self.record(change)
            elif isinstance(change, After):
                chains.append(self._in_order(change, lane))
            else:
                requests.append(change)
        if not chains:
            return await self._side_by_side(requests, lane)
        results = await asyncio.gather(self._side_by_side(requests, lane), *chains)
        return [failure for failures in results for failure in failures]

    async def _in_order(self, chain: After, lane: Lane) -> list[FailedWrite]:
        return await self.apply(chain.first, lane) or await self.apply(chain.then, lane)

    async def _side_by_side(self, requests: Sequence[Request], lane: Lane) -> list[FailedWrite]:
        if not requests:
            return []
        if lane >= Lane.REPORTS and (delay := self.strain.delay(lane, time.monotonic())):
            await asyncio.sleep(delay)
        batch = _Batch(len(requests), asyncio.get_running_loop().create_future())
        if not len(self._lanes):
            self._active_at = time.monotonic()
        self._lanes.add(lane, ((request, batch) for request in requests))
        for _ in requests:
            self._waiting.release()
        await batch.done
        return batch.failures

    async def _send_event(self, request: Request) -> bool:
        return not await self._side_by_side([request], Lane.EVENTS)

    async def _work(self) -> None:
        while True:
            await self._waiting.acquire()
            await self._wait_for_turn()  # Before choosing, so that what is urgent by then goes first.
            request, batch = self._lanes.take()
            if error := await self._deliver(request):
                batch.failures.append(FailedWrite(request, error))
            batch.left -= 1
            if not batch.left and not batch.done.done():
                batch.done.set_result(None)

    async def _deliver(self, request: Request) -> ApiError | None:
        """Send until there is an answer. While the API server is away or takes nothing, all writes wait."""
        for attempt in itertools.count(1):
            error = await self._try(request)
            takes_nothing = self._window.leave(too_many=error is not None and error.status == 429)
            if not (error and error.transient) or (error.status >= 500 and attempt >= SERVER_ERROR_ATTEMPTS):
                break
            wait = max(min(error.retry_after, 30), backoff(attempt, first=0.05, longest=2))
            if takes_nothing or error.status == NO_REPLY:
                self._not_before = max(self._not_before, time.monotonic() + wait)
            await asyncio.sleep(wait)
            await self._wait_for_turn()
        return error

    async def _try(self, request: Request) -> ApiError | None:
        labels = request.kind.resource, type(request).__name__
        started = self._active_at = time.monotonic()
        try:
            await self._send(request)
        except ApiError as error:
            WRITES.labels(*labels, error.status).inc()
            return error
        except Exception as error:
            log.exception("A change to %s (%s) could not be sent", *labels)
            _ERRORS.inc()
            return ApiError(400, "InternalError", f"Lahar could not send the request: {error!r}")
        WRITES.labels(*labels, 200).inc()
        now = time.monotonic()
        if isinstance(request, BindPod):
            self.strain.note_bind(now - started, now)
        elif isinstance(request, Create | Patch):
            self.strain.note_write(now - started)
        return None

    async def _wait_for_turn(self) -> None:
        await self._window.enter()
        if self._spacing or self._not_before > time.monotonic():
            async with self._pacing:
                while (wait := max(self._not_before, self._next_slot) - time.monotonic()) > 0.001:  # noqa: ASYNC110
                    await asyncio.sleep(wait)
                self._next_slot = max(self._next_slot, time.monotonic() - self._spacing) + self._spacing
