"""What a busy client makes of each way in which a server can answer, or fail to."""

import asyncio
import contextlib
import socket
import ssl
from types import SimpleNamespace

import pytest
import uvloop

from lahar_kube import connections
from lahar_kube.client import Client
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_webhooks.certificates import issue_certificate

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
HANG_UP, SILENCE = object(), object()


@contextlib.asynccontextmanager
async def scripted(*answers, prefix="", token="Bearer t", tls=None):
    """Yield a client and what its server has heard. An answer is bytes, HANG_UP, SILENCE, or a list of those."""
    left, heard = list(answers), SimpleNamespace(requests=[], connections=0)

    async def serve(reader, writer):
        heard.connections += 1
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                heard.requests.append(head + await reader.readexactly(int(head.split()[-1])))
                answer = left.pop(0)
                for part in answer if isinstance(answer, list) else [answer]:
                    if part is HANG_UP:
                        return
                    if part is not SILENCE:
                        writer.write(part)
                        await asyncio.sleep(0.001)

    async def authorization():
        return token

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        heard.host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        address = f"{'https' if tls else 'http'}://{heard.host}{prefix}"
        who = SimpleNamespace(server=address, proxy=None, tls=None, server_name=None, authorization=authorization)
        async with Client(who, act_as="ada", busy=True) as client:
            yield client, heard


def outcomes(answers, methods):
    """Return the body or the error of each request, and how many connections they took."""

    async def ask():
        results = []
        async with scripted(*answers) as (client, heard):
            for method in methods:
                try:
                    results.append(await client.request(method, "/"))
                except ApiError as error:
                    results.append(error.status)
        return results, heard.connections

    return uvloop.run(ask())


def test_a_request_as_the_server_gets_it():
    async def ask():
        async with scripted(OK, prefix="/clusters/one") as (client, heard):
            await client.request("POST", "/pods", {"a": "é"}, params={"labelSelector": "a=b c"})
        return heard

    heard = uvloop.run(ask())
    assert heard.requests[0].decode().split("\r\n") == [
        "POST /clusters/one/pods?labelSelector=a%3Db+c HTTP/1.1",
        f"Host: {heard.host}",
        "User-Agent: lahar",
        "Impersonate-User: ada",
        "Content-Type: application/json",
        "Accept: application/json",
        "Authorization: Bearer t",
        "Content-Length: 10",
        "",
        '{"a":"é"}',
    ]


@pytest.mark.parametrize(
    "answer",
    [
        OK,
        [OK[:5], OK[5:25], OK[25:-1], OK[-1:]],
        [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n", b"1\r\nk\r\n0\r\n\r\n"],
        [b"HTTP/1.1 100 Continue\r\n\r\n", OK],
    ],
    ids=["whole", "in pieces", "chunked", "after an interim reply"],
)
def test_one_connection_serves_request_after_request(answer):
    assert outcomes([answer] * 2, ["POST"] * 2) == ([b"ok"] * 2, 1)


@pytest.mark.parametrize(
    "answer", [HANG_UP, [OK[:-1], HANG_UP], b"SSH-2.0\r\n", SILENCE], ids=["closed", "cut off", "not HTTP", "silent"]
)
def test_less_than_a_whole_reply_is_no_reply_and_ends_the_connection(answer, monkeypatch):
    async def ask():
        async with scripted(answer, OK) as (client, heard):
            with monkeypatch.context() as patch:
                patch.setattr(connections, "REPLY_SECONDS", 0.05 if answer is SILENCE else 60)
                with pytest.raises(ApiError) as raised:
                    await client.request("POST", "/")
            return raised.value.status, await client.request("POST", "/"), heard.connections

    assert uvloop.run(ask()) == (NO_REPLY, b"ok", 2)


def test_a_refusal_that_ends_with_the_connection_keeps_its_status():
    assert outcomes([[b"HTTP/1.0 503 Service Unavailable\r\n\r\nno backend", HANG_UP]], ["POST"]) == ([503], 1)


def test_an_address_that_does_not_answer_is_passed_over():
    async def ask():
        # With a full backlog, the kernel drops further attempts to connect.
        with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf, socket.create_connection(deaf.getsockname()):
            async with scripted(OK) as (client, _):
                loop = asyncio.get_running_loop()
                resolve = loop.getaddrinfo

                async def with_deaf_first(*name, **options):
                    return [*await resolve(*deaf.getsockname(), **options), *await resolve(*name, **options)]

                loop.getaddrinfo = with_deaf_first
                return await client.request("POST", "/")

    assert asyncio.run(ask()) == b"ok"


def test_a_connection_that_the_server_means_to_close_is_not_used_again():
    last = OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\n")
    assert outcomes([last, OK], ["POST"] * 2) == ([b"ok"] * 2, 2)


@pytest.mark.parametrize(("method", "second"), [("GET", b"ok"), ("POST", NO_REPLY), ("DELETE", NO_REPLY)])
def test_only_a_read_is_repeated_if_a_kept_connection_turns_out_closed(method, second):
    assert outcomes([OK, HANG_UP, OK], [method] * 2)[0] == [b"ok", second]


def test_a_connection_that_has_been_idle_for_long_is_replaced(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0)
    assert outcomes([OK] * 2, ["POST"] * 2) == ([b"ok"] * 2, 2)


def test_the_reply_to_a_cancelled_request_goes_to_no_other():
    async def ask():
        async with scripted([b""] * 20 + [OK.replace(b"ok", b"no")], OK) as (client, heard):
            first = asyncio.create_task(client.request("POST", "/"))
            while not heard.requests:  # noqa: ASYNC110
                await asyncio.sleep(0)
            first.cancel()
            await asyncio.wait([first])
            return await client.request("POST", "/")

    assert uvloop.run(ask()) == b"ok"


def test_retry_after_belongs_to_its_own_reply():
    busy = b"HTTP/1.1 429 Too Many Requests\r\n%bContent-Length: 4\r\n\r\nwait"

    async def ask():
        async with scripted(busy % b"retry-after: 3\r\n", busy % b"") as (client, _):
            for expected in (3, 0):
                with pytest.raises(ApiError, match="wait") as raised:
                    await client.request("POST", "/")
                assert (raised.value.status, raised.value.retry_after) == (429, expected)

    uvloop.run(ask())


def test_a_line_break_cannot_add_a_header():
    async def ask():
        async with scripted(OK, token="Bearer t\r\nImpersonate-Group: system:masters") as (client, heard):
            with pytest.raises(ValueError, match="Authorization holds a line break"):
                await client.request("GET", "/")
        return heard.requests

    assert uvloop.run(ask()) == []


def test_a_renewed_certificate_gets_new_connections_which_check_the_servers_name():
    certificate, serving = issue_certificate(["kubernetes"]), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.load_into(serving)

    def trusting():
        return ssl.create_default_context(cadata=certificate.authority.decode())

    async def ask():
        async with scripted(OK, OK, tls=serving) as (client, heard):
            client.credentials.tls, client.credentials.server_name = trusting(), "kubernetes"
            await client.request("GET", "/")
            client.credentials.tls = trusting()
            await client.request("GET", "/")
            assert heard.connections == 2
            client.credentials.tls, client.credentials.server_name = trusting(), None
            with pytest.raises(ApiError, match="IP address mismatch"):
                await client.request("GET", "/")

    uvloop.run(ask())
