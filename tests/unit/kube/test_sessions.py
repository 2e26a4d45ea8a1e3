"""A kubeconfig whose proxy-url is socks5://. The proxy and the server are on loopback."""

import asyncio
import base64
import json
import socket
import ssl

import pytest
from aiohttp import web

from lahar_api.errors import UserError
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_webhooks.certificates import issue_certificate

HOST = "api.inside.invalid"  # Only the proxy knows it.


async def version_through(proxy, folder, **cluster):
    kubeconfig = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": f"https://{HOST}:6443", "proxy-url": proxy, **cluster}}],
        "users": [{"name": "c", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    async with Client(Credentials(str(folder / "kubeconfig"))) as client:
        return await client.request("GET", "/version")


async def copy(reader, writer):
    while chunk := await reader.read(65536):
        writer.write(chunk)
    writer.close()


def test_requests_go_through_the_proxy_which_resolves_the_name(tmp_path):
    certificate, asked_for = issue_certificate([HOST]), []
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.load_into(context)

    async def answer(request):
        return web.Response(text=request.headers["Authorization"])

    async def main():
        server = await asyncio.get_running_loop().create_server(web.Server(answer), "127.0.0.1", 0, ssl=context)

        async def socks(reader, writer):
            _, methods = await reader.readexactly(2)
            await reader.readexactly(methods)
            writer.write(b"\x05\x00")
            *_, length = await reader.readexactly(5)
            asked_for.append(((await reader.readexactly(length)).decode(), int.from_bytes(await reader.readexactly(2))))
            far_reader, far_writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

        async with server, await asyncio.start_server(socks, "127.0.0.1", 0) as proxy:
            trust = {"certificate-authority-data": base64.b64encode(certificate.authority).decode()}
            return await version_through(f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", tmp_path, **trust)

    assert asyncio.run(main()) == b"Bearer t"
    assert asked_for == [(HOST, 6443)]


@pytest.mark.parametrize("listens", [False, True], ids=["it is down", "it hangs up"])
def test_a_proxy_that_fails_is_no_reply(tmp_path, listens):
    async def main():
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            proxy = f"socks5://127.0.0.1:{port.getsockname()[1]}"
            if not listens:
                return await version_through(proxy, tmp_path)
            async with await asyncio.start_server(lambda _, writer: writer.write_eof(), sock=port.dup()):
                return await version_through(proxy, tmp_path)

    with pytest.raises(ApiError, match="through the SOCKS proxy") as raised:
        asyncio.run(main())
    assert raised.value.status == NO_REPLY


@pytest.mark.parametrize(
    ("proxy", "cluster", "message"),
    [
        ("socks5://127.0.0.1:x", {}, "URL of the SOCKS"),
        ("socks5://127.0.0.1:1", {"tls-server-name": "k"}, "tls-server"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(tmp_path, proxy, cluster, message):
    with pytest.raises(UserError, match=message):
        asyncio.run(version_through(proxy, tmp_path, **cluster))
