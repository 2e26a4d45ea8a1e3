"""The queues as they are now. A cache would miss those that the same file created a moment ago."""

import asyncio
import re
import time

import msgspec

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, QUEUE
from lahar_api.meta import Model, Object
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_kube.client import Client, path_of
from lahar_webhooks.fresh_reads import FreshReads

_SETTLING_SECONDS = 5
_LEAF_SECONDS = 1


class _Listed(Model, frozen=True):
    items: tuple[Object, ...] = ()


class LiveQueues:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queues = FreshReads(lambda name: client.get(QUEUE, name))
        self._lineages = FreshReads(self._read_lineage)  # It takes several reads, so more jobs of a burst share it.
        self._all = FreshReads(lambda _: client.list(QUEUE))
        self._children = FreshReads(self._list_children)
        self.expect_change()

    def expect_change(self) -> None:
        """A queue is about to be stored or deleted."""
        self._settled_at = time.monotonic() + _SETTLING_SECONDS
        self._leaf = "", 0.0

    async def all(self) -> list[Queue]:
        return await self._all.read("")

    async def children(self, name: str) -> list[str]:
        return await self._children.read(name)

    async def children_lately(self, name: str) -> list[str]:
        """Spare a burst of jobs a list each. One that misses a child by a moment is like one that came before it."""
        asked = time.monotonic()
        if self._leaf[0] == name and asked < self._leaf[1]:
            return []
        if not (children := await self.children(name)) and asked > self._settled_at:
            self._leaf = name, asked + _LEAF_SECONDS
        return children

    async def lineage(self, name: str) -> list[Queue]:
        """Return the queue and then each ancestor."""
        return await self._lineages.read(name)

    async def work_in(self, name: str) -> tuple[list[Job], list[PodGroup]]:
        fields = _field_is("spec.queue", name)
        return await asyncio.gather(self._client.list(JOB, fields=fields), self._client.list(POD_GROUP, fields=fields))

    async def _read_lineage(self, name: str) -> list[Queue]:
        found: dict[str, Queue] = {}
        wanted: str | None = name
        while wanted and wanted not in found and (queue := await self._queues.read(wanted)):
            found[wanted] = queue
            wanted = queue.parent
        return list(found.values())

    async def _list_children(self, name: str) -> list[str]:
        """Every job asks this. While the tree is still, the API server may answer from its own watch cache.

        A consistent list can wait 100 ms for etcd to confirm that this cache is current. A refusal is worth that:
        the child may have just been deleted through another replica.
        """
        if time.monotonic() > self._settled_at and not await self._children_at(name, version="0"):
            return []
        return await self._children_at(name, version="")

    async def _children_at(self, name: str, *, version: str) -> list[str]:
        params = {"fieldSelector": _field_is("spec.parent", name), "resourceVersion": version}
        listed = msgspec.json.decode(await self._client.request("GET", path_of(QUEUE), params=params), type=_Listed)
        return [child.metadata.name for child in listed.items]


def _field_is(field: str, value: str) -> str:
    return field + "=" + re.sub(r"[\\,=]", r"\\\g<0>", value)
