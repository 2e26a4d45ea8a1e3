"""Measurements on a real control plane. Each gets a fresh rig, and returns its figures by name."""

import asyncio
import statistics
import time
from collections import Counter
from pathlib import Path

import msgspec
import yaml

from benchmarks import meters, workloads
from benchmarks.rig import JOBS, PODS, QUIET_SECONDS, Rig, for_each
from benchmarks.workloads import Figures, Size
from lahar_api.errors import UserError
from lahar_sandbox.cluster import API_SERVER, ETCD, KUBELETS, LAHAR

_GANG_PODS, _GANGS = 8, 21
_PAUSE_SECONDS = 0.4  # Between gangs. The reports on one may still be under way when the next comes.
_IDLE_SECONDS = 10
_RATE_CAP = 50


def _names(size: Size) -> list[str]:
    return [f"job{number}" for number in range(size.jobs)]


async def throughput(rig: Rig, size: Size) -> Figures:
    await rig.start()
    return await _start_all(rig, size)


async def throughput_with_kubelets(rig: Rig, size: Size) -> Figures:
    """Each pod runs as soon as it is bound, so no status can be left until the burst is over."""
    rig.sandbox.start_kubelets()
    return await throughput(rig, size)


async def _start_all(rig: Rig, size: Size) -> Figures:
    """The rate ends at the last binding. The costs run on until the last status and event are written."""
    sandbox, server = rig.sandbox, (API_SERVER, ETCD)
    writes = meters.writes(sandbox)
    cpu, server_cpu = meters.cpu_seconds(sandbox, rig.processes), meters.cpu_seconds(sandbox, server)
    seconds = await rig.run_many(_names(size), size.pods)
    memory = meters.memory_mib(sandbox, rig.processes)
    cpu_by_then, server_cpu_by_then = meters.cpu_seconds(sandbox, rig.processes), meters.cpu_seconds(sandbox, server)
    last_binding = time.perf_counter()
    writes = await rig.settle() - writes
    del writes["POST jobs"]  # The user's, not the system's.
    figures = {
        "pods_per_s": size.total / seconds,
        "trailing_writes_s": time.perf_counter() - last_binding - QUIET_SECONDS,
        "writes_per_pod": writes.total() / size.total,
        "api_server_cpu_s": meters.cpu_seconds(sandbox, server) - server_cpu,
        "api_server_cpu_until_bound_s": server_cpu_by_then - server_cpu,
    }
    if rig.processes:
        figures["cpu_s"] = meters.cpu_seconds(sandbox, rig.processes) - cpu
        figures["cpu_until_bound_s"] = cpu_by_then - cpu
        figures["memory_mib"] = max(memory, meters.memory_mib(sandbox, rig.processes))
    return figures | _by_request(writes)


def _by_request(writes: Counter[str]) -> Figures:
    return {f"writes: {request}": count for request, count in sorted(writes.items())}


async def _median_wait_ms(rig: Rig, prefix: str, gangs: int, pods: int) -> float:
    waits = []
    for number in range(gangs):
        await asyncio.sleep(_PAUSE_SECONDS)
        waits.append(await rig.run_one(f"{prefix}{number}", pods))
    return 1000 * statistics.median(waits)


async def idle_gang(rig: Rig, size: Size) -> Figures:
    await rig.start()
    return {"wait_ms": await _median_wait_ms(rig, "gang", size.jobs, size.pods)}


async def past_backlog(rig: Rig, size: Size, runs: int) -> list[Figures]:
    """Half of the backlog waits in a queue that is at its limit, and half asks for more than any node has."""
    await rig.start()
    gangs = min(_GANGS, size.nodes)
    idle = [await _median_wait_ms(rig, f"before{run}x", gangs, _GANG_PODS) for run in range(runs)]
    rig.sandbox.api.create(workloads.queue("full", capability={"cpu": str(size.pods)}))
    await rig.post(JOBS, workloads.volcano_job("holder", size.pods, queue="full"))
    await rig.until_bound("holder", size.pods)
    causes = [{"queue": "full"}, {"cpus": workloads.NODE_CPUS + 1}]
    backlog = (workloads.volcano_job(name, size.pods, **causes[n % 2]) for n, name in enumerate(_names(size)))
    await for_each(backlog, lambda job: rig.post(JOBS, job), 8)

    figures = []
    for run in range(runs):
        at_rest = await _at_rest(rig)
        wait = await _median_wait_ms(rig, f"after{run}x", gangs, _GANG_PODS)
        figures.append(at_rest | {"idle_wait_ms": idle[run], "wait_ms": wait})
    if any(rig.bound[name] for name in _names(size)):
        raise UserError("a job of the backlog started")
    return figures


async def _at_rest(rig: Rig) -> Figures:
    writes = await rig.settle()
    cpu = meters.cpu_seconds(rig.sandbox, rig.processes)
    await asyncio.sleep(_IDLE_SECONDS)
    return {
        "resting_cpu_percent": 100 * (meters.cpu_seconds(rig.sandbox, rig.processes) - cpu) / _IDLE_SECONDS,
        "resting_writes": (meters.writes(rig.sandbox) - writes).total(),
        "memory_mib": meters.memory_mib(rig.sandbox, rig.processes),
    }


class _Page(msgspec.Struct):
    metadata: dict[str, str | int]
    items: list[msgspec.Raw]


