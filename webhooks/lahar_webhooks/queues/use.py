"""Whether a queue takes new work, and whether it may be deleted."""

from collections.abc import Iterator, Sequence

from lahar_api.findings import Finding
from lahar_api.job import Job
from lahar_api.job_status import AT_REST
from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_api.kinds import JOB
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import PODS, parse_amount
from lahar_api.queue import Queue
from lahar_api.wording import some_of


def job_submission_findings(name: str, lineage: Sequence[Queue], children: Sequence[str]) -> Iterator[Finding]:
    """`lineage` is the named queue and its ancestors. No queue, no lineage."""
    if name == ROOT_QUEUE:
        yield Finding("spec.queue", f"can not submit job to root queue; name a leaf queue, such as {DEFAULT_QUEUE}")
    elif not lineage:
        yield Finding("spec.queue", f"unable to find job queue {name!r}; create it first, or name another")
    else:
        yield from _not_open("job", lineage)
        if children:
            message = f"can only submit job to leaf queue, and {name} has children"
            yield Finding("spec.queue", f"{message}; name a queue below it: {some_of(children)}")


def group_submission_findings(name: str, lineage: Sequence[Queue]) -> Iterator[Finding]:
    if lineage:
        yield from _not_open("PodGroup", lineage)
    else:
        yield Finding("spec.queue", f"unable to find queue {name!r}; create it first, or name another")


def deletion_findings(
    queue: Queue, children: Sequence[str], jobs: Sequence[Job], groups: Sequence[PodGroup]
) -> Iterator[Finding]:
    """`jobs` and `groups` are those that name the queue."""
    name = queue.metadata.name
    if name in (ROOT_QUEUE, DEFAULT_QUEUE):
        yield Finding("", f"`{name}` queue can not be deleted")
        return
    if children:
        message = f"queue {name} can not be deleted because it has {len(children)} child queues: {some_of(children)}"
        yield Finding("", f"{message}; delete or move them first")
    work = [f"job {job.key}" for job in jobs if not job.metadata.deleting and job.status.state.phase not in AT_REST]
    unfinished = [group for group in groups if _unfinished_on_its_own(group)]
    work += [f"PodGroup {group.key}" for group in unfinished if _has_started(group)]
    if work:
        cause = "cannot be deleted because it has allocated Pods"
        cause = cause if allocated_pods(queue) else "can not be deleted because it has unfinished work"
        yield Finding("", f"queue {name} {cause}: {some_of(work)}; let them finish, or delete them first")
    elif unfinished:
        left = some_of([group.key for group in unfinished])
        yield Finding("", f"these PodGroups can start no pod until queue {name} exists again: {left}", warning=True)


def allocated_pods(queue: Queue) -> int:
    try:
        return parse_amount(PODS, queue.status.allocated.get(PODS, 0))
    except ValueError:
        return 0


def _unfinished_on_its_own(group: PodGroup) -> bool:
    """A Job's group counts through the Job, which it may outlive for a moment."""
    meta = group.metadata
    return group.status.phase != "Completed" and not meta.deleting and not JOB.is_target_of(meta.controller)


def _has_started(group: PodGroup) -> bool:
    return group.status.running > 0 or group.status.phase in ("Running", "Unknown")


def _not_open(noun: str, lineage: Sequence[Queue]) -> Iterator[Finding]:
    """A queue that the controller has not seen yet has the state of its parent."""
    name, decider = lineage[0].metadata.name, next((each for each in lineage if each.status.state), lineage[-1])
    if lineage[0].metadata.deleting:
        yield Finding("spec.queue", f"queue {name} is being deleted; name another")
    elif (state := decider.status.state) not in ("", "Open"):
        message = f"can only submit {noun} to queue with state `Open`, and queue `{name}` status is `{state}`"
        yield Finding("spec.queue", f"{message}; open {decider.metadata.name}, or name another queue")
