"""Writes core/v1 events: repeats merged, the backlog bounded, a few at a time, and those on pods last."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from prometheus_client import Counter

from lahar_api.kinds import EVENT, POD
from lahar_api.meta import Json, Object, ObjectMeta, timestamp
from lahar_kube.backpressure import Backpressure
from lahar_kube.changes import Create, Event, Patch, Request

DROPPED = Counter("lahar_events_dropped", "Events that gave way to newer ones, or that the API server refused.")

COMPONENT = "lahar"
MAX_MESSAGE = 1024
REMEMBERED = 4096
REPEAT_SECONDS = 5.0  # A repeat within this time is counted, and written with a later one.
GATHER_SECONDS = 0.2  # The writes that an event tells of go first.
AT_ONCE = 16
# In the order of writing: events on anything but pods, warnings on pods, the rest on pods.
BACKLOGS = (4096, 1024, 256)

_Identity = tuple[str, str, str]


@dataclass(slots=True)
class _Series:
    """An event and its repeats. It does not keep the subject alive."""

    involved: Json
    reason: str
    message: str
    warning: bool
    first: float
    last: float = 0.0
    count: int = 0
    name: str = ""
    written_at: float = 0.0


class Recorder:
    def __init__(self, send: Callable[[Request], Awaitable[bool]], backpressure: Backpressure) -> None:
        self._send = send
        self._backpressure = backpressure
        self._recent: OrderedDict[_Identity, _Series] = OrderedDict()
        self._backlogs: list[OrderedDict[_Identity, _Series]] = [OrderedDict() for _ in BACKLOGS]
        self._wanted = asyncio.Event()

    def record(self, event: Event) -> None:
        now = time.time()
        identity = (event.subject.metadata.uid, event.reason, event.message)
        rank = 0 if event.kind is not POD else 1 if event.warning else 2
        backlog = self._backlogs[rank]
        series = backlog.get(identity) or self._recent.get(identity)
        series = series or _Series(_reference(event), event.reason, event.message[:MAX_MESSAGE], event.warning, now)
        series.count += 1
        series.last = now
        if now - series.written_at < REPEAT_SECONDS:
            return
        backlog[identity] = series
        if len(backlog) > BACKLOGS[rank]:
            backlog.popitem(last=False)
            DROPPED.inc()
        self._wanted.set()

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            await asyncio.sleep(GATHER_SECONDS)
            while backlog := next(filter(None, self._backlogs), None):
                count = 1 if self._backpressure.holds_reports(time.monotonic()) else min(len(backlog), AT_ONCE)
                await asyncio.gather(*(self._write(self._take_from(backlog)) for _ in range(count)))
            self._wanted.clear()

    def _take_from(self, backlog: OrderedDict[_Identity, _Series]) -> _Series:
        identity, series = backlog.popitem(last=False)
        series.written_at = time.time()
        self._recent[identity] = series
        self._recent.move_to_end(identity)
        if len(self._recent) > REMEMBERED:
            self._recent.popitem(last=False)
        return series

    async def _write(self, series: _Series) -> None:
        namespace = series.involved.get("namespace", "default")
        tally = {"count": series.count, "lastTimestamp": timestamp(series.last)}
        # Events expire, so one that was written before may have to be made again.
        if series.name and await self._send(Patch(EVENT, Object(ObjectMeta(series.name, namespace)), tally)):
            return
        series.name = f"{series.involved['name'][:230].rstrip('.-')}.{time.time_ns():x}"
        body = {
            "metadata": {"name": series.name, "namespace": namespace},
            "involvedObject": series.involved,
            "type": "Warning" if series.warning else "Normal",
            "reason": series.reason,
            "message": series.message,
            "source": {"component": COMPONENT},
            "reportingComponent": COMPONENT,
            "firstTimestamp": timestamp(series.first),
            **tally,
        }
        if not await self._send(Create(EVENT, body)):
            DROPPED.inc()


def _reference(event: Event) -> Json:
    meta = event.subject.metadata
    reference = {"apiVersion": event.kind.api_version, "kind": event.kind.name, "name": meta.name, "uid": meta.uid}
    return {**reference, "namespace": meta.namespace} if meta.namespace else reference
