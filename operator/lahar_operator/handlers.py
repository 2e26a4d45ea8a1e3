"""Kopf watches Volcano's own kinds. Its handlers feed the store, which enqueues work for the reconcilers.

Only `on.event` is used: Kopf's other handlers write annotations or finalizers to the objects.
"""

import asyncio
import itertools
import logging
import signal
from collections.abc import Sequence
from typing import Any, cast

import aiohttp
import kopf
import msgspec

from lahar_api.kinds import COMMAND, CRON_JOB, JOB, JOB_FLOW, JOB_TEMPLATE, QUEUE, Kind
from lahar_api.meta import Object
from lahar_kube.client import CONNECT_SECONDS, PAGE_SIZE, WATCH_SECONDS, Client, path_of, why_no_reply
from lahar_kube.decoding import convert
from lahar_kube.errors import ApiError
from lahar_kube.informer import BaseInformer
from lahar_kube.sessions import open_session
from lahar_kube.store import Store

log = logging.getLogger(__name__)

KOPF_KINDS = frozenset({JOB, QUEUE, COMMAND, CRON_JOB, JOB_FLOW, JOB_TEMPLATE})
RETRY_SECONDS = 0.5


class KopfInformer(BaseInformer):
    """Kopf tells neither when a list is complete nor what it lacks. So each of its lists is followed by one of ours."""

    def __init__(self, client: Client, store: Store, kind: Kind[Object]) -> None:
        super().__init__(client, store, kind)
        self.kopf_listed = asyncio.Event()

    async def on_event(self, event: kopf.RawEvent, **_: Any) -> None:
        obj = convert(self.kind, dict(event["object"]))
        if event["type"] == "DELETED":
            self._store.remove(self.kind, obj)
        else:
            self._store.put(self.kind, obj)

    async def run(self) -> None:
        while True:
            await self.kopf_listed.wait()
            self.kopf_listed.clear()
            await self.list()

    async def served(self) -> None:
        """Wait until discovery shows the kind. Kopf looks only once."""
        while True:
            try:
                groups = await self._client.request("GET", "/apis")
                reply = msgspec.json.decode(await self._client.request("GET", f"/apis/{self.kind.api_version}"))
                plurals = {resource["name"] for resource in reply["resources"]}
                if self.kind.plural in plurals and self.kind.api_version.encode() in groups:
                    return
            except ApiError as error:
                self.note("its CRD is not installed" if error.status == 404 else error.message)
            await asyncio.sleep(RETRY_SECONDS / 5)


class Handlers:
    def __init__(self, client: Client, informers: Sequence[KopfInformer], stop: asyncio.Event) -> None:
        self._credentials = client.credentials
        self._headers = client.headers
        self._informers = informers
        self._stop = stop
        self._watchers: set[asyncio.Task[Any]] = set()
        self._ended = asyncio.Event()

    async def run(self) -> None:
        # It logs each retry as an error. The informers report an outage once, and failures are logged below.
        logging.getLogger("kopf").setLevel(logging.CRITICAL)
        while True:
            for informer in self._informers:
                await informer.served()
            await self._run_kopf()
            await asyncio.sleep(RETRY_SECONDS)

    async def _run_kopf(self) -> None:
        """Return as soon as any part of Kopf ends: left alone, it would carry on without a dead watcher."""
        credentials = self._credentials
        async with open_session(credentials, self._headers, self._oversee) as session:
            registry = kopf.OperatorRegistry()
            for informer in self._informers:
                kopf.on.event(informer.kind.group, informer.kind.version, informer.kind.plural, registry=registry)(
                    informer.on_event
                )

            @kopf.on.login(registry=registry)
            async def login(**_: Any) -> kopf.AiohttpSession:
                return kopf.AiohttpSession(server=credentials.server, aiohttp_session=session)

            # Not kopf.operator(): on its way out, that cancels every task of the event loop.
            tasks = await kopf.spawn_tasks(registry=registry, settings=_settings(), clusterwide=True, standalone=True)
            stop_on_signals(self._stop)  # Kopf has just taken them over.
            self._ended.clear()
            for task in tasks:
                task.add_done_callback(self._end)
            try:
                await self._ended.wait()
                for task in (*tasks, *self._watchers):
                    if task.done() and not task.cancelled():
                        log.warning("Restarting Kopf: its %s ended with %r", task.get_name(), task.exception())
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                self._watchers.clear()

    def _end(self, _: object) -> None:
        self._ended.set()

    async def _oversee(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Give each of Kopf's requests current credentials, and learn from them how its watches are doing."""
        credentials = self._credentials
        if authorization := await credentials.authorization():
            request.headers["Authorization"] = authorization
        request.server_hostname = credentials.server_name
        request._ssl = credentials.tls  # Read-only as a property, but a client certificate can be replaced.
        informer = next(
            (informer for informer in self._informers if request.url.path.endswith(path_of(informer.kind))), None
        )
        if informer and (watcher := asyncio.current_task()) and watcher not in self._watchers:
            self._watchers.add(watcher)
            watcher.add_done_callback(self._end)
        try:
            response = await send(request)
            if response.status == 401:
                await credentials.rejected()
            if response.status in (401, 403, 404) or response.status >= 500:
                # An API server that is starting gives all of these. Kopf retries only if it cannot connect.
                response.close()
                raise aiohttp.ClientConnectionError(f"{response.status} {response.reason}")
        except aiohttp.ClientError as error:
            if informer:
                informer.note(why_no_reply(error))
            raise
        if informer and response.ok:
            informer.note()
            if "watch" not in request.url.query and "continue" not in request.url.query:
                informer.kopf_listed.set()
        return response


def stop_on_signals(stop: asyncio.Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)


class _NoDiffs(kopf.DiffBaseStorage):
    """Kopf copies each event's object for comparisons that only its other handlers need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return cast(kopf.BodyEssence, None)  # Kopf takes that for "nothing to compare".

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        raise NotImplementedError("only handlers that compare versions store one")


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None
    settings.networking.connect_timeout = CONNECT_SECONDS
    settings.networking.request_timeout = 65
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 30
    settings.queueing.exit_timeout = 0.1
    return settings
