"""What a user is told when the API server gives no reply."""

import asyncio
import json
import socket
import ssl

import pytest

from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.errors import ApiError
from lahar_webhooks.certificates import issue_certificate

pytestmark = pytest.mark.parametrize("busy", [False, True])


async def failure_at(port, folder, busy, scheme="https"):
    kubeconfig = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": f"{scheme}://127.0.0.1:{port}"}}],
        "users": [{"name": "c", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    async with Client(Credentials(str(folder / "kubeconfig")), busy=busy) as client:
        with pytest.raises(ApiError) as raised:
            await client.request("GET", "/version")
    return raised.value.message


def test_a_closed_port_is_named_in_plain_words(tmp_path, busy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        message = asyncio.run(failure_at(port, tmp_path, busy))
    assert message == f"no reply from https://127.0.0.1:{port}: cannot connect to 127.0.0.1:{port}: Connection refused"


def test_a_certificate_that_is_not_trusted_is_named(tmp_path, busy):
    async def against_a_stranger():
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        issue_certificate(["127.0.0.1"]).load_into(context)
        async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=context) as server:
            return await failure_at(server.sockets[0].getsockname()[1], tmp_path, busy)

    message = asyncio.run(against_a_stranger())
    assert "certificate verify failed" in message
    assert "SSLContext" not in message


def test_a_reply_that_breaks_off_is_named_in_plain_words(tmp_path, busy):
    async def break_off(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n")
        writer.close()

    async def ask():
        async with await asyncio.start_server(break_off, "127.0.0.1", 0) as server:
            return await failure_at(server.sockets[0].getsockname()[1], tmp_path, busy, "http")

    assert asyncio.run(ask()).endswith(": the connection was closed")
