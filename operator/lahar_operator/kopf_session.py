"""The HTTP session that Kopf is given, through which Lahar learns what Kopf does not tell its handlers.

Kopf reports neither that a list is complete, nor the objects that were deleted while its watch had expired, nor an
outage. So each page of its lists goes into the store on its way to Kopf, and the last one shows what is gone.
"""

import asyncio
from typing import Any

import aiohttp
import kopf
import msgspec

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.client import Client, decode_page, path_of, why_no_reply
from lahar_kube.errors import ApiError
from lahar_kube.informer import BaseInformer
from lahar_kube.sessions import open_session
from lahar_operator.kopf_settings import RETRY_SECONDS

DISCOVERY_SECONDS = 0.1


class KopfSession:
    def __init__(self, client: Client) -> None:
        self.informers: dict[Kind[Object], BaseInformer] = {}  # Of the kinds that Kopf watches.
        self.may_open = asyncio.Event()
        self._client = client
        self._session: aiohttp.ClientSession | None = None
        self._watchers: set[asyncio.Task[Any]] = set()

    async def open(self) -> kopf.AiohttpSession:
        await self.may_open.wait()
        if self._session:  # The last one ended in an error, which may well repeat.
            await asyncio.sleep(RETRY_SECONDS)
        for informer in self.informers.values():
            await self._until_served(informer)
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
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)
        self._watchers.clear()
        if self._session:
            await self._session.close()

    async def _until_served(self, informer: BaseInformer) -> None:
        """Wait until discovery shows the kind. Kopf looks only once."""
        kind = informer.kind
        while True:
            try:
                groups = await self._client.request("GET", "/apis")
                reply = msgspec.json.decode(await self._client.request("GET", f"/apis/{kind.api_version}"))
                if kind.api_version.encode() in groups and kind.plural in (each["name"] for each in reply["resources"]):
                    return
                informer.note("its CRD is not installed")
            except ApiError as error:
                informer.note("its CRD is not installed" if error.status == 404 else error.message)
            await asyncio.sleep(DISCOVERY_SECONDS)

    async def _send(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        url = request.url
        informer = next((each for kind, each in self.informers.items() if url.path.endswith(path_of(kind))), None)
        if informer is None:
            return await self._send_authorized(request, send)
        if watcher := asyncio.current_task():
            self._watchers.add(watcher)
        try:
            response = await self._send_authorized(request, send)
            if response.ok and "watch" in url.query:
                informer.note()
            elif response.ok:
                page = decode_page(informer.kind, await response.read())
                informer.take_page(page, is_first="continue" not in url.query)
        except aiohttp.ClientError as error:
            informer.note(why_no_reply(error))
            raise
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
