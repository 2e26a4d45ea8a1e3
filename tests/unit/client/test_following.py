"""A command that follows the cluster must not wait for ever on an informer that has ended."""

import asyncio

import pytest

from lahar_api.errors import UserError
from lahar_api.kinds import JOB
from lahar_client.connection import Connection
from lahar_client.following import follow
from lahar_kube.client import Page


class LosesItsKubeconfig:
    """After a 401, the client reads the kubeconfig again."""

    def __init__(self, during):
        self.during = during

    async def request(self, *_, **__):
        return b"{}"

    async def pages(self, *_, **__):
        if self.during == "list":
            raise UserError("cannot use the kubeconfig")
        yield Page((), "1", "")

    async def watch(self, *_, **__):
        yield ()
        raise UserError("cannot use the kubeconfig")


@pytest.mark.parametrize("during", ["list", "watch"])
def test_an_informers_error_ends_the_command(during):
    async def command():
        async with asyncio.timeout(3):
            async for _ in follow(Connection(LosesItsKubeconfig(during), "ns", print), {JOB: ""}):
                pass

    with pytest.raises(UserError, match="cannot use the kubeconfig"):
        asyncio.run(command())
