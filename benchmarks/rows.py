"""What is measured, at which size, and against which targets."""

import asyncio
import multiprocessing
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Literal

import uvloop

from benchmarks import core, devices, growth, neighbours, on_cluster
from benchmarks.rig import LAHARS, Rig, fresh_rig
from benchmarks.workloads import Figures, Size

# Returns one run or, where setting up takes minutes, as many as it is asked for.
Measure = Callable[[str, Size, int], list[Figures]]

_LIMIT_SECONDS = 1800


@dataclass(frozen=True)
class Target:
    """A median against a bound or, with `of`, against that multiple of another. Figures are `subject.figure`."""

    figure: str
    relation: Literal["<=", ">="]
    bound: float
    of: str = ""


@dataclass(frozen=True)
class Row:
    title: str
    measure: Measure
    size: Size
    subjects: tuple[str, ...]
    chart: str
    targets: tuple[Target, ...] = ()
    must_fit: bool = True  # Whether all its pods are meant to start.


def _on_one_cluster(scenario: Callable[[Rig, Size, int], Awaitable[list[Figures]]]) -> Measure:
    async def run(system: str, size: Size, runs: int) -> list[Figures]:
        async with asyncio.timeout(_LIMIT_SECONDS), fresh_rig(system, size.nodes) as rig:
            return await scenario(rig, size, runs)

    return lambda system, size, runs: uvloop.run(run(system, size, runs))


def _on_fresh_cluster(scenario: Callable[[Rig, Size], Awaitable[Figures]]) -> Measure:
    async def once(rig: Rig, size: Size, _: int) -> list[Figures]:
        return [await scenario(rig, size)]

    return _on_one_cluster(once)


def _in_fresh_process(measure: Callable[[str, Size], Figures]) -> Measure:
    def run(subject: str, size: Size, _: int) -> list[Figures]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return [pool.submit(measure, subject, size).result()]

    return run


def _of_the_core(
    title: str, measure: Callable[[str, Size], Figures], size: Size, cases: Iterable[str], figure: str, most: float
) -> Row:
    subjects = tuple(f"{case}{suffix}" for case in cases for suffix in ("", "+profile"))
    targets = tuple(Target(f"{subject}.{figure}", "<=", most) for subject in subjects)
    return Row(title, _in_fresh_process(measure), size, subjects, figure, targets)


def _beside(
    title: str, scenario: Callable[[Rig, Size], Awaitable[Figures]], size: Size, times_idle: float, mib: float = 0
) -> Row:
    systems = ("lahar", "profile")
    targets = [Target(f"{each}.wait_ms", "<=", times_idle, of=f"{each}.idle_wait_ms") for each in systems]
    targets += [Target(f"{each}.added_mib", "<=", mib) for each in systems if mib]
    return Row(title, _on_fresh_cluster(scenario), size, systems, "wait_ms", tuple(targets), must_fit=False)


def _against(other: str, figure: str, relation: Literal["<=", ">="], usual: float, direct: float) -> tuple[Target, ...]:
    """The profile takes the usual path, and has the same target."""
    bounds = {"lahar": usual, "profile": usual, "direct": direct}
    return tuple(Target(f"{name}.{figure}", relation, bound, of=f"{other}.{figure}") for name, bound in bounds.items())


_ALL, _LAHAR = (*LAHARS, "kube", "floor"), ("lahar",)
_throughput = _on_fresh_cluster(on_cluster.throughput)
_CHEAPER = (*_against("kube", "cpu_s", "<=", 1, 1), *_against("kube", "memory_mib", "<=", 1, 1))
_CONSTRAINED = ("spread", "topology", "preempt")

