"""The one place where changes reach the cluster: a bounded number at a time, urgent ones first."""

import asyncio
import itertools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from prometheus_client import Counter, Gauge

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.backoff import backoff
from lahar_kube.backpressure import Backpressure
from lahar_kube.changes import After, Change, Create, Event, Patch, Prepared, Request, namespace_of, places_a_pod
from lahar_kube.errors import NO_REPLY, ApiError, Outdated
from lahar_kube.events import Recorder
from lahar_kube.flows import Flow, Flows
from lahar_kube.internal_errors import error_counter
from lahar_kube.lanes import Lane
from lahar_kube.window import Window

log = logging.getLogger(__name__)

WRITES = Counter(
    "lahar_writes", "Changes sent to the API server. Code 0 means no reply.", ["resource", "change", "code"]
)
WAITING = Gauge("lahar_writes_waiting", "Changes that wait for their turn.")
_ERRORS = error_counter("writer")

IN_FLIGHT = 64  # etcd commits waiting writes together. Half as many were slower, and twice as many no faster.
# A request that takes longer gives up its slot, and its flow is isolated.
OVERDUE_SECONDS = 0.25
# If this many are in flight outside the slots, the API server itself is slow. Overdue requests then keep theirs.
ISOLATED_IN_FLIGHT = 256
QUOTA_CONFLICT_ATTEMPTS = 5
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


@dataclass(slots=True)
class _Write:
    request: Request
    batch: _Batch
    has_slot: bool = False  # One of the IN_FLIGHT that all flows share, and during a try a place in the window.
    overdue: bool = False  # Its latest try.


