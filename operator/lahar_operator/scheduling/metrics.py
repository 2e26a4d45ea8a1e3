"""The scheduler's metrics, under Volcano's names where it has one.

Whatever is labelled with a job or a queue is read from the scheduler's state at each scrape, and so goes with it.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from weakref import WeakSet

import prometheus_client
from prometheus_client import Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, UnknownMetricFamily

from lahar_api.quantities import CPU, MEMORY, PODS, counts_thousandths
from lahar_scheduler import plan
from lahar_scheduler.framework.handle import Stopwatch
from lahar_scheduler.shares.sizing import dominant_share, share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_SHORT = [5 * 2**power for power in range(-3, 12)]
_LONG = [32 * 2**power for power in range(22)]

CYCLES = Histogram("volcano_e2e_scheduling_latency_milliseconds", "One cycle of the scheduler.", buckets=_SHORT)
_JOBS = Histogram(
    "volcano_e2e_job_scheduling_latency_milliseconds", "From a PodGroup's creation to its placement.", buckets=_LONG
)
_PODS = Histogram(
    "volcano_task_scheduling_latency_milliseconds", "From a pod's creation to its placement.", ["stage"], buckets=_LONG
).labels("Assumed")
_VICTIMS = Gauge("volcano_pod_preemption_victims", "Pods that the latest preemption evicted.")
_EVICTIONS = prometheus_client.Counter("volcano_eviction_transactions", "Decisions to evict for a gang.", ["action"])
_PLUGIN_ERRORS = prometheus_client.Counter(
    "lahar_plugin_errors", "Times that a scheduler plugin raised or returned nonsense.", ["plugin"]
)

_QUEUE_AMOUNTS: dict[str, tuple[str, Callable[[QueueNode], Mapping[str, float]]]] = {
    "allocated": ("What the queue's placed pods request", lambda queue: queue.usage.allocated),
    "request": ("What its placed and waiting pods request", lambda queue: queue.request),
    "deserved": ("Its fair share", lambda queue: queue.deserved),
    "inqueue": ("What is promised to admitted gangs that have not started", lambda queue: queue.promised),
    "capacity": ("Its capability", lambda queue: queue.capability),
    "real_capacity": ("Its capability, less the guarantees of others", lambda queue: queue.real_capability),
}


class SchedulerMetrics:
    def __init__(self, cluster: Callable[[], Cluster], stopwatch: Stopwatch) -> None:
        self._cluster = cluster
        self._stopwatch = stopwatch
        self._timed: WeakSet[Gang] = WeakSet()
        self._preemptions = 0

    def count(self, step: Iterable[plan.Decision]) -> None:
        now, pods = time.time(), self._cluster().pods.by_key
        victims: Counter[str] = Counter()
        for decision in step:
            if isinstance(decision, plan.Evict):
                victims[decision.action] += 1
            elif isinstance(decision, plan.PluginFailed):
                _PLUGIN_ERRORS.labels(decision.plugin).inc()
            elif isinstance(decision, plan.Start):
                self.count(decision.binds)
            elif isinstance(decision, plan.Bind):
                _PODS.observe(max(now - decision.pod.metadata.created, 0) * 1000)
                gang = member.gang if (member := pods.get(decision.pod.key)) else None
                if gang and not gang.lifecycle.reached_minimum and gang not in self._timed:
                    self._timed.add(gang)
                    _JOBS.observe(max(now - gang.created, 0) * 1000)
        for action, count in victims.items():
            _EVICTIONS.labels(action).inc()
            if action.endswith("preempt"):
                self._preemptions += 1
                _VICTIMS.set(count)

    def collect(self) -> Iterator[Metric]:
        cluster = self._cluster()
        # Not typed as a counter, which would add `_total` to its name.
        yield UnknownMetricFamily("volcano_total_preemption_attempts", "Preemptions so far.", self._preemptions)
        yield from _queue_amounts(cluster)
        yield from _queue_standing(cluster)
        gangs = [gang for gang in cluster.gangs if gang.group and not gang.lifecycle.completed]
        yield from _jobs(cluster, gangs)
        yield from _waiting(gangs)
        seconds = CounterMetricFamily("lahar_plugin_seconds", "Time spent in a scheduler plugin.", labels=["plugin"])
        for name, total in self._stopwatch.seconds.items():
            seconds.add_metric([name], total)
        yield seconds


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, meaning, labels=labels)


def _queue_amounts(cluster: Cluster) -> Iterator[Metric]:
    for name, (meaning, amounts_of) in _QUEUE_AMOUNTS.items():
        cpu = _gauge(f"volcano_queue_{name}_milli_cpu", f"{meaning}: CPU.", "queue_name")
        memory = _gauge(f"volcano_queue_{name}_memory_bytes", f"{meaning}: memory.", "queue_name")
        others = _gauge(f"volcano_queue_{name}_scalar_resources", f"{meaning}: the rest.", "queue_name", "resource")
        for queue in cluster.queues:
            amounts = amounts_of(queue)
            cpu.add_metric([queue.name], amounts.get(CPU, 0))
            memory.add_metric([queue.name], amounts.get(MEMORY, 0))
            for resource in sorted(amounts.keys() - {CPU, MEMORY}):
                # Volcano counts these in thousandths, and dashboards divide accordingly.
                scale = 1 if resource == PODS or counts_thousandths(resource) else 1000
                others.add_metric([queue.name, resource], amounts[resource] * scale)
        yield from (cpu, memory, others)


def _queue_standing(cluster: Cluster) -> Iterator[Metric]:
    shares = _gauge("volcano_queue_share", "The largest part of its fair share that it holds.", "queue_name")
    weights = _gauge("volcano_queue_weight", "Its weight.", "queue_name")
    overused = _gauge("volcano_queue_overused", "1 if it holds more than its fair share.", "queue_name")
    for queue in cluster.queues:
        held = share(queue) if queue.usage.allocated.get(PODS) else 0.0
        shares.add_metric([queue.name], held)
        weights.add_metric([queue.name], queue.queue.spec.weight)
        overused.add_metric([queue.name], held > 1)
    yield from (shares, weights, overused)


def _jobs(cluster: Cluster, gangs: Sequence[Gang]) -> Iterator[Metric]:
    labels = "job_name", "queue", "job_namespace"
    start = _gauge("volcano_e2e_job_scheduling_start_time", "When its PodGroup was made, in Unix seconds.", *labels)
    last = _gauge("volcano_e2e_job_scheduling_last_time", "When its minimum was placed, in Unix seconds.", *labels)
    duration = _gauge("volcano_e2e_job_scheduling_duration", "The time between the two, in milliseconds.", *labels)
    shares = _gauge("volcano_job_share", "Its dominant share of the cluster.", "job_ns", "job_id")
    for gang in gangs:
        namespace, _, name = gang.key.partition("/")
        values = name, gang.queue_name, namespace
        start.add_metric(values, gang.created)
        shares.add_metric([namespace, name], dominant_share(gang.usage.allocated, cluster.nodes.total))
        for condition in gang.group.status.conditions if gang.group else ():
            if (condition.type, condition.status) == ("Scheduled", "True") and condition.last_transition_time:
                last.add_metric(values, placed := condition.last_transition_time.timestamp())
                duration.add_metric(values, (placed - gang.created) * 1000)
                break
    yield from (start, last, duration, shares)


def _waiting(gangs: Sequence[Gang]) -> Iterator[Metric]:
    lacking: Counter[str] = Counter()  # Volcano's label has no namespace, so namesakes add up.
    by_cause: Counter[tuple[str, str]] = Counter()
    longest: dict[str, float] = defaultdict(float)
    now = time.time()
    for gang in gangs:
        members, reason = gang.members, gang.waiting.reason
        if reason and (gang.starting or not (gang.ready and members.placed)):
            lacking[gang.key.partition("/")[2]] += max(members.minimum.pods - members.placed - members.finished, 0)
            by_cause[gang.queue_name, reason.cause] += 1
            since = gang.waiting.since if gang.lifecycle.reached_minimum else gang.created
            longest[gang.queue_name] = max(longest[gang.queue_name], now - since)
    yield GaugeMetricFamily("volcano_unschedule_job_count", "Gangs that wait for their minimum.", by_cause.total())
    pods = _gauge("volcano_unschedule_task_count", "Pods that a waiting gang lacks for its minimum.", "job_id")
    for name, count in lacking.items():
        pods.add_metric([name], count)
    causes = _gauge("lahar_waiting_jobs", "Gangs that wait for their minimum, by cause.", "queue_name", "cause")
    for values, count in by_cause.items():
        causes.add_metric(values, count)
    waits = _gauge("lahar_longest_wait_seconds", "The longest that one of them has waited.", "queue_name")
    for name, seconds in longest.items():
        waits.add_metric([name], seconds)
    yield from (pods, causes, waits)
