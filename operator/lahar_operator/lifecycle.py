"""The operator's life: it stands by, leads, and hands over."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from prometheus_client import REGISTRY

from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.election import LEADER, Election
from lahar_kube.tasks import race
from lahar_operator.assembly import Settings, assemble


class Operator:
    """Raises UserError for a bad configuration file. Nothing is sent before `start`."""

    def __init__(self, credentials: Credentials, settings: Settings, *, act_as: str = "") -> None:
        self._lease_client = Client(credentials, act_as=act_as)
        namespace, seconds = settings.lease_namespace or credentials.namespace, settings.lease_seconds
        self._election = Election(self._lease_client, namespace, seconds) if seconds else None
        self.fence = self._election.fence if self._election else None
        self._client = Client(credentials, fence=self.fence, act_as=act_as, busy=True)
        self.runtime = assemble(self._client, settings)
        self.leading = False
        self.prepare: Callable[[], Awaitable[None]] | None = None  # Runs once it leads, before anything is listed.
        self._starting, self._stopping = asyncio.Event(), asyncio.Event()
        # It ends after `stop`, or else fails: with UserError if the Lease is lost.
        self.work = asyncio.create_task(self._run(), name="operator")

    def start(self) -> None:
        self._starting.set()

    async def stop(self) -> None:
        self._stopping.set()
        await asyncio.wait([self.work])

    def unready(self) -> list[str]:
        if self._election and (not self.leading or self._election.fence.seconds_left <= 0):
            problem = self._election.problem or ("the Lease was not renewed in time" if self.leading else "")
            return [problem] if problem else []
        return [f"{resource} are not in sync" for resource in self.runtime.out_of_sync()]

    def unhealthy(self) -> list[str]:
        return self.runtime.dead_parts()

    async def _run(self) -> None:
        await race(self._starting.wait(), self._stopping.wait())
        if self._stopping.is_set():
            return
        LEADER.set_function(lambda: self.leading and not (self.fence and self.fence.seconds_left <= 0))
        async with self._lease_client, self._client, AsyncExitStack() as stack:
            for collector in self.runtime.collectors:
                REGISTRY.register(collector)
                stack.callback(REGISTRY.unregister, collector)
            await (self._lead_when_elected(self._election) if self._election else self._lead_alone())

    async def _lead_alone(self) -> None:
        await race(self._lead(), self._stopping.wait())

    async def _lead_when_elected(self, election: Election) -> None:
        """A standby watches nothing. It lists once it leads, and so sees every write of the leader before it."""

        async def hold() -> None:
            await race(election.hold(), self._stopping.wait())
            await election.resign()

        await race(election.win(), self._stopping.wait())
        await (election.resign() if self._stopping.is_set() else race(self._lead(), hold()))

    async def _lead(self) -> None:
        self.leading = True
        if self.prepare:
            await self.prepare()
        await self.runtime.run()
