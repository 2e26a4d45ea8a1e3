"""Runs one reconciler: gives it the store, applies what it returns, and tries again after a failure."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.backoff import backoff
from lahar_kube.backpressure import Batching
from lahar_kube.changes import Event
from lahar_kube.errors import Outdated
from lahar_kube.internal_errors import error_counter
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.reconciling import Context, Outcome, Reconciler, Refusal
from lahar_operator.workqueue import WorkQueue

log = logging.getLogger(__name__)

CATCH_UP_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class _Retry:
    failures: int = 0
    uid: str = ""
    refusals: Sequence[Refusal] = ()


class Controller:
    def __init__(self, name: str, kind: Kind[Object], reconcile: Reconciler, store: Store, writer: Writer) -> None:
        self._name = name
        self._errors = error_counter(name)
        self._kind = kind
        self._reconcile = reconcile
        self._store = store
        self._writer = writer
        self._retries: dict[str, _Retry] = {}
        self._deferred: dict[str, None] = {}
        self._overdue: set[str] = set()  # Their next run writes, even if the backpressure is back by then.
        self._queue = WorkQueue(self._reconcile_key, batching=Batching(writer.backpressure))

    def enqueue(self, key: str, within: float = 0.0) -> None:
        self._queue.enqueue(key, within)

    def reconcile_if_due(self, key: str) -> None:
        self._queue.start_if_next(key)

    async def run(self) -> None:
        await self._queue.run()

    def _reconcile_key(self, key: str) -> Coroutine[None, None, None] | None:
        """Run the reconciler, and return the writing that is left to do."""
        last = self._retries.pop(key, _Retry())
        backpressure = self._under_backpressure and key not in self._overdue
        self._overdue.discard(key)
        if self._store.set_aside(self._kind, key):
            return None
        subject = self._store.get(self._kind, key)
        uid = subject.metadata.uid if subject else ""
        if last.uid != uid:
            last = _Retry()  # A namesake inherits nothing.
        try:
            outcome = self._reconcile(key, Context(self._store, time.time(), last.refusals, backpressure))
        except Exception as error:
            if not last.failures:
                log.exception("%s: cannot reconcile %s", self._name, key)
            self._errors.inc()
            if subject:
                message = f"Lahar cannot handle this object, and will try again: {error!r}"
                self._writer.record(Event(self._kind, subject, "ReconcileError", message, warning=True))
            self._retry(key, _Retry(last.failures + 1, uid))
            return None
        if outcome.deferred:
            if not self._deferred:
                asyncio.get_running_loop().call_later(CATCH_UP_SECONDS, self._catch_up)
            self._deferred[key] = None
        if outcome.changes:
            return self._apply(key, outcome, uid, last)
        self._requeue(key, outcome.requeue_at)
        return None

    async def _apply(self, key: str, outcome: Outcome, uid: str, last: _Retry) -> None:
        if failures := await self._writer.apply(outcome.changes):
            refusals = [
                Refusal(failure.change, failure.error.status, failure.error.reason, failure.error.message)
                for failure in failures
                if not isinstance(failure.error, Outdated)
            ]
            if refusals and not last.refusals:
                log.warning("%s: a write for %s was refused: %s", self._name, key, refusals[0].message)
            self._retry(key, _Retry(last.failures + 1, uid, refusals))
        # After a failure, "go on at once" gives way to the back-off.
        if not failures or (outcome.requeue_at or 0) > time.time():
            self._requeue(key, outcome.requeue_at)

    def _requeue(self, key: str, at: float | None) -> None:
        if at is not None:
            self.enqueue(key, max(at - time.time(), 0.001))

    @property
    def _under_backpressure(self) -> bool:
        return self._writer.backpressure.holds_reports(time.monotonic())

    def _catch_up(self) -> None:
        if self._under_backpressure:
            asyncio.get_running_loop().call_later(CATCH_UP_SECONDS, self._catch_up)
            return
        for key in self._deferred:
            self.enqueue(key)
        self._overdue.update(self._deferred)
        self._deferred.clear()

    def _retry(self, key: str, retry: _Retry) -> None:
        self._retries[key] = retry
        self.enqueue(key, backoff(retry.failures - 1, first=0.1, longest=15) if retry.failures > 1 else 0)
