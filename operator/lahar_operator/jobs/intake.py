"""Checks that a stored job can be run: it may have been stored while the webhooks were away."""

from collections import Counter
from graphlib import CycleError

from lahar_api.durations import parse_duration
from lahar_api.job import JobSpec
from lahar_api.limits import MAX_REPLICAS, MAX_TASKS
from lahar_api.replicas import dependency_depths
from lahar_api.requests import template_usage


def validation_error(spec: JobSpec) -> str:
    """Return why the job cannot be run at all, or nothing."""
    if not 0 < len(spec.tasks) <= MAX_TASKS:
        return f"it has {len(spec.tasks)} tasks, and needs between 1 and {MAX_TASKS}"
    if spec.replicas > MAX_REPLICAS:
        return f"it has {spec.replicas} replicas, and the limit is {MAX_REPLICAS}"
    if spec.minimum > spec.replicas:
        return f"minAvailable is {spec.minimum}, and it has only {spec.replicas} replicas"
    names = Counter(task.name for task in spec.tasks)
    for task in spec.tasks:
        if names[task.name] > 1:
            return f"two tasks are named {task.name}"
        if unknown := [name for name in task.dependencies if name not in names]:
            return f"task {task.name} depends on {unknown[0]}, which is not a task"
        try:
            template_usage(task.template)
        except ValueError as error:
            return f"the template of task {task.name} is malformed: {error}"
    try:
        dependency_depths(spec)
    except CycleError:
        return "its tasks depend on each other in a circle"
    for policy in (*spec.policies, *(policy for task in spec.tasks for policy in task.policies)):
        try:
            parse_duration(policy.timeout or "0")
        except ValueError as error:
            return f"the timeout of a policy is wrong: {error}"
    return ""
