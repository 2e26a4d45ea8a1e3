"""Keep-alive connections for the many short requests of a busy client.

An aiohttp session does much for each request that these have no use for, and that was half the CPU time of starting
a pod. Here a request is one write to a connection, and httptools parses the reply.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, cast

import httptools
from aiohappyeyeballs import start_connection
from yarl import URL

from lahar_kube.credentials import Credentials
from lahar_kube.fence import Fence

CONNECT_SECONDS = 5
NEXT_ADDRESS_SECONDS = 0.25  # The first address of a name may drop packets, as in a zone that is lost.
REPLY_SECONDS = 65  # The API server gives up on a request after 60.
IDLE_SECONDS = 60  # Load balancers forget an idle connection without a word.

Headers = tuple[tuple[str, str], ...]


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str


class Connections:
    """Each request has a connection to itself, so none waits for another. Every failure is an `OSError`."""

    def __init__(self, credentials: Credentials, headers: Mapping[str, str]) -> None:
        self._credentials = credentials
        self._url = URL(credentials.server)
        self._prefix = self._url.raw_path.rstrip("/")
        self._usual = _lines((("Host", self._url.host_port_subcomponent or ""), *headers.items()))
        self._open: set[_Connection] = set()
        self._idle: dict[_Connection, float] = {}  # Since when. The newest is used, and the server closes spare ones.

    async def request(self, method: str, target: str, headers: Headers, body: bytes, fence: Fence | None) -> Reply:
        """`target` is already quoted."""
        start = f"{method} {self._prefix}{target} HTTP/1.1\r\n"
        message = f"{start}{self._usual}{_lines(headers)}Content-Length: {len(body)}\r\n\r\n".encode() + body
        if connection := self._take_idle():
            try:
                return await self._exchange(connection, message, fence)
            except ConnectionError:
                # The server may have closed it just then. Only a read is certainly safe to repeat.
                if method != "GET":
                    raise
        return await self._exchange(await self._connect(), message, fence)

    def close(self) -> None:
        for connection in self._open.copy():
            connection.abort()

    def _take_idle(self) -> "_Connection | None":
        while self._idle:
            connection, since = self._idle.popitem()
            # The TLS context is another once a client certificate has been renewed.
            if (
                connection.is_open
                and connection.tls is self._credentials.tls
                and time.monotonic() - since < IDLE_SECONDS
            ):
                return connection
            connection.abort()
        return None

    async def _connect(self) -> "_Connection":
        url, tls, is_secure = self._url, self._credentials.tls, self._url.scheme == "https"
        loop = asyncio.get_running_loop()
        assert url.raw_host
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                addresses = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
                _, connection = await loop.create_connection(
                    lambda: _Connection(tls, self._forget),
                    sock=await start_connection(addresses, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS),
                    ssl=tls if is_secure else None,
                    server_hostname=(self._credentials.server_name or url.raw_host) if is_secure else None,
                )
        except OSError as error:
            raise ConnectionError(cannot_connect(url.raw_host, url.port, error)) from error
        self._open.add(connection)
        return connection

    async def _exchange(self, connection: "_Connection", message: bytes, fence: Fence | None) -> Reply:
        timer = asyncio.get_running_loop().call_later(REPLY_SECONDS, connection.fail, TimeoutError())
        try:
            if fence:
                fence.check()  # Again, as a process can be frozen while it waits for a connection.
            reply = await connection.send(message)
        except BaseException:
            connection.abort()  # Its reply may still come, and must not be taken for another's.
            raise
        finally:
            timer.cancel()
        if connection.is_open:
            self._idle[connection] = time.monotonic()
        return reply

    def _forget(self, connection: "_Connection") -> None:
        self._open.discard(connection)
        self._idle.pop(connection, None)


class _Connection(asyncio.Protocol):
    """The parser calls the methods that begin with `on_`."""

    def __init__(self, tls: ssl.SSLContext, on_lost: Callable[["_Connection"], None]) -> None:
        self.tls = tls
        self.is_open = True
        self._lost = on_lost
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Reply] | None = None
        self._has_headers = False
        self._parts: list[bytes] = []
        self._retry_after = ""

    def send(self, message: bytes) -> asyncio.Future[Reply]:
        if not self.is_open:
            raise ConnectionError("the connection was closed")
        self._reply = asyncio.get_running_loop().create_future()
        self._transport.write(message)
        return self._reply

    def abort(self) -> None:
        if self.is_open:
            self.is_open = False
            self._transport.abort()

    def fail(self, error: OSError) -> None:
        reply, self._reply = self._reply, None
        if reply and not reply.done():
            reply.set_exception(error)
        self.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        # A proxy's error page may have no stated length, and end with the connection. Its status is what matters.
        if self._has_headers and self._parser.get_status_code() >= 400:
            self.on_message_complete()
        self.fail(ConnectionError(str(exc or "") or "the connection was closed"))
        self._lost(self)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.fail(ConnectionError(f"its answer is not HTTP: {error}"))

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after":
            self._retry_after = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self._has_headers = True

    def on_body(self, body: bytes) -> None:
        self._parts.append(body)

    def on_message_complete(self) -> None:
        self._has_headers = False
        if (status := self._parser.get_status_code()) < 200:
            return  # The real reply is still to come.
        reply, self._reply = self._reply, None
        if reply and not reply.done():
            reply.set_result(Reply(status, b"".join(self._parts), self._retry_after))
        self._parts, self._retry_after = [], ""
        if not (reply and self._parser.should_keep_alive()):
            self.abort()


@lru_cache(16)  # A client sends the same few again and again.
def _lines(headers: Headers) -> str:
    for name, value in headers:
        if "\r" in value or "\n" in value:
            raise ValueError(f"the header {name} holds a line break")
    return "".join(f"{name}: {value}\r\n" for name, value in headers)


def cannot_connect(host: str, port: int | None, cause: BaseException) -> str:
    if isinstance(cause, ConnectionError) and cause.errno:
        words = os.strerror(cause.errno)
    else:
        words = str(cause) or ("it did not answer in time" if isinstance(cause, TimeoutError) else "")
    return f"cannot connect to {host}:{port}: {words or 'the connection was closed'}"
