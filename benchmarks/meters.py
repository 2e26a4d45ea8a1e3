"""What a system costs: CPU and memory from the kernel, and writes as the API server counted them."""

from collections import Counter
from collections.abc import Iterable, Iterator

import psutil
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from lahar_sandbox.cluster import Sandbox

MIB = 2**20
_WRITING = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}


def _family(sandbox: Sandbox, names: Iterable[str]) -> Iterator[psutil.Process]:
    for name in names:
        sandbox.expect_running(name)
        process = psutil.Process(sandbox.processes.pid(name))
        yield from (process, *process.children(recursive=True))


def cpu_seconds(sandbox: Sandbox, names: Iterable[str]) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, _family(sandbox, names)))


def memory_mib(sandbox: Sandbox, names: Iterable[str]) -> float:
    return sum(process.memory_info().rss for process in _family(sandbox, names)) / MIB


def _samples(sandbox: Sandbox, metric: str) -> Iterator[Sample]:
    lines = [line for line in sandbox.api.text("GET", "/metrics").splitlines() if line.startswith(metric + "{")]
    for family in text_string_to_metric_families("\n".join(lines)):
        yield from family.samples


def writes(sandbox: Sandbox) -> Counter[str]:
    """Requests to write, refused ones too, as in "POST pods/binding". Leases are the API server's own heartbeat."""
    counts: Counter[str] = Counter()
    for sample in _samples(sandbox, "apiserver_request_total"):
        labels = sample.labels
        if labels["verb"] in _WRITING and not labels["dry_run"] and labels["resource"] != "leases":
            counts[f"{labels['verb']} {labels['resource']}/{labels['subresource']}".rstrip("/")] += int(sample.value)
    return counts


def rejections(sandbox: Sandbox) -> float:
    """Requests that priority and fairness answered with 429."""
    return sum(sample.value for sample in _samples(sandbox, "apiserver_flowcontrol_rejected_requests_total"))
