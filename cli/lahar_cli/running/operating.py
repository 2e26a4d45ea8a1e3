"""The operator as part of a process: it stands by, leads, and hands over."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager

from prometheus_client import REGISTRY

from lahar_cli.running.process import Launch, race
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.election import LEADER, Election
from lahar_operator.assembly import assemble
from lahar_operator.runtime import Runtime


class Operator:
    def __init__(self, runtime: Runtime, election: Election | None) -> None:
        self.runtime = runtime
        self.fence = election.fence if election else None
        self.leading = False
        self._election = election
        LEADER.set_function(lambda: self.leading and not (self.fence and self.fence.seconds_left <= 0))
        for collector in runtime.collectors:
            REGISTRY.register(collector)

    async def lead(self, work: Callable[[], Coroutine[None, None, None]], stop: asyncio.Event) -> None:
        """Do the work, from when the Lease is won until `stop`.

        A standby watches nothing. It lists once it leads, and so sees every write of the leader before it.
        """
        election = self._election
        if not election:
            self.leading = True
            await race(work(), stop.wait())
            return

        async def hold() -> None:
            await race(election.hold(), stop.wait())
            await election.resign()

        await race(election.win(), stop.wait())
        if stop.is_set():
            await election.resign()
        else:
            self.leading = True
            await race(work(), hold())

    def unready(self) -> list[str]:
        if self._election and (not self.leading or self._election.fence.seconds_left <= 0):
            problem = self._election.problem or ("the Lease was not renewed in time" if self.leading else "")
            return [problem] if problem else []
        return [f"{resource} are not in sync" for resource in self.runtime.out_of_sync()]


@asynccontextmanager
async def open_operator(credentials: Credentials, launch: Launch) -> AsyncIterator[Operator]:
    user = launch.user("operator")
    async with Client(credentials, act_as=user) as unfenced:
        namespace = launch.service_accounts or credentials.namespace
        election = Election(unfenced, namespace, launch.lease_seconds) if launch.lease_seconds else None
        async with Client(credentials, fence=election.fence if election else None, act_as=user) as client:
            yield Operator(assemble(client, launch.settings), election)
