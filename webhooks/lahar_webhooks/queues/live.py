"""The queues as they are now. A cache would miss those that the same file created a moment ago."""

import asyncio

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, QUEUE
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_kube.client import Client
from lahar_webhooks.fresh_reads import FreshReads


class LiveQueues:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queues = FreshReads(lambda name: client.get(QUEUE, name))
        self._lists = FreshReads(lambda fields: client.list(QUEUE, fields=fields))

    async def all(self) -> list[Queue]:
        return await self._lists.read("")

    async def children(self, name: str) -> list[Queue]:
        return await self._lists.read(f"spec.parent={name}")

    async def lineage(self, name: str) -> list[Queue]:
        """Return the queue and its ancestors, up to the first that has a state."""
        found: dict[str, Queue] = {}
        wanted: str | None = name
        while wanted and wanted not in found and (queue := await self._queues.read(wanted)):
            found[wanted] = queue
            wanted = None if queue.status.state else queue.parent
        return list(found.values())

    async def work_in(self, name: str) -> tuple[list[Job], list[PodGroup]]:
        fields = f"spec.queue={name}"
        return await asyncio.gather(self._client.list(JOB, fields=fields), self._client.list(POD_GROUP, fields=fields))
