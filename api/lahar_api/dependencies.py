"""What `dependsOn` makes a task wait for."""

from collections.abc import Callable, Mapping

from lahar_api.indexes import parse_indexes
from lahar_api.job import Job, Task
from lahar_api.job_status import TaskRecord
from lahar_api.replicas import dependency_depths


def needs_only_one(task: Task) -> bool:
    return task.depends_on is not None and task.depends_on.iteration == "any"


def awaited_tasks(task: Task, tasks: Mapping[str, Task], ready: Callable[[str], int]) -> list[str]:
    """Return nothing if the task may start. `ready` counts a task's pods that are ready or have succeeded."""
    late = [name for name in task.dependencies if ready(name) < tasks[name].minimum]
    return [] if needs_only_one(task) and len(late) < len(task.dependencies) else late


def stranded_tasks(job: Job) -> set[str]:
    """Return the tasks that can never start: they wait for pods that have failed, and no policy is about to act."""
    records = {task.name: job.status.task_records.get(task.name, TaskRecord()) for task in job.spec.tasks}
    if job.status.pending_actions or not any(record.failed for record in records.values()):
        return set()
    tasks, depths = {task.name: task for task in job.spec.tasks}, dependency_depths(job.spec)
    if unknown := depths.keys() - tasks.keys():
        raise ValueError(f"dependsOn names {min(unknown)}, which is not a task")
    possible = {name: task.replicas - len(parse_indexes(records[name].failed)) for name, task in tasks.items()}
    stranded = set()
    for name in sorted(tasks, key=depths.__getitem__):
        if not records[name].created and awaited_tasks(tasks[name], tasks, possible.__getitem__):
            stranded.add(name)
            possible[name] = 0
    return stranded
