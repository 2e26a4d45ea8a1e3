"""The accounts by queue, as a Prometheus counter."""

from prometheus_client import Counter

from lahar_api.quantities import CPU

USAGE = Counter(
    "lahar_usage_seconds",
    "What a queue's pods held, times the seconds. CPU is in cores, and memory in bytes.",
    ["queue_name", "resource"],
)


class UsageCounter:
    def __init__(self) -> None:
        # By queue and resource. A counter cannot go down, so a correction is taken from what comes next.
        self._corrections: dict[str, dict[str, int]] = {}

    def add(self, queue: str, resource: str, used: int) -> None:
        corrections = self._corrections.setdefault(queue, {})
        used += corrections.get(resource, 0)
        corrections[resource] = min(used, 0)
        USAGE.labels(queue, resource).inc(max(used, 0) / (1000 if resource == CPU else 1))

    def forget(self, queue: str) -> None:
        for resource in self._corrections.pop(queue, ()):
            USAGE.remove(queue, resource)
