"""Serves the page on loopback. It holds no client of the cluster, so it can change nothing there."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from lahar_dashboard.choice import Choice
from lahar_dashboard.state import State

_LOOPBACK = "127.0.0.1"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml", "txt": "text/plain"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@asynccontextmanager
async def serve(state: State, port: int) -> AsyncIterator[str]:
    """Yield the page's address. Port 0 takes a free one."""
    static = {file.name: file for file in (files(__package__) / "static").iterdir()}

    async def send_file(request: web.Request) -> web.Response:
        if not (file := static.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.name.rpartition(".")[2]], charset="utf-8")

    async def send_state(request: web.Request) -> web.Response:
        body = msgspec.json.encode(state.view(msgspec.convert(dict(request.query), Choice)))
        return web.Response(body=body, content_type="application/json")

    app = web.Application(middlewares=[_own_host_only])
    app.on_response_prepare.append(_add_headers)
    app.add_routes([web.get("/state", send_state), web.get("/{name:[^/]*}", send_file)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    with socket.create_server((_LOOPBACK, port)) as listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        finally:
            await runner.cleanup()


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A site that points its own name at loopback could otherwise read the cluster through the user's browser."""
    name, _, port = request.headers.get("Host", "").lower().partition(":")
    # Any port will do, so that the page works through a tunnel.
    if name not in (_LOOPBACK, "localhost") or (port and not port.isdecimal()):
        raise web.HTTPMisdirectedRequest(text=f"This dashboard answers only as {_LOOPBACK} or localhost.")
    return await handler(request)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
