"""How many of a job's spare replicas get pods now.

Every waiting pod costs writes, and time in each attempt to place its gang. Tens of thousands of them would slow
all other tenants, and would start no sooner than pods that are made as the earlier ones get nodes.
"""

from collections.abc import Mapping

from lahar_api.job import JobSpec, Task
from lahar_api.limits import MAX_WAITING_SPARE_PODS
from lahar_operator.jobs.attempt import Ledger


def most_waiting(spec: JobSpec, gang: Mapping[str, int]) -> int:
    """Each task has a part of the limit to itself, so one whose pods fit nowhere does not hold up the others."""
    if not may_be_limited(spec):
        return spec.replicas
    return max(1, MAX_WAITING_SPARE_PODS // sum(task.replicas > gang[task.name] for task in spec.tasks))


def may_be_limited(spec: JobSpec) -> bool:
    return spec.replicas - spec.minimum > MAX_WAITING_SPARE_PODS


def due(task: Task, missing: list[int], ledger: Ledger, required: int, limit: int) -> list[int]:
    """Return those of the missing indexes, which are in order, that get pods. The first `required` always do."""
    if task.replicas - required <= limit:
        return missing
    pods = ledger.pods.items()
    waiting = sum(index >= required and not (pod.spec.node_name or pod.finished) for index, pod in pods)
    chosen = missing[: sum(index < required for index in missing) + max(0, limit - waiting)]
    if (policy := task.partition_policy) is None:
        return chosen
    # A part of a partition could never start.
    begun = {index // policy.partition_size for index in (*chosen, *ledger.created)}
    return [index for index in missing if index // policy.partition_size in begun]
