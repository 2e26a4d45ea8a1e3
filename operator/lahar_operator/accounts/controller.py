"""Keeps the accounts: reads the meter, writes the pages that changed, and deletes those that have expired."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from lahar_api.accounts import document_of
from lahar_api.kinds import CONFIG_MAP, POD, POD_GROUP, QUEUE
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_kube.backoff import backoff
from lahar_kube.changes import Change, Delete, Ensure
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.writer import Writer
from lahar_operator.accounts.following import Follower
from lahar_operator.accounts.ledger import Ledger, day_of, first_day_kept
from lahar_operator.accounts.metrics import UsageCounter
from lahar_operator.accounts.reading import deleted_since, pages_before, read_ledger
from lahar_operator.accounts.signpost import Signpost
from lahar_operator.reconciling import Host
from lahar_operator.runtime import Runtime

log = logging.getLogger(__name__)

WHILE_RUNNING_SECONDS = 30
_TIMER_SLACK_SECONDS = 0.01  # A timer may fire a little early.
_LONGEST_TRANSIENT_RETRY_SECONDS = 2
_LONGEST_RETRY_SECONDS = 30


def install(runtime: Runtime, client: Client, namespace: str, months: int) -> None:
    signpost = Signpost(runtime, namespace)
    accountant = Accountant(runtime, client, runtime.writer, namespace, months, signpost.on_written)
    runtime.listen(POD, accountant.on_pod)
    runtime.listen(POD_GROUP, accountant.on_group)
    runtime.listen(QUEUE, accountant.on_queue)
    runtime.listen(QUEUE, signpost.on_queue)
    runtime.keep_running(accountant.run)


class Accountant:
    """It is a loop and no reconciler, because it must read the API server and know which of its writes were stored.

    It lists its ConfigMaps itself, so that no trouble with them keeps the rest of the operator from starting.
    """

    def __init__(
        self, host: Host, client: Client, writer: Writer, namespace: str, months: int, on_written: Callable[[], None]
    ) -> None:
        self._host, self._client, self._writer = host, client, writer
        self._namespace, self._months, self._on_written = namespace, months, on_written
        self._follower: Follower | None = None
        self._counter = UsageCounter()
        self._expired_on: date | None = None
        self._failures = 0

    async def run(self) -> None:
        follower, ledger = await self._take_over()
        while True:
            now = max(int(time.time()), ledger.through)  # A clock can be set back, or be behind the last leader's.
            for (queue, resource), used in ledger.enter(follower.meter.read(now), now).items():
                if self._host.store.get(QUEUE, queue):
                    self._counter.add(queue, resource, used)
            try:
                await self._write(ledger, follower)
                await self._expire(day_of(now))
            except ApiError as error:
                await self._pause_after(error)
                continue
            self._failures = 0
            # Time counts in whole seconds, so a write as a second begins also covers the pods that will end in it.
            # That matters if the API server restarts during a failover: it forgets which pods were deleted.
            for _ in range(WHILE_RUNNING_SECONDS):
                await asyncio.sleep(1 - time.time() % 1 + _TIMER_SLACK_SECONDS)
                if follower.meter.has_ends:
                    break

    async def _take_over(self) -> tuple[Follower, Ledger]:
        while True:
            follower = self._follower = self._follower or Follower(self._host.store, self._host.scheduler_names)
            try:
                ledger, versions = await read_ledger(self._client, self._namespace, time.time())
            except ApiError as error:
                if error.status == 403:  # That may last, and a meter that is never read would grow without end.
                    self._follower = None
                await self._pause_after(error)
            else:
                pods, groups = await asyncio.gather(
                    deleted_since(self._client, POD, versions), deleted_since(self._client, POD_GROUP, versions)
                )
                follower.catch_up(ledger.begins, pods, groups, time.time())
                return follower, ledger

    async def _write(self, ledger: Ledger, follower: Follower) -> None:
        for batch in ledger.unwritten(follower.resource_versions):
            bodies = {page.name: partial(document_of, page, self._namespace) for page in batch}
            await self._apply(
                [Ensure(CONFIG_MAP, key_of(self._namespace, name), "", body, body) for name, body in bodies.items()]
            )
            self._on_written()
        ledger.note_written()

    async def _expire(self, today: date) -> None:
        if self._expired_on != today:
            expired = await pages_before(self._client, self._namespace, first_day_kept(today, self._months))
            await self._apply([Delete(CONFIG_MAP, page) for page in expired])
            self._expired_on = today

    async def _apply(self, changes: Sequence[Change]) -> None:
        if failures := await self._writer.apply(changes):
            raise failures[0].error

    async def _pause_after(self, error: ApiError) -> None:
        if not self._failures:
            log.warning("Cannot keep the accounts in %s, and will keep trying: %s", self._namespace, error.message)
        self._failures += 1
        longest = _LONGEST_TRANSIENT_RETRY_SECONDS if error.transient else _LONGEST_RETRY_SECONDS
        await asyncio.sleep(backoff(self._failures, first=0.1, longest=longest))

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if self._follower:
            self._follower.on_pod(old, new, time.time())

    def on_group(self, old: PodGroup | None, new: PodGroup | None) -> None:
        if self._follower:
            self._follower.on_group(old, new, time.time())

    def on_queue(self, old: Queue | None, new: Queue | None) -> None:
        if old and not new:
            self._counter.forget(old.key)
