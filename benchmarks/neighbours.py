"""What one tenant's jobs cost another, on a real control plane. The load is in a namespace and a queue of its own."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Awaitable, Callable, Iterable

from benchmarks import meters, workloads
from benchmarks.rig import JOBS, Rig
from benchmarks.workloads import Figures, Size
from lahar_api.errors import UserError
from lahar_api.limits import MAX_POD_RULES
from lahar_api.meta import Json

_TENANT = "tenant"
_THEIR_JOBS = JOBS.replace("/default/", f"/{_TENANT}/")
_PROBES = 15
_PAUSE_SECONDS = 0.2
_TERMS = 1000
_ELASTIC_CPUS = 7  # This leaves four of each node's CPUs for the jobs that are timed.


async def over_their_limit(rig: Rig, size: Size) -> Figures:
    await _start(rig, capability={"cpu": "4"})
    return await _beside(rig, _jobs(size))


async def larger_than_the_cluster(rig: Rig, size: Size) -> Figures:
    await _start(rig)
    if size.pods <= size.nodes * workloads.NODE_CPUS:
        raise UserError(f"{size} would fit; this row needs more than {workloads.NODE_CPUS} pods a node")
    return await _beside(rig, _jobs(size))


async def elastic(rig: Rig, size: Size) -> Figures:
    """One job with `minAvailable: 1`. Jobs are timed while it fills the cluster, and then beside its waiting pods."""
    await _start(rig)

    async def run(name: str) -> float:
        return await rig.run_one(name, 1)

    idle, start = await _probe(run, "idle"), time.perf_counter()
    job = workloads.volcano_job("load", size.pods, _ELASTIC_CPUS, _TENANT)
    job["spec"]["minAvailable"] = job["spec"]["tasks"][0]["minAvailable"] = 1
    await _create(rig, job)
    meanwhile: list[float] = []
    while not meanwhile or not await _has_filled(rig, "load", size.pods):
        meanwhile += await _probe(run, f"meanwhile{len(meanwhile)}x")
    await rig.settle()
    figures = {"load_s": time.perf_counter() - start, "wait_meanwhile_ms": 1000 * statistics.median(meanwhile)}
    return _compared(idle, await _probe(run, "loaded")) | figures


async def many_terms(rig: Rig, size: Size) -> Figures:
    """A job with a thousand terms is refused, so the load is one with as many as are allowed."""
    await _start(rig)
    [too_many] = _with_terms(Size(size.nodes, 1, size.pods), _TERMS)
    async with rig.http.post(_THEIR_JOBS, json=too_many, params={"dryRun": "All"}) as reply:
        refused = "past the limit" in await reply.text()
    figures = await _beside(rig, _with_terms(size, MAX_POD_RULES))
    return figures | {"refused_past_the_limit": refused}


async def while_checking(rig: Rig, size: Size) -> Figures:
    """Each pod of the load is a task with a template of its own, and so is each job that is timed."""
    await _start(rig, capability={"cpu": "4"})
    numbers = itertools.count()

    def distinct(name: str, tasks: int, queue: str) -> Json:
        job = workloads.volcano_job(name, 1, queue=queue)
        job["spec"]["tasks"] = [_task(next(numbers)) for _ in range(tasks)]
        return job

    async def admit(name: str) -> float:
        start = time.perf_counter()
        await rig.post(JOBS, distinct(name, 1, "default"), dryRun="All")
        return time.perf_counter() - start

    idle = await _probe(admit, "idle")
    jobs, start = [distinct(f"load{number}", size.pods, _TENANT) for number in range(size.jobs)], time.perf_counter()
    load = asyncio.gather(*(_create(rig, job) for job in jobs))
    waits: list[float] = []
    while not (waits and load.done()):
        await asyncio.sleep(_PAUSE_SECONDS)
        waits.append(await admit(f"loaded{len(waits)}"))
    await load
    return _compared(idle, waits) | {"load_s": time.perf_counter() - start}


async def _start(rig: Rig, **queue: object) -> None:
    await rig.start()
    await rig.post("/api/v1/namespaces", {"metadata": {"name": _TENANT}})
    await asyncio.to_thread(rig.sandbox.api.create, workloads.queue(_TENANT, **queue))


async def _beside(rig: Rig, jobs: Iterable[Json]) -> Figures:
    """The first job is timed as soon as the load is stored, so the longest wait includes taking the load in."""

    async def run(name: str) -> float:
        return await rig.run_one(name, 1)

    idle = await _probe(run, "idle")
    memory = meters.memory_mib(rig.sandbox, rig.processes)
    for job in jobs:
        await _create(rig, job)
    waits = await _probe(run, "loaded")
    return _compared(idle, waits) | {"added_mib": meters.memory_mib(rig.sandbox, rig.processes) - memory}


async def _probe(measure: Callable[[str], Awaitable[float]], prefix: str) -> list[float]:
    waits = []
    for number in range(_PROBES):
        waits.append(await measure(f"{prefix}{number}"))
        await asyncio.sleep(_PAUSE_SECONDS)
    return waits


def _compared(idle: list[float], waits: list[float]) -> Figures:
    return {
        "idle_wait_ms": 1000 * statistics.median(idle),
        "wait_ms": 1000 * statistics.median(waits),
        "longest_wait_ms": 1000 * max(waits),
    }


async def _create(rig: Rig, job: Json) -> None:
    """Send it again after a 429, as Kubernetes' clients do."""
    while True:
        async with rig.http.post(_THEIR_JOBS, json=job) as reply:
            text = await reply.text()
        if reply.ok:
            return
        if reply.status != 429:
            raise UserError(f"a job of the load was answered with {reply.status}: {text}")
        await asyncio.sleep(1)


async def _has_filled(rig: Rig, job: str, pods: int) -> bool:
    """Whether all its pods are bound, or the rest have a reason to wait."""
    async with rig.http.get(f"{_THEIR_JOBS}/{job}", raise_for_status=True) as reply:
        return rig.bound[job] >= pods or bool((await reply.json()).get("status", {}).get("state", {}).get("reason"))


def _jobs(size: Size) -> list[Json]:
    return [workloads.volcano_job(f"load{number}", size.pods, queue=_TENANT) for number in range(size.jobs)]


def _with_terms(size: Size, count: int) -> list[Json]:
    """Each term is about all pods of all namespaces."""

    def term(number: int) -> Json:
        selector = {"matchExpressions": [{"key": f"key{number}", "operator": "DoesNotExist"}]}
        return {"labelSelector": selector, "namespaceSelector": {}, "topologyKey": "kubernetes.io/hostname"}

    terms = [{"weight": 1, "podAffinityTerm": term(number)} for number in range(count)]
    jobs = _jobs(size)
    for job in jobs:
        spec = job["spec"]["tasks"][0]["template"]["spec"]
        spec["affinity"] = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    return jobs


def _task(number: int) -> Json:
    spec = workloads.pod_spec()
    spec["containers"][0]["args"] = [f"--seed={number}"]
    return {"name": f"t{number}", "replicas": 1, "template": {"spec": spec}}
