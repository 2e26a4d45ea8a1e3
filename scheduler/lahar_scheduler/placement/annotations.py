"""Annotations that steer placement but cannot take effect."""

from collections.abc import Iterator, Sequence

from lahar_scheduler.placement.fullness import own_strategy
from lahar_scheduler.placement.task_topology import relations_of
from lahar_scheduler.policy import Policy
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.shapes import STRATEGY_TYPE


def ignored_annotations(policy: Policy, gang: Gang, members: Sequence[Member]) -> Iterator[str]:
    """Say which of the gang's annotations, or of these members', were ignored, and why."""
    try:
        if relations_of(gang) and not (policy.scores.task_topology or policy.pods_by_bucket):
            yield "the task-topology annotations are ignored: the scheduler's configuration lacks that plugin"
    except ValueError as error:
        yield f"the task-topology annotations are ignored: {error}"
    for shape in {member.shape.strategy: member.shape for member in members}.values():
        try:
            if own_strategy(shape) and not policy.scores.strategy_fit:
                yield f"{STRATEGY_TYPE} is ignored: the scheduler's configuration lacks resource-strategy-fit"
        except ValueError as error:
            yield f"the resource-strategy annotations are ignored: {error}"
