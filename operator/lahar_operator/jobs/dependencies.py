"""What `dependsOn` makes a task wait for."""

from collections.abc import Callable, Mapping

from lahar_api.job import Task


def needs_only_one(task: Task) -> bool:
    return task.depends_on is not None and task.depends_on.iteration == "any"


def awaited_tasks(task: Task, tasks: Mapping[str, Task], ready: Callable[[str], int]) -> list[str]:
    """Return nothing if the task may start. `ready` counts a task's pods that are ready or have succeeded."""
    late = [name for name in task.dependencies if ready(name) < tasks[name].minimum]
    return [] if needs_only_one(task) and len(late) < len(task.dependencies) else late
