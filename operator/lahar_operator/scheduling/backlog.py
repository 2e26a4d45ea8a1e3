"""Decisions of which only the latest for each object matters. Each is tried until it is written or replaced."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.backoff import backoff
from lahar_kube.changes import Change, ConfirmAlive
from lahar_kube.errors import Outdated
from lahar_kube.lanes import Lane
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.workqueue import WorkQueue

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)
D = TypeVar("D")

# Few, so that under load a report waits here, where a later one replaces it, rather than in the writer.
REPORTS_AT_ONCE = 4
# A report that takes longer stops counting as one of those, and only its own namespace waits for it.
OVERDUE_SECONDS = 1.0


class Backlog(Generic[T, D]):
    def __init__(
        self,
        store: Store,
        writer: Writer,
        kind: Kind[T],
        changes: Callable[[D, T], Sequence[Change]],
        lane: Lane,
        *,
        delay: float = 0.0,
        on_written: Callable[[T], None] = lambda obj: None,
    ) -> None:
        self._store = store
        self._writer = writer
        self._kind = kind
        self._changes = changes
        self._lane = lane
        self._delay = delay
        self._on_written = on_written
        self._unwritten: dict[str, tuple[str, D]] = {}
        self._failures: dict[str, int] = {}
        self._overdue: Counter[str] = Counter()  # By namespace.
        self._behind_overdue: dict[str, dict[str, None]] = {}
        self._tasks = asyncio.TaskGroup()
        self._queue = (
            WorkQueue(self._report, at_once=REPORTS_AT_ONCE) if lane is Lane.REPORTS else WorkQueue(self._write)
        )

    async def run(self) -> None:
        async with self._tasks:
            await self._queue.run()

    def put(self, subject: T, decision: D) -> None:
        self._unwritten[subject.key] = subject.metadata.uid, decision
        self._queue.enqueue(subject.key, self._delay)

    def withdraw(self, subject: T) -> None:
        self._unwritten.pop(subject.key, None)

    async def _report(self, key: str) -> None:
        namespace = key.rpartition("/")[0]
        if self._overdue[namespace]:
            self._behind_overdue.setdefault(namespace, {})[key] = None
            return
        writing = self._tasks.create_task(self._write(key))
        while not (await asyncio.wait([writing], timeout=OVERDUE_SECONDS))[0]:
            if not self._writer.backpressure.holds_reports(time.monotonic()):  # Then all reports are slow, on purpose.
                self._overdue[namespace] += 1
                writing.add_done_callback(lambda _: self._resume(namespace))
                return

    def _resume(self, namespace: str) -> None:
        self._overdue[namespace] -= 1
        if not self._overdue[namespace]:
            del self._overdue[namespace]
            for key in self._behind_overdue.pop(namespace, ()):
                self._queue.enqueue(key)

    async def _write(self, key: str) -> None:
        failures = self._failures.pop(key, 0)
        if failures and not await self._refresh(key):
            self._retry(key, failures)
            return
        if (entry := self._unwritten.get(key)) is None:
            return
        uid, decision = entry
        subject = self._store.get(self._kind, key)
        if subject is None or subject.metadata.uid != uid:
            del self._unwritten[key]
        elif failed := await self._writer.apply(self._changes(decision, subject), self._lane):
            if not failures and not isinstance(failed[0].error, Outdated):
                log.warning("Cannot write to %s %s, and will keep trying: %s", self._kind.name, key, failed[0].error)
            self._retry(key, failures)
        elif self._unwritten.get(key) is entry:
            del self._unwritten[key]
            self._on_written(subject)

    async def _refresh(self, key: str) -> bool:
        """A write that failed may have happened. Against the older object, the next could seem needless."""
        subject = self._store.get(self._kind, key) if key in self._unwritten else None
        failed = await self._writer.apply([ConfirmAlive(self._kind, subject)] if subject else [], self._lane)
        return all(isinstance(failure.error, Outdated) for failure in failed)

    def _retry(self, key: str, failures: int) -> None:
        self._failures[key] = failures + 1
        self._queue.enqueue(key, backoff(failures + 1, first=0.1, longest=15))
