"""The HTTP session that Kopf is given, through which Lahar learns what Kopf does not tell its handlers.

Kopf reports neither that a list is complete, nor the objects that were deleted while its watch had expired, nor an
outage. So each page of its lists goes into the store on its way to Kopf, and the last one shows what is gone.
Kopf also asks only once which kinds exist, so that answer is held back until it names all of Lahar's.
"""

import asyncio
import itertools
from collections.abc import Iterable
from typing import Any

import aiohttp
import kopf
import msgspec

from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object
from lahar_kube.client import Client, decode_page, path_of, why_no_reply
from lahar_kube.informer import BaseInformer
from lahar_kube.sessions import open_session
from lahar_operator.kopf_settings import RETRY_SECONDS

DISCOVERY_SECONDS = 0.1
QUIET_TRIES = 5  # A new CRD takes a moment to show, which is worth no warning.


class KopfSession:
    def __init__(self, client: Client) -> None:
        self.informers: dict[Kind[Object], BaseInformer] = {}  # Of the kinds that Kopf watches.
        self.may_open = asyncio.Event()
        self._client = client
        self._session: aiohttp.ClientSession | None = None
        self._tasks: set[asyncio.Task[Any]] = set()  # Those of Kopf's that have sent a request.

    async def open(self) -> kopf.AiohttpSession:
        await self.may_open.wait()
        if self._session:  # The last one ended in an error, which may well repeat.
            await asyncio.sleep(RETRY_SECONDS)
        credentials = self._client.credentials

        class Request(aiohttp.ClientRequest):
            """A client certificate can be replaced while the session lives."""

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                kwargs.update(ssl=credentials.tls, server_hostname=credentials.server_name)
                super().__init__(*args, **kwargs)

        self._session = open_session(credentials, self._client.headers, self._send, request_class=Request)
        return kopf.AiohttpSession(server=credentials.server, aiohttp_session=self._session)

    async def close(self) -> None:
        """When one of Kopf's watchers fails, Kopf stops and leaves the others running."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._tasks.clear()
        if self._session:
            await self._session.close()

    async def _send(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        url = request.url
        informer = next((each for kind, each in self.informers.items() if url.path.endswith(path_of(kind))), None)
        if task := asyncio.current_task():
            self._tasks.add(task)
        try:
            if informer is None:
                return await self._discover(request, send)
            response = await self._send_authorized(request, send)
            if response.ok and "watch" in url.query:
                informer.note()
            elif response.ok:
                page = decode_page(informer.kind, await response.read())
                informer.take_page(page, is_first="continue" not in url.query)
        except aiohttp.ClientError as error:
            for each in [informer] if informer else self.informers.values():
                each.note(why_no_reply(error))
            raise
        return response

    async def _discover(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """An API server that is starting leaves kinds out, just as one does that lacks their CRDs."""
        tries = itertools.count(1)
        while (response := await self._send_authorized(request, send)).ok:
            missing = kinds_missing(self.informers, request.url.path, msgspec.json.decode(await response.read()))
            if not missing:
                break
            if next(tries) > QUIET_TRIES:
                for kind in missing:
                    self.informers[kind].note("its CRD is not installed")
            await asyncio.sleep(DISCOVERY_SECONDS)
        return response

    async def _send_authorized(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        credentials = self._client.credentials
        if authorization := await credentials.authorization():
            request.headers["Authorization"] = authorization
        response = await send(request)
        if response.status == 401:
            await credentials.rejected()
        if response.status in (401, 403, 404) or response.status >= 500:
            # An API server that is starting gives all of these. Kopf would give up on some, but not on a connection.
            response.close()
            raise aiohttp.ClientConnectionError(f"{response.status} {response.reason}")
        return response


def kinds_missing(kinds: Iterable[Kind[Object]], path: str, reply: Json) -> list[Kind[Object]]:
    """Return the kinds that this reply of discovery should name, and does not."""
    if path.endswith("/apis"):
        served = {version["groupVersion"] for group in reply["groups"] for version in group["versions"]}
        return [kind for kind in kinds if kind.api_version not in served]
    plurals = {resource["name"] for resource in reply.get("resources") or ()}
    return [kind for kind in kinds if path.endswith(f"/apis/{kind.api_version}") and kind.plural not in plurals]
