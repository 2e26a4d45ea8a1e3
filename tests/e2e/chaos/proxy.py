"""A proxy on loopback between Lahar and the sandbox's API server, which spoils some requests."""

import asyncio
import contextlib
import json
import random
import ssl
import threading
from collections import Counter

import aiohttp
import yaml
from aiohttp import web

from lahar_sandbox.cluster import free_ports
from tests.e2e.support.installation import NAMESPACE

# Each fault's share of the requests.
SHARES = {"429": 0.01, "500": 0.02, "lost reply": 0.01, "500 after the write": 0.01}
_PASSED_HEADERS = ("Authorization", "Accept", "Content-Type", "User-Agent")


def _status(code, reason):
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": reason,
    }


class Proxy:
    """It has the API server's own certificate and no credentials: a caller needs the sandbox's token as ever."""

    def __init__(self, sandbox, seed):
        self.injected = Counter()
        self.hidden_group = None  # Left out of discovery, as by an API server that is starting.
        self.kubeconfig = sandbox.folder / "proxy.kubeconfig"
        self._sandbox, self._dice, self._watches = sandbox, random.Random(seed), {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        [port] = free_ports(1)
        config = yaml.safe_load(self._sandbox.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        config["contexts"][0]["context"]["namespace"] = NAMESPACE
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self._thread.start()
        self._do(self._open(port))
        return self

    def __exit__(self, *_):
        self._do(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def expire_watches(self, code=410):
        """End each open watch as the API server does when its version is too old, or with another error."""
        self._do(self._expire(code))

    def _do(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self, port):
        tls, certificate = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), self._sandbox.certificate
        tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        connector = aiohttp.TCPConnector(limit=0, ssl=self._sandbox.api.tls)
        self._upstream = aiohttp.ClientSession(
            self._sandbox.server, connector=connector, timeout=aiohttp.ClientTimeout(), read_bufsize=2**20
        )
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=tls).start()

    async def _close(self):
        await self._runner.cleanup()
        await self._upstream.close()
        handlers = asyncio.all_tasks() - {asyncio.current_task()}
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)

    async def _expire(self, code):
        expiring, self._watches = self._watches, {}
        for reply, response in expiring.items():
            with contextlib.suppress(ConnectionError):
                await response.write(json.dumps({"type": "ERROR", "object": _status(code, "Expired")}).encode() + b"\n")
                await response.write_eof()
                self.injected["expired watch"] += 1
            reply.close()

    async def _handle(self, request):
        [fault] = self._dice.choices([*SHARES, None], [*SHARES.values(), 1 - sum(SHARES.values())])
        if fault:
            self.injected[fault] += 1
        if fault in ("429", "500"):
            return web.json_response(_status(int(fault), "Injected"), status=int(fault))
        headers = {name: request.headers[name] for name in _PASSED_HEADERS if name in request.headers}
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            body = await request.read() or None
            async with self._upstream.request(request.method, request.rel_url, headers=headers, data=body) as reply:
                if fault == "500 after the write":
                    return web.json_response(_status(500, "Injected"), status=500)
                if not fault:
                    return await self._pass_on(request, reply)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _pass_on(self, request, reply):
        if request.path == "/apis" and reply.ok and self.hidden_group:
            found = await reply.json()
            return web.json_response(found | {"groups": [g for g in found["groups"] if g["name"] != self.hidden_group]})
        if "watch" not in request.query or not reply.ok:
            return web.Response(body=await reply.read(), status=reply.status, content_type=reply.content_type)
        response = web.StreamResponse(headers={"Content-Type": reply.content_type})
        await response.prepare(request)
        self._watches[reply] = response
        try:
            async for line in reply.content:
                if reply in self._watches:  # Or else it has expired, with lines still on their way.
                    await response.write(line)
        finally:
            self._watches.pop(reply, None)
        return response