async def _list_bare(rig: Rig, path: str) -> int:
    """Read a list in pages, and do no more with it than to count its items."""
    count, query = 0, {"limit": "1000"}
    while True:
        async with rig.http.get(path, params=query, raise_for_status=True) as reply:
            page = msgspec.json.decode(await reply.read(), type=_Page)
        count += len(page.items)
        if "continue" not in page.metadata:
            return count
        query["continue"] = str(page.metadata["continue"])


async def restart(rig: Rig, size: Size, runs: int) -> list[Figures]:
    sandbox = rig.sandbox
    sandbox.start_kubelets()
    await rig.start()
    await rig.run_many(_names(size), size.pods)
    await rig.settle()
    if sandbox.api.call("GET", PODS, fieldSelector="status.phase!=Running", limit="1")["items"]:
        raise UserError("not all pods run")
    sandbox.processes.stop(KUBELETS)
    return [await _restart_once(rig, f"first{run}") for run in range(runs)]


async def _restart_once(rig: Rig, gang: str) -> Figures:
    """A gang is submitted once Lahar says that it is ready, to show how much was then still to do."""
    sandbox = rig.sandbox
    sandbox.processes.stop(LAHAR)
    writes = await rig.settle()
    start = time.perf_counter()
    listed = await _list_bare(rig, "/api/v1/nodes") + await _list_bare(rig, PODS)
    middle = time.perf_counter()
    await asyncio.to_thread(sandbox.start_lahar)
    ready = time.perf_counter() - middle
    return {
        "ready_s": ready,
        "first_gang_s": ready + await rig.run_one(gang, _GANG_PODS),
        "bare_list_s": middle - start,
        "objects_listed": listed,
        "memory_mib": meters.memory_mib(sandbox, rig.processes),
    } | _by_request(await rig.settle() - writes)


async def while_busy(rig: Rig, size: Size) -> Figures:
    """While the load starts: dry runs through admission, and now and then a small job."""
    await rig.start()
    load = asyncio.create_task(rig.run_many(_names(size), size.pods))
    answers: list[float] = []
    waits: list[float] = []

    async def ask_admission() -> None:
        while len(answers) < 2 or not load.done():
            start = time.perf_counter()
            await rig.post(JOBS, workloads.volcano_job("probe", _GANG_PODS), dryRun="All")
            answers.append(time.perf_counter() - start)
            await asyncio.sleep(0.05)

    async def submit_small_jobs() -> None:
        while not (waits and load.done()):
            await asyncio.sleep(1)
            waits.append(await rig.run_one(f"small{len(waits)}", _GANG_PODS))

    seconds, *_ = await asyncio.gather(load, ask_admission(), submit_small_jobs())
    percentiles = statistics.quantiles(answers, n=100, method="inclusive")
    return {
        "admission_p50_ms": 1000 * percentiles[49],
        "admission_p99_ms": 1000 * percentiles[98],
        "small_job_median_s": statistics.median(waits),
        "small_job_longest_s": max(waits),
        "load_s": seconds,
    }


async def throttled(rig: Rig, size: Size) -> Figures:
    await rig.start(kubeconfig=_throttled_identity(rig))
    figures = await _start_all(rig, size)
    counted = sum(job.get("status", {}).get("pending", 0) for job in rig.sandbox.api.call("GET", JOBS)["items"])
    on_record = 100 * counted / (size.total + 1)  # The pod of the warm-up is there too.
    return figures | {"answers_429": meters.rejections(rig.sandbox), "pods_on_record_percent": on_record}


def _throttled_identity(rig: Rig) -> Path:
    """Return a kubeconfig whose pod writes get the least share of the API server, with no queue to wait in."""
    api, name = rig.sandbox.api, "throttled"
    account = {"name": name, "namespace": "default"}
    rule = {"verbs": ["create"], "apiGroups": [""], "resources": ["pods", "pods/binding"], "namespaces": ["*"]}
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    flow = {
        "matchingPrecedence": 100,
        "priorityLevelConfiguration": {"name": name},
        "rules": [{"subjects": [{"kind": "ServiceAccount", "serviceAccount": account}], "resourceRules": [rule]}],
    }
    bodies = {
        "ServiceAccount": {},
        "ClusterRoleBinding": {
            "subjects": [{"kind": "ServiceAccount", **account}],
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        },
        "PriorityLevelConfiguration": {"spec": {"type": "Limited", "limited": limited}},
        "FlowSchema": {"spec": flow},
    }
    for kind, body in bodies.items():
        api.call("POST", api.path(kind), {"metadata": {"name": name}, **body})
    kubeconfig = yaml.safe_load(rig.sandbox.kubeconfig.read_text())
    token = api.call("POST", api.path("ServiceAccount", f"{name}/token"), {"spec": {}})["status"]["token"]
    kubeconfig["users"][0]["user"] = {"token": token}
    path = rig.sandbox.folder / f"{name}.kubeconfig"
    path.write_text(yaml.safe_dump(kubeconfig))
    return path


async def capped(rig: Rig, size: Size) -> Figures:
    await rig.start(f"--max-write-rate={_RATE_CAP}")
    before = meters.writes(rig.sandbox)
    seconds = await rig.run_many(_names(size), size.pods)
    writes = (meters.writes(rig.sandbox) - before).total() - size.jobs
    return {"pods_per_s": size.total / seconds, "writes_per_s": writes / seconds, "cap_per_s": _RATE_CAP}
