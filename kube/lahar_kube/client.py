"""Requests to the API server. Nothing here retries; every failure is an `ApiError`."""

import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar, cast
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object
from lahar_kube.connections import CONNECT_SECONDS, REPLY_SECONDS, Connections, Headers, cannot_connect
from lahar_kube.credentials import Credentials
from lahar_kube.decoding import Malformed, decode
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_kube.fence import Fence, FencedBody
from lahar_kube.sessions import open_session

T = TypeVar("T", bound=Object)

USER_AGENT = "lahar"
JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

PAGE_SIZE = 1000
WATCH_SECONDS = 240
REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=REPLY_SECONDS, sock_connect=CONNECT_SECONDS)
# The API server sends a bookmark about once a minute, so a longer silence means a dead connection.
WATCH_TIMEOUT = aiohttp.ClientTimeout(total=2 * WATCH_SECONDS + 30, sock_connect=CONNECT_SECONDS, sock_read=90)
STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
_UNFENCED = nullcontext()


class _ListMeta(msgspec.Struct):
    version: str = msgspec.field(default="", name="resourceVersion")
    next_page: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class Page(NamedTuple):
    """A part of one consistent list."""

    objects: tuple[Object, ...]
    version: str
    next_page: str  # Empty on the last.


def decode_page(kind: Kind[Object], text: bytes) -> Page:
    page = msgspec.json.decode(text, type=_Page)
    return Page(tuple(decode(kind, item) for item in page.items or ()), page.metadata.version, page.metadata.next_page)


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: Json | None = None


_watch_events = msgspec.json.Decoder(WatchEvent)


def path_of(kind: Kind[Object], key: str = "", *, namespace: str = "") -> str:
    """Return the path of one object or, with no key, of the collection."""
    path = f"/apis/{kind.api_version}" if kind.group else f"/api/{kind.api_version}"
    name = key
    if key and kind.namespaced:
        namespace, _, name = key.partition("/")
    if namespace and kind.namespaced:
        path += f"/namespaces/{_segment(namespace)}"
    return f"{path}/{kind.plural}/{_segment(name)}" if key else f"{path}/{kind.plural}"


def _target(path: str, params: Mapping[str, str] | None) -> str:
    return path + _query(*params.items()) if params else path


@lru_cache(16)  # Every write has the same.
def _query(*params: tuple[str, str]) -> str:
    return "?" + urlencode([(name, value) for name, value in params if value])


@lru_cache(1024)  # A namespace comes again and again, and so does an object while it is written to.
def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise ApiError(404, "NotFound", f"no object can be named {name!r}", details={"name": name})
    return quote(name, safe="")