class Writer:
    def __init__(self, send: Callable[[Request], Awaitable[None]], *, per_second: float | None = None) -> None:
        self._send = send
        self._spacing = 1 / per_second if per_second else 0.0
        self._not_before = 0.0
        self._next_slot = 0.0
        self._active_at = time.monotonic()
        self._prompt_reply_at = -math.inf
        self._flows = Flows[_Write]()
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._without_slot = 0
        self._shared_changed = asyncio.Event()
        self._isolated_changed = asyncio.Event()
        self._pacing = asyncio.Lock()
        self._window = Window(IN_FLIGHT)
        self.backpressure = Backpressure()
        self._events = Recorder(self._send_event, self.backpressure)
        WAITING.set_function(lambda: self._flows.queued)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._events.run())
            tasks.create_task(self._dispatch_isolated(tasks))
            await self._dispatch_shared(tasks)

    @property
    def stuck(self) -> bool:
        """Whether changes wait, and yet none has been tried for a long time."""
        return self._flows.queued > 0 and time.monotonic() - self._active_at > STUCK_AFTER_SECONDS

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
            elif isinstance(change, Prepared):
                chains.append(self._once_prepared(change, lane))
            else:
                requests.append(change)
        if not chains:
            return await self._side_by_side(requests, lane)
        results = await asyncio.gather(self._side_by_side(requests, lane), *chains)
        return [failure for failures in results for failure in failures]

    async def _in_order(self, chain: After, lane: Lane) -> list[FailedWrite]:
        return await self.apply(chain.first, lane) or await self.apply(chain.then, lane)

    async def _once_prepared(self, change: Prepared, lane: Lane) -> list[FailedWrite]:
        return await self.apply(await change.prepare(), lane)

    async def _side_by_side(self, requests: Sequence[Request], lane: Lane) -> list[FailedWrite]:
        if not requests:
            return []
        if lane >= Lane.REPORTS and (delay := self.backpressure.delay(lane, time.monotonic())):
            await asyncio.sleep(delay)
        batch = _Batch(len(requests), asyncio.get_running_loop().create_future())
        now = time.monotonic()
        if not self._flows.queued:
            self._active_at = now
        by_flow: defaultdict[tuple[object, ...], list[_Write]] = defaultdict(list)
        for request in requests:
            by_flow[namespace_of(request), request.kind, type(request)].append(_Write(request, batch))
        for key, writes in by_flow.items():
            self._flows.add(key, lane, writes, now)
        self._notify_dispatchers()
        await batch.done
        return batch.failures

    async def _send_event(self, request: Request) -> bool:
        return not await self._side_by_side([request], Lane.EVENTS)

    def _notify_dispatchers(self) -> None:
        if self._flows.shared:
            self._shared_changed.set()
        if self._flows.any_isolated:
            self._isolated_changed.set()

    async def _dispatch_shared(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            while not self._flows.shared:
                self._shared_changed.clear()
                await self._shared_changed.wait()
            await self._slots.acquire()
            await self._window.enter()
            await self._pace()  # Before choosing, so that what is urgent by then goes first.
            if taken := self._take_shared():
                tasks.create_task(self._use_slot(taken))

    def _take_shared(self) -> tuple[Flow[_Write], _Write] | None:
        """The caller has a slot and a place in the window, which go to the write or are given up."""
        if taken := self._flows.take_shared():
            taken[1].has_slot = True
        else:
            self._window.release()
            self._slots.release()
        self._notify_dispatchers()
        return taken

    async def _use_slot(self, taken: tuple[Flow[_Write], _Write] | None) -> None:
        """While writes wait, the next goes in the same task, which costs less than to dispatch it."""
        while taken:
            flow, write = taken
            await self._deliver(flow, write)
            if not write.has_slot:
                return
            if not self._flows.shared or self._must_pace or not self._window.try_enter():
                self._slots.release()
                return
            taken = self._take_shared()

    async def _dispatch_isolated(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._isolated_changed.wait()
            self._isolated_changed.clear()
            width = self._window.width
            allowed = max(0, ISOLATED_IN_FLIGHT * width // IN_FLIGHT - self._without_slot)
            for flow, write in itertools.islice(self._flows.take_isolated(width), allowed):
                self._without_slot += 1
                tasks.create_task(self._deliver(flow, write))

    async def _deliver(self, flow: Flow[_Write], write: _Write) -> None:
        if not write.has_slot:
            await self._pace()
        error = await self._send_until_answered(flow, write)
        if not write.has_slot:
            self._without_slot -= 1
        self._flows.finish(flow, time.monotonic(), prompt=not (write.overdue or (error and error.transient)))
        self._notify_dispatchers()
        batch = write.batch
        if error:
            error = Outdated(error.message) if error.quota_conflict else error
            batch.failures.append(FailedWrite(write.request, error))
        batch.left -= 1
        if not batch.left and not batch.done.done():
            batch.done.set_result(None)

    async def _send_until_answered(self, flow: Flow[_Write], write: _Write) -> ApiError | None:
        """While the API server is away or takes nothing, all writes wait."""
        for attempt in itertools.count(1):
            write.overdue = False
            timer = asyncio.get_running_loop().call_later(OVERDUE_SECONDS, self._mark_overdue, flow, write)
            error = await self._try(write)
            timer.cancel()
            flow.overdue -= write.overdue
            too_many = error is not None and error.transient and error.status == 429
            takes_nothing = write.has_slot and self._window.leave(too_many=too_many)
            if too_many and not write.has_slot:
                self._window.narrow()
            if error is None or attempt >= _attempts_for(error, overdue=write.overdue):
                break
            wait = max(min(error.retry_after, 30), backoff(attempt, first=0.05, longest=2))
            # A load balancer may cut a request that hangs in a webhook, while the API server is well.
            if takes_nothing or (error.status == NO_REPLY and not write.overdue):
                self._not_before = max(self._not_before, time.monotonic() + wait)
            elif error.status >= 500 or error.quota_conflict:
                self._isolate(flow, write)
            await asyncio.sleep(wait)
            if write.has_slot:
                await self._window.enter()
            await self._pace()
        return error

    def _mark_overdue(self, flow: Flow[_Write], write: _Write) -> None:
        write.overdue = True
        flow.overdue += 1
        if self._isolate(flow, write):
            self._window.release()

    def _isolate(self, flow: Flow[_Write], write: _Write) -> bool:
        """Return whether the write has given up a slot."""
        self._flows.isolate(flow)
        self._notify_dispatchers()
        if not write.has_slot or self._without_slot >= ISOLATED_IN_FLIGHT:
            return False
        write.has_slot = False
        self._without_slot += 1
        self._slots.release()
        return True

    async def _try(self, write: _Write) -> ApiError | None:
        request = write.request
        started = self._active_at = time.monotonic()
        try:
            await self._send(request)
        except ApiError as error:
            _writes(request.kind, type(request).__name__, error.status).inc()
            return error
        except Exception as error:
            log.exception("A change to %s (%s) could not be sent", request.kind.resource, type(request).__name__)
            _ERRORS.inc()
            return ApiError(400, "InternalError", f"Lahar could not send the request: {error!r}")
        _writes(request.kind, type(request).__name__, 200).inc()
        now = time.monotonic()
        if not write.overdue:
            self._prompt_reply_at = now
        elif self._prompt_reply_at > started:
            return None  # Others were answered meanwhile, so it is not the API server that is slow.
        if places_a_pod(request):
            self.backpressure.note_bind(now - started, now)
        elif isinstance(request, Create | Patch):
            self.backpressure.note_write(now - started, now)
        return None

    @property
    def _must_pace(self) -> bool:
        return bool(self._spacing) or self._not_before > time.monotonic()

    async def _pace(self) -> None:
        if self._must_pace:
            async with self._pacing:
                while (wait := max(self._not_before, self._next_slot) - time.monotonic()) > 0.001:  # noqa: ASYNC110
                    await asyncio.sleep(wait)
                self._next_slot = max(self._next_slot, time.monotonic() - self._spacing) + self._spacing


@cache
def _writes(kind: Kind[Object], change: str, code: int) -> Counter:
    return WRITES.labels(kind.resource, change, code)


def _attempts_for(error: ApiError, *, overdue: bool) -> float:
    if error.quota_conflict:
        return QUOTA_CONFLICT_ATTEMPTS
    if not error.transient:
        return 1
    if error.status >= 500:
        return 1 if overdue else SERVER_ERROR_ATTEMPTS  # After a timeout, its sender should hear of it now.
    return math.inf
