"""A fresh control plane with nodes, on which one system starts pods while a watch counts the bound ones."""

import asyncio
import contextlib
import itertools
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar

import aiohttp
import msgspec

from benchmarks import meters, workloads
from lahar_api.errors import UserError
from lahar_api.meta import Json, Object
from lahar_sandbox.cluster import CONTROLLER_MANAGER, KUBE_SCHEDULER, LAHAR, Sandbox
from lahar_sandbox.programs import PROGRAMS, find_programs

T = TypeVar("T")

# The systems that are Lahar, with their flags.
LAHARS = {"lahar": (), "direct": ("--direct-start",), "profile": ("--profile=gpu-cluster",)}
PROCESSES = {**dict.fromkeys(LAHARS, (LAHAR,)), "kube": (CONTROLLER_MANAGER, KUBE_SCHEDULER), "floor": ()}
PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch.volcano.sh/v1alpha1/namespaces/default/jobs"
_BATCH_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_SUBMITTERS = 8
_FLOOR_WRITERS = 32
QUIET_SECONDS = 2


class _Event(msgspec.Struct):
    type: str
    object: Object


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int) -> None:
    remaining = iter(items)

    async def drain() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*[drain() for _ in range(at_once)])


class Rig:
    def __init__(self, sandbox: Sandbox, http: aiohttp.ClientSession, system: str, nodes: int) -> None:
        self.sandbox, self.http, self.system = sandbox, http, system
        self.processes = PROCESSES[system]
        self.bound: Counter[str] = Counter()  # By the job's name, which ends at the first dash of the pod's.
        self._waiters: dict[str, tuple[int, asyncio.Event]] = {}
        self._floor_nodes = itertools.cycle(range(nodes))
        self._floor_writers = asyncio.Semaphore(_FLOOR_WRITERS)

    async def post(self, path: str, body: Json, **query: str) -> None:
        async with self.http.post(path, json=body, params=query) as reply:
            text = await reply.read()
            if not reply.ok:
                raise UserError(f"POST {path} was answered with {reply.status}: {text.decode()}")

    async def start(self, *flags: str, kubeconfig: Path | None = None) -> None:
        """Start the system, and see one pod through it, so that no measurement pays for warming up."""
        if self.system in LAHARS:
            await asyncio.to_thread(self.sandbox.start_lahar, *LAHARS[self.system], *flags, kubeconfig=kubeconfig)
        elif self.system == "kube":
            self.sandbox.start_controller_manager("job")
            self.sandbox.start_kube_scheduler()
        await self.run_one("warmup", 1)
        await self.settle()
        await for_each(range(_FLOOR_WRITERS), self._open_connection, _FLOOR_WRITERS)

    async def _open_connection(self, _: int) -> None:
        async with self.http.get("/version") as reply:
            await reply.read()

    async def run_one(self, name: str, pods: int) -> float:
        return await self.run_many([name], pods)

    async def run_many(self, names: list[str], pods: int) -> float:
        """Return the seconds from the first submission until the last pod shows as bound."""
        start = time.perf_counter()
        await for_each(names, lambda name: self._submit(name, pods), _SUBMITTERS)
        for name in names:
            await self.until_bound(name, pods)
        return time.perf_counter() - start

    async def until_bound(self, name: str, pods: int) -> None:
        if self.bound[name] < pods:
            self._waiters[name] = pods, (done := asyncio.Event())
            await done.wait()

    async def settle(self) -> Counter[str]:
        """Wait until nothing writes any more, and return the count of writes."""
        before, now = None, await asyncio.to_thread(meters.writes, self.sandbox)
        while now != before:
            await asyncio.sleep(QUIET_SECONDS)
            before, now = now, await asyncio.to_thread(meters.writes, self.sandbox)
        return now

    async def _submit(self, name: str, pods: int) -> None:
        if self.system in LAHARS:
            await self.post(JOBS, workloads.volcano_job(name, pods))
        elif self.system == "kube":
            await self.post(_BATCH_JOBS, workloads.batch_job(name, pods))
        else:
            await asyncio.gather(*[self._create_and_bind(f"{name}-{index}") for index in range(pods)])

    async def _create_and_bind(self, name: str) -> None:
        metadata, target = {"name": name}, {"name": f"node-{next(self._floor_nodes)}"}
        async with self._floor_writers:
            await self.post(PODS, {"metadata": metadata, "spec": workloads.pod_spec()})
            await self.post(f"{PODS}/{name}/binding", {"metadata": metadata, "target": target})

    async def count_bindings(self) -> None:
        """Only the metadata of bound pods is sent, so that measuring takes little from what is measured."""
        accept = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
        query = {"watch": "true", "fieldSelector": "spec.nodeName!=", "resourceVersion": "0"}
        decoder, counted = msgspec.json.Decoder(_Event), set()
        while True:
            async with self.http.get(PODS, params=query, headers=accept) as watch:
                watch.raise_for_status()
                async for line in watch.content:
                    meta = decoder.decode(line).object.metadata
                    query["resourceVersion"] = meta.resource_version or "0"  # An error has none: start over.
                    if meta.name and meta.name not in counted:
                        counted.add(meta.name)
                        self._count(meta.name.partition("-")[0])

    def _count(self, job: str) -> None:
        self.bound[job] += 1
        if job in self._waiters and self.bound[job] >= self._waiters[job][0]:
            self._waiters.pop(job)[1].set()


@contextlib.asynccontextmanager
async def fresh_rig(system: str, nodes: int) -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="lahar-bench-") as folder:
        sandbox = Sandbox(Path(folder), find_programs_for_all())
        try:
            sandbox.start_control_plane()
            http = aiohttp.ClientSession(
                sandbox.server,
                connector=aiohttp.TCPConnector(ssl=sandbox.api.tls),
                headers=sandbox.api.authorization,
                skip_auto_headers=["Accept-Encoding"],
                timeout=aiohttp.ClientTimeout(),
            )
            async with http, asyncio.TaskGroup() as tasks:
                rig = Rig(sandbox, http, system, nodes)
                await for_each(map(workloads.node, range(nodes)), lambda node: rig.post("/api/v1/nodes", node), 16)
                counting = tasks.create_task(rig.count_bindings())
                yield rig
                counting.cancel()
        finally:
            sandbox.processes.stop_all()


def find_programs_for_all() -> dict[str, str]:
    """The first call may install them, which cannot be done from inside an event loop."""
    return find_programs((*PROGRAMS, KUBE_SCHEDULER))
