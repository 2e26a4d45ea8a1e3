"""Keeps one kind in the store: a paged list, then a watch from the list's version."""

import asyncio
import logging
import math
import time

import msgspec
from prometheus_client import Counter

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.backoff import backoff
from lahar_kube.client import Client, Page, WatchEvent
from lahar_kube.decoding import decode
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_kube.store import Store

log = logging.getLogger(__name__)

LISTS = Counter("lahar_lists", "Whole lists: one at the start, and one each time a watch expired.", ["resource"])

# Watches time out and are opened again well within this, also while the API server is away.
DEAD_AFTER_SECONDS = 600
QUIET_WATCH_SECONDS = 60
UNSERVED_SECONDS = 10  # Between two looks for an optional kind.


class BaseInformer:
    """Takes one kind's lists into the store, and knows how well the store follows it. It sends nothing itself."""

    def __init__(self, store: Store, kind: Kind[Object]) -> None:
        self.kind = kind
        self.listed = asyncio.Event()
        self._listed_keys: set[str] = set()
        self._store = store
        self.problem = ""
        self._active_at = math.inf

    @property
    def in_sync(self) -> bool:
        return self.listed.is_set() and not self.problem

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._active_at < DEAD_AFTER_SECONDS

    def note(self, problem: str = "") -> None:
        """Record how the last attempt to read went. An outage is logged once."""
        self._active_at = time.monotonic()
        if problem and not self.problem:
            log.warning("Cannot follow %s, and will keep trying: %s", self.kind.resource, problem)
        elif self.problem and not problem:
            log.info("Following %s again", self.kind.resource)
        self.problem = problem

    def take_page(self, page: Page, *, is_first: bool) -> None:
        """After the last page, the store agrees with the list, deletions included."""
        if is_first:
            self._listed_keys.clear()
        for obj in page.objects:
            self._listed_keys.add(obj.key)
            self._store.put(self.kind, obj)
        if not page.next_page:
            self._store.keep_only(self.kind, self._listed_keys, int(page.version))
            self._listed_keys.clear()
            LISTS.labels(self.kind.resource).inc()
            self.note()
            self.listed.set()


class Informer(BaseInformer):
    """An `optional` kind counts as listed while the API server does not serve it, or a role predates it."""

    def __init__(
        self,
        client: Client,
        store: Store,
        kind: Kind[Object],
        *,
        namespace: str = "",
        labels: str = "",
        optional: bool = False,
        warned: set[str] | None = None,
    ) -> None:
        """Informers that share `warned` log one line for all absent kinds whose lack has the same consequence."""
        super().__init__(store, kind)
        self._client = client
        self._namespace, self._labels = namespace, labels
        self._optional = optional
        self._warned = set() if warned is None else warned

    async def list(self) -> str:
        """Make the store agree with a fresh list, and return the list's version."""
        failures = 0
        while True:
            try:
                version = ""
                async for page in self._client.pages(self.kind, namespace=self._namespace, labels=self._labels):
                    self.take_page(page, is_first=not version)
                    version = page.version
                return version
            except ApiError as error:
                failures += 1
                await self._wait_after(error, failures)

    async def _wait_after(self, error: ApiError, failures: int) -> None:
        if self._optional and (error.status == 404 or (error.status == 403 and self.kind.if_absent)):
            is_usual = error.status == 404 and self.kind.later_versions
            if self.kind.if_absent and not (is_usual or self.listed.is_set() or self.kind.if_absent in self._warned):
                self._warned.add(self.kind.if_absent)
                log.warning("Running without %s: %s", self.kind.resource, self.kind.if_absent)
            # The store is left as it is: an API server that is starting says the same of a kind that it has.
            self.note()
            self.listed.set()
            await asyncio.sleep(UNSERVED_SECONDS)
        else:
            self.note(error.message)
            await asyncio.sleep(max(error.retry_after, backoff(failures, first=0.05, longest=2)))

    async def run(self) -> None:
        self._version = await self.list()
        failures = 0
        while True:
            opened = time.monotonic()
            try:
                watch = self._client.watch(self.kind, self._version, namespace=self._namespace, labels=self._labels)
                async for events in watch:
                    self.note()
                    for event in events:
                        self._take(event)
                        failures = 0
                # A server that is shutting down ends each new watch at once.
                await asyncio.sleep(opened + 0.1 - time.monotonic())
            except ApiError as error:
                failures += 1
                if self._must_list_again(error):
                    await asyncio.sleep(backoff(failures, first=0.01, longest=2))
                    self._version = await self.list()
                elif error.status == NO_REPLY and time.monotonic() - opened > QUIET_WATCH_SECONDS:
                    failures = 0  # Idle connections get cut. Only failing to open another is a problem.
                else:
                    await self._wait_after(error, failures)

    def _must_list_again(self, error: ApiError) -> bool:
        """Whether no watch can go on from the version that was reached."""
        # To another API version, as in an upgrade of Kubernetes. A list has tried them all.
        has_moved = error.status == 404 and bool(self.kind.later_versions and self._version)
        return error.status == 410 or has_moved or "Too large resource version" in error.message

    def _take(self, event: WatchEvent) -> None:
        if event.type in ("ADDED", "MODIFIED"):
            obj = decode(self.kind, event.object)
            self._store.put(self.kind, obj)
        else:
            obj = msgspec.json.decode(event.object, type=Object)
            if event.type == "DELETED":
                self._store.remove(self.kind, obj)
        self._version = obj.metadata.resource_version
