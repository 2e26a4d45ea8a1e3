"""How many of a job's spare replicas get pods now.

Every waiting pod costs writes, and time in each attempt to place its gang. Tens of thousands of them would slow
all other tenants, and would start no sooner than pods that are made as the earlier ones get nodes.
"""

from typing import NamedTuple

from lahar_api.job import JobSpec, Task
from lahar_api.limits import MAX_WAITING_SPARE_PODS
from lahar_operator.jobs.attempt import Ledger


class Allowance(NamedTuple):
    required: int  # The task's first replicas, which always get pods.
    waiting: int  # Of its further pods, so many may be without a node.


def may_be_limited(spec: JobSpec) -> bool:
    return spec.replicas - spec.minimum > MAX_WAITING_SPARE_PODS


def allowances(spec: JobSpec) -> dict[str, Allowance]:
    """Return the tasks that are limited. Each has a part of the limit, so one that fits nowhere holds up no other."""
    if not may_be_limited(spec):
        return {}
    beyond = spec.minimum_beyond_tasks

    def most_needed(task: Task) -> int:
        """The other tasks' pods may fit nowhere, so this one may have to make up the job's minimum."""
        pods = spec.minimum if beyond is None else task.minimum + beyond
        return max(pods, task.partition_policy.minimum) if task.partition_policy else pods

    elastic = [(task, needed) for task in spec.tasks if (needed := most_needed(task)) < task.replicas]
    part = max(1, MAX_WAITING_SPARE_PODS // max(1, len(elastic)))
    return {task.name: Allowance(needed, part) for task, needed in elastic if task.replicas > needed + part}


def due(task: Task, missing: list[int], ledger: Ledger, allowance: Allowance) -> list[int]:
    """Return those of the missing indexes, which are in order, that get pods."""
    required, pods = allowance.required, ledger.pods.items()
    waiting = sum(index >= required and not (pod.spec.node_name or pod.finished) for index, pod in pods)
    chosen = missing[: sum(index < required for index in missing) + max(0, allowance.waiting - waiting)]
    if (policy := task.partition_policy) is None:
        return chosen
    # A part of a partition could never start.
    begun = {index // policy.partition_size for index in (*chosen, *ledger.created)}
    return [index for index in missing if index // policy.partition_size in begun]