class Client:
    """Use it as `async with Client(Credentials()) as client`. Keys are `namespace/name`, or `name`."""

    def __init__(
        self, credentials: Credentials, *, fence: Fence | None = None, act_as: str = "", busy: bool = False
    ) -> None:
        """The requests of a `busy` client cost much less, unless they need a proxy. It gets no warnings."""
        self.credentials = credentials
        self.on_warning: Callable[[str], None] | None = None  # Gets each Warning header.
        self.headers = {"User-Agent": USER_AGENT} | ({"Impersonate-User": act_as} if act_as else {})
        self._fence = fence or Fence()
        self._connections = Connections(credentials, self.headers) if busy and not credentials.proxy else None
        self._served: dict[Kind[Object], Kind[Object]] = {}  # In the version in which it was last listed.

    async def __aenter__(self) -> Self:
        # Compressing costs both ends more than it saves inside a cluster.
        self._session = open_session(self.credentials, {**self.headers, "Accept-Encoding": "identity"})
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._connections:
            self._connections.close()
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> bytes:
        fence = None if method == "GET" else self._fence
        with fence or _UNFENCED:
            if not self._connections:
                async with self._open(method, path, body, params, content_type, REQUEST_TIMEOUT, accept) as response:
                    return await response.read()
            headers = await self._headers(content_type, accept)
            text = b"" if body is None else msgspec.json.encode(body)
            try:
                reply = await self._connections.request(method, _target(path, params), headers, text, fence)
            except OSError as error:
                raise self._no_reply(error) from error
            if reply.status >= 300:
                raise await self._refused(*reply)
            return reply.body

    async def get(self, kind: Kind[T], key: str) -> T | None:
        return None if (found := await self.read(kind, key)) is None else _well_formed(kind, found)

    async def read(self, kind: Kind[Object], key: str) -> Object | None:
        """Like `get`, but an object that does not fit its model comes as `Malformed` rather than as an error."""
        try:
            return decode(kind, await self.request("GET", path_of(kind, key)))
        except ApiError as error:
            if error.absent:
                return None
            raise

    async def list(self, kind: Kind[T], *, namespace: str = "", labels: str = "", fields: str = "") -> list[T]:
        """Return the well-formed objects, as they are now."""
        pages = self.pages(kind, namespace=namespace, labels=labels, fields=fields)
        return [cast(T, obj) async for page in pages for obj in page.objects if not isinstance(obj, Malformed)]

    async def pages(
        self, kind: Kind[Object], *, namespace: str = "", labels: str = "", fields: str = "", size: int = 0
    ) -> AsyncGenerator[Page, None]:
        params = {"limit": str(size or PAGE_SIZE), "labelSelector": labels, "fieldSelector": fields}
        untried, served = list(kind.later_versions), kind
        while True:
            try:
                text = await self.request("GET", path_of(served, namespace=namespace), params=params)
            except ApiError as error:
                if error.status != 404 or not untried:
                    raise
                served = replace(kind, api_version=untried.pop(0))
                continue
            if kind.later_versions:
                self._served[kind] = served
            yield (page := decode_page(kind, text))
            if not page.next_page:
                return
            params["continue"] = page.next_page

    async def create(self, kind: Kind[T], body: Json, *, params: Mapping[str, str] | None = None) -> T:
        path = path_of(kind, namespace=body["metadata"].get("namespace", ""))
        text = await self.request("POST", path, typed(kind, body), params=params)
        return _well_formed(kind, decode(kind, text))

    async def patch(self, kind: Kind[T], key: str, body: Json, *, status: bool = False) -> T:
        text = await self.request("PATCH", path_of(kind, key) + "/status" * status, body, content_type=MERGE_PATCH)
        return _well_formed(kind, decode(kind, text))

    async def apply(self, kind: Kind[Object], key: str, body: Json) -> None:
        """Create or update by server-side apply, taking over the fields that `body` sets."""
        params = {"fieldManager": USER_AGENT, "force": "true"}
        await self.request("PATCH", path_of(kind, key), typed(kind, body), params=params, content_type=APPLY_PATCH)

    async def delete(
        self,
        kind: Kind[Object],
        key: str,
        *,
        uid: str = "",
        version: str = "",
        foreground: bool = False,
        force: bool = False,
    ) -> bytes:
        preconditions = {name: value for name, value in (("uid", uid), ("resourceVersion", version)) if value}
        options = {"propagationPolicy": "Foreground" if foreground else "Background", "preconditions": preconditions}
        return await self.request(
            "DELETE", path_of(kind, key), {**options, "gracePeriodSeconds": 0} if force else options
        )

    async def watch(
        self, kind: Kind[Object], version: str, *, namespace: str = "", labels: str = "", seconds: int = 0
    ) -> AsyncGenerator[tuple[WatchEvent, ...], None]:
        """Yield the events after `version` as they arrive, until the server ends the watch. 410 means: list again.

        It lasts some minutes, or so many `seconds`. Then a connection that stays silent much longer counts as dead.
        """
        patience = seconds + min(seconds, CONNECT_SECONDS)
        limits = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=patience) if seconds else WATCH_TIMEOUT
        params = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "labelSelector": labels,
            "timeoutSeconds": str(seconds or random.randint(WATCH_SECONDS, 2 * WATCH_SECONDS)),
        }
        path = path_of(self._served.get(kind, kind), namespace=namespace)
        async with self._open("GET", path, None, params, JSON, limits) as response:
            yield ()  # The watch is open.
            rest = b""
            # Split by hand: a line can be longer than aiohttp's reader allows.
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                events = tuple(_watch_events.decode(line) for line in lines if line)
                yield tuple(event for event in events if event.type != "ERROR")
                if events and events[-1].type == "ERROR":
                    raise _refusal(500, bytes(events[-1].object))

    async def stream(self, path: str, params: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        """Yield a body, such as a log, as it arrives and for as long as it takes."""
        async with self._open("GET", path, None, params, JSON, STREAM_TIMEOUT) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Json | None,
        params: Mapping[str, str] | None,
        content_type: str,
        limits: aiohttp.ClientTimeout,
        accept: str = JSON,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        credentials = self.credentials
        headers = await self._headers(content_type, accept)
        try:
            async with self._session.request(
                method,
                URL(credentials.server + _target(path, params), encoded=True),
                data=None if body is None else FencedBody(msgspec.json.encode(body), self._fence),
                headers=headers,
                ssl=credentials.tls,
                server_hostname=credentials.server_name,
                timeout=limits,
            ) as response:
                if self.on_warning:
                    for warning in response.headers.getall("Warning", ()):
                        self.on_warning(warning)
                if response.status >= 300:
                    retry_after = response.headers.get("Retry-After", "")
                    raise await self._refused(response.status, await response.read(), retry_after)
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_reply(error) from error

    async def _headers(self, content_type: str, accept: str) -> Headers:
        headers = ("Content-Type", content_type), ("Accept", accept)
        authorization = await self.credentials.authorization()
        return (*headers, ("Authorization", authorization)) if authorization else headers

    async def _refused(self, code: int, text: bytes, retry_after: str) -> ApiError:
        if code == 401:
            await self.credentials.rejected()
        return _refusal(code, text, retry_after)

    def _no_reply(self, error: Exception) -> ApiError:
        return ApiError(NO_REPLY, "NoReply", f"no reply from {self.credentials.server}: {why_no_reply(error)}")


def why_no_reply(error: Exception) -> str:
    """aiohttp's own words name its classes, and the address of an SSLContext in memory."""
    if isinstance(error, aiohttp.ClientPayloadError):
        return "the connection was closed"
    if not isinstance(error, aiohttp.ClientConnectorError):
        return str(error) or "it did not answer in time"
    cause = error.certificate_error if isinstance(error, aiohttp.ClientConnectorCertificateError) else error.os_error
    return cannot_connect(error.host, error.port, cause)


def typed(kind: Kind[Object], body: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, **body}


def _well_formed(kind: Kind[T], obj: Object) -> T:
    if isinstance(obj, Malformed):
        raise ApiError(422, "Malformed", f"{kind.name} {obj.key} is malformed: {obj.error}")
    return cast(T, obj)


def _refusal(code: int, text: bytes, retry_after: str = "") -> ApiError:
    try:
        status = msgspec.json.decode(text, type=_Status)
    except msgspec.DecodeError:  # Proxies, and the API server's own front door, answer in plain text.
        status = _Status(message=text[:500].decode(errors="replace").strip())
    seconds = float(retry_after) if retry_after.isdecimal() else 0.0
    return ApiError(status.code or code, status.reason, status.message or f"status {code}", seconds, status.details)
