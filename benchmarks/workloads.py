"""The nodes and jobs that are measured."""

from dataclasses import dataclass

from lahar_api.kinds import JOB, QUEUE
from lahar_api.meta import Json
from lahar_sandbox import nodes

NODE_CPUS = 32
Figures = dict[str, float]


@dataclass(frozen=True)
class Size:
    nodes: int
    jobs: int
    pods: int  # In each job.

    @property
    def total(self) -> int:
        return self.jobs * self.pods

    def scaled(self, factor: float) -> "Size":
        """Scale the nodes and the total of pods. Jobs shrink only once there is just one."""
        total = max(1, round(self.total * factor))
        return Size(max(2, round(self.nodes * factor)), max(1, total // self.pods), min(self.pods, total))

    def __str__(self) -> str:
        return f"{self.jobs:,} jobs of {self.pods:,} on {self.nodes:,} nodes"


def node(number: int, labels: dict[str, str] | None = None) -> Json:
    return nodes.node(f"node-{number}", {"cpu": str(NODE_CPUS), "memory": "256Gi", "pods": "110"}, labels or {})


def pod_spec(cpus: int = 1) -> Json:
    resources = {"requests": {"cpu": str(cpus), "memory": "1Gi"}}
    return {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox", "resources": resources}]}


def volcano_job(name: str, pods: int, cpus: int = 1, queue: str = "default") -> Json:
    spec = {"queue": queue, "tasks": [{"name": "w", "replicas": pods, "template": {"spec": pod_spec(cpus)}}]}
    return {"apiVersion": JOB.api_version, "kind": JOB.name, "metadata": {"name": name}, "spec": spec}


def batch_job(name: str, pods: int) -> Json:
    spec = {"parallelism": pods, "completions": pods, "template": {"spec": pod_spec()}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def queue(name: str, **spec: object) -> Json:
    return {"apiVersion": QUEUE.api_version, "kind": QUEUE.name, "metadata": {"name": name}, "spec": spec}
