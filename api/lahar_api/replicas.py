"""How a Job's replicas are named and labelled, and which of them make up its gang."""

from collections.abc import Callable
from graphlib import TopologicalSorter

from lahar_api import keys
from lahar_api.cluster import PriorityClass
from lahar_api.job import Job, JobSpec, Task
from lahar_api.meta import key_of
from lahar_api.pod import pod_from_template


def group_name(job: Job) -> str:
    return f"{job.metadata.name}-{job.metadata.uid}"


def group_key(job: Job) -> str:
    return key_of(job.metadata.namespace, group_name(job))


def pod_name(job_name: str, task_name: str, index: int) -> str:
    return f"{job_name}-{task_name}-{index}"


def pod_labels(job: Job, task: Task, index: int) -> dict[str, str]:
    """Return the labels that a replica has on top of its template's."""
    labels = {
        keys.JOB_NAME: job.metadata.name,
        keys.JOB_NAMESPACE: job.metadata.namespace,
        keys.QUEUE_NAME: job.spec.queue,
        keys.TASK_NAME: task.name,
        keys.TASK_INDEX: str(index),
    }
    if task.partition_policy:
        labels[keys.PARTITION_ID] = str(index // task.partition_policy.partition_size)
    return labels


def dependency_depths(spec: JobSpec) -> dict[str, int]:
    """Return for each task the longest chain of tasks that it waits for. Raise ValueError on a cycle."""
    graph = {task.name: task.dependencies for task in spec.tasks}
    if not any(graph.values()):
        return dict.fromkeys(graph, 0)
    depths: dict[str, int] = {}
    for name in TopologicalSorter(graph).static_order():
        depths[name] = max((depths[earlier] + 1 for earlier in graph.get(name, ())), default=0)
    return depths


def gang_replicas(spec: JobSpec, find_class: Callable[[str], PriorityClass | None]) -> dict[str, int]:
    """Return how many replicas of each task make up `minAvailable`.

    Each task's minimum counts first, then spare replicas; both by dependencies, then priority, then the spec.
    """
    depths = dependency_depths(spec)

    def rank(task: Task) -> tuple[int, int]:
        own_class = find_class(pod_from_template(task.template).spec.priority_class_name)
        return depths[task.name], -own_class.value if own_class else 0

    tasks = sorted(spec.tasks, key=rank) if len(spec.tasks) > 1 else spec.tasks
    chosen = dict.fromkeys((task.name for task in tasks), 0)
    missing = spec.minimum
    for task, ceiling in [*((task, task.minimum) for task in tasks), *((task, task.replicas) for task in tasks)]:
        taken = max(0, min(missing, min(ceiling, task.replicas) - chosen[task.name]))
        chosen[task.name] += taken
        missing -= taken
    return chosen


def with_whole_partitions(spec: JobSpec, gang: dict[str, int]) -> dict[str, int]:
    """Return how many replicas of each task the gang may start with.

    A part of a partition cannot start. Either the rest of it starts too, or single pods take its place.
    """
    sizes = {task.name: task.partition_policy.partition_size for task in spec.tasks if task.partition_policy}
    parts = {name: gang[name] % size for name, size in sizes.items()}
    counts, cut = dict(gang), sum(parts.values())
    for task in spec.tasks if cut else ():
        if not (task.partition_policy or task.dependencies):
            taken = min(cut, task.replicas - gang[task.name])
            counts[task.name] += taken
            cut -= taken
    # A pipeline holds room for the rest of a later task's partition only if it has too few single pods.
    singles_only = not cut and spec.minimum_beyond_tasks is None
    for task in spec.tasks:
        if (part := parts.get(task.name)) and not (singles_only and task.dependencies):
            counts[task.name] = min(task.replicas, gang[task.name] - part + sizes[task.name])
    return counts
