"""A write passes only while the fence is open, however late it closes."""

import asyncio
import math
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.fence import Fence


@pytest.mark.parametrize(("closes", "arrived"), [("never", [b'{"a":1}']), ("before", []), ("on the way", [])])
@pytest.mark.parametrize("busy", [False, True])
def test_what_reaches_the_server(closes, arrived, busy):
    bodies, fence = [], Fence(-math.inf if closes == "before" else math.inf)

    async def take(request):
        bodies.append(await request.read())
        return web.Response()

    async def authorization():
        if closes == "on the way":
            fence.open_until = -math.inf

    async def write():
        application = web.Application()
        application.router.add_post("/", take)
        async with TestServer(application) as server:
            address = f"http://127.0.0.1:{server.port}"
            who = SimpleNamespace(server=address, proxy=None, tls=True, server_name=None, authorization=authorization)
            async with Client(who, fence=fence, busy=busy) as client:
                try:
                    await client.request("POST", "/", {"a": 1})
                except ApiError:
                    return False
                return True

    assert asyncio.run(write()) == bool(arrived)
    assert bodies == arrived


def test_closing_tells_whether_a_write_is_still_under_way():
    async def close():
        fence = Fence()
        with fence:
            assert not await fence.close(patience=0.01)
        assert await fence.close(patience=0.01)

    asyncio.run(close())