ROWS = {
    "jobs": Row(
        "Submit to bound",
        _throughput,
        Size(1000, 500, 20),
        _ALL,
        "pods_per_s",
        (*_against("kube", "pods_per_s", ">=", 1.5, 2), *_CHEAPER),
    ),
    "big-jobs": Row(
        "Submit to bound",
        _throughput,
        Size(1000, 20, 500),
        _ALL,
        "pods_per_s",
        (*_against("floor", "pods_per_s", ">=", 0.8, 1.1), *_CHEAPER),
    ),
    "small-jobs": Row(
        "Submit to bound",
        _throughput,
        Size(1000, 2000, 1),
        _ALL,
        "pods_per_s",
        (
            *_against("kube", "pods_per_s", ">=", 0.9, 1),
            *(Target(f"{name}.cpu_s", "<=", 1.4, of="kube.cpu_s") for name in ("lahar", "profile")),
        ),
    ),
    "running": Row(
        "Submit to bound, with pods that run at once",
        _on_fresh_cluster(on_cluster.throughput_with_kubelets),
        Size(1000, 1000, 1),
        ("lahar", "kube"),
        "pods_per_s",
    ),
    "gang": Row(
        "One gang at a time on an idle cluster",
        _on_fresh_cluster(on_cluster.idle_gang),
        Size(1000, 21, 8),
        _ALL,
        "wait_ms",
        _against("kube", "wait_ms", "<=", 1, 0.75),
    ),
    "backlog": Row(
        "A gang of 8 past a backlog that cannot start",
        _on_one_cluster(on_cluster.past_backlog),
        Size(1000, 10_000, 8),
        _LAHAR,
        "wait_ms",
        (
            Target("lahar.wait_ms", "<=", 1.5, of="lahar.idle_wait_ms"),
            Target("lahar.resting_writes", "<=", 0),
            Target("lahar.resting_cpu_percent", "<=", 2),
        ),
        must_fit=False,
    ),
    "over-limit": _beside(
        "A pod beside jobs over their queue's limit", neighbours.over_their_limit, Size(1000, 10, 50_000), 2, mib=20
    ),
    "too-large": _beside(
        "A pod beside a job larger than the cluster",
        neighbours.larger_than_the_cluster,
        Size(1000, 1, 50_000),
        2,
        mib=20,
    ),
    "elastic": _beside("A pod beside a huge job with a minimum of one", neighbours.elastic, Size(1000, 1, 50_000), 2),
    "many-terms": _beside("A pod beside a job with many affinity terms", neighbours.many_terms, Size(1000, 1, 200), 2),
    "many-tasks": _beside(
        "A job's admission beside jobs of distinct tasks", neighbours.while_checking, Size(1000, 12, 1000), 3
    ),
    "core": Row(
        "The core alone (small is a tenth of plain)",
        _in_fresh_process(core.measure),
        Size(5000, 5000, 20),
        ("small", "plain", *_CONSTRAINED),
        "us_per_pod",
        (
            Target("plain.us_per_pod", "<=", 3, of="small.us_per_pod"),
            Target("plain.memory_mib", "<=", 10, of="small.memory_mib"),
            *(Target(f"{variant}.us_per_pod", "<=", 5, of="plain.us_per_pod") for variant in _CONSTRAINED),
        ),
    ),
    "devices": Row(
        "The core fills nodes of 8 devices with claims (small is a tenth of plain)",
        _in_fresh_process(devices.measure),
        Size(1000, 100, 10),
        ("small", "plain", "single"),
        "us_per_pod",
        (Target("plain.us_per_pod", "<=", 1000), Target("plain.us_per_pod", "<=", 1.5, of="small.us_per_pod")),
    ),
    "growth": _of_the_core(
        "The core's time for ten times the work", growth.growth, Size(5000, 5000, 20), growth.GROWING, "growth", 15
    ),
    "pod-ends": _of_the_core(
        "One pod ends while distinct jobs wait", growth.pod_ends, Size(1000, 10_000, 1), ["pod-ends"], "cycle_ms", 50
    ),
    "holds": _of_the_core(
        "The core's longest hold on the event loop",
        growth.longest_hold,
        Size(5000, 5000, 20),
        growth.HOLDING,
        "longest_hold_ms",
        250,
    ),
    "restart": Row(
        "A restart with all pods running",
        _on_one_cluster(on_cluster.restart),
        Size(5000, 2500, 20),
        _LAHAR,
        "ready_s",
        (Target("lahar.ready_s", "<=", 3, of="lahar.bare_list_s"),),
    ),
    "busy": Row(
        "Admission and small jobs while pods are being started",
        _on_fresh_cluster(on_cluster.while_busy),
        Size(1000, 20, 500),
        _LAHAR,
        "admission_p99_ms",
        (Target("lahar.small_job_longest_s", "<=", 0.1, of="lahar.load_s"),),
    ),
    "throttled": Row(
        "While the API server answers 429",
        _on_fresh_cluster(on_cluster.throttled),
        Size(1000, 50, 20),
        _LAHAR,
        "pods_per_s",
        (Target("lahar.answers_429", ">=", 1), Target("lahar.pods_on_record_percent", ">=", 100)),
    ),
    "capped": Row(
        "With a cap on the request rate",
        _on_fresh_cluster(on_cluster.capped),
        Size(1000, 25, 20),
        _LAHAR,
        "writes_per_s",
        (Target("lahar.writes_per_s", "<=", 1.1, of="lahar.cap_per_s"),),  # The first second may be a burst.
    ),
}
