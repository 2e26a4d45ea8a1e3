"""Placeholders for a Job's pods that do not exist: those of its minimum still to come, and finished ones cleaned up.

One member counts all such pods of a task, or of a partition. Only pods that are about to be given nodes get one each.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from lahar_api.dependencies import stranded_tasks
from lahar_api.indexes import parse_indexes
from lahar_api.job import Job, Task
from lahar_api.job_status import CANNOT_CREATE, UNDER_WAY, TaskRecord
from lahar_api.keys import SCHEDULER_NAME, TASK_INDEX
from lahar_api.limits import MAX_REPLICAS, MAX_TASKS
from lahar_api.meta import ObjectMeta
from lahar_api.oversize import job_excess
from lahar_api.pod import Pod, PodSpec, pod_from_template
from lahar_api.priorities import task_class_name
from lahar_api.quantities import add_to
from lahar_api.replicas import gang_replicas, pod_labels, pod_name, with_whole_partitions
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.batches import place
from lahar_scheduler.placement.fit import View, still_fits
from lahar_scheduler.shares.limits import over_limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import ASSUMED, LEAVING, PENDING, SPENT, STUCK, SUCCEEDED, State
from lahar_scheduler.state.signatures import Signature
from lahar_scheduler.state.transaction import Transaction

# The nodes of pods that are to come are given up after so long without a new pod. While other Jobs' pods keep coming,
# the job controller is only busy, and gets longer.
PATIENCE_SECONDS = 5.0
LONGEST_WAIT_SECONDS = 120.0


class _Missing(NamedTuple):
    """Replicas of one task that have no pod, and are alike."""

    task: Task
    template: Pod
    indexes: Sequence[int]
    state: State
    surplus: int = 0  # So many of them are beyond the gang's minimum, because it ends within a partition.

    @property
    def awaited(self) -> bool:
        return self.state is PENDING and not self.task.dependencies


def is_refused(job: Job) -> bool:
    """Whether the job controller says that it cannot make the pods."""
    return job.status.state.reason in CANNOT_CREATE


def expects_pods(job: Job) -> bool:
    return job.status.state.phase in UNDER_WAY and not job.metadata.deleting


def refresh(handle: Handle, gang: Gang) -> None:
    """Make the gang's placeholders those that its Job and its pods call for."""
    cluster, placeholders, job = handle.cluster, gang.placeholders, gang.job
    placeholders.all_replicas, placeholders.stranded = {}, 0
    # A job that was started before there was such a limit goes on.
    has_started = gang.is_under_way or gang.members.placed
    placeholders.excess = next(job_excess(job.spec), None) if job and not has_started else None
    try:
        missing = list(_missing(cluster, gang, job)) if job and not placeholders.excess else []
    except ValueError:
        missing = []  # The job controller reports a malformed Job, and makes no pods for it.
    is_pipeline = job is not None and job.spec.minimum_beyond_tasks is None
    placeholders.rounded_up = sum(each.surplus for each in missing if is_pipeline and each.task.dependencies)
    placeholders.given_up &= any(each.awaited for each in missing)
    singly = not _can_be_counted(gang, missing)
    kept = (each for each in missing if not (placeholders.given_up and each.awaited))
    parts = (part for each in kept for part in _split(each, singly=singly and each.state is PENDING))
    wanted = {pod_name(job.metadata.name, each.task.name, each.indexes[0]): each for each in parts} if job else {}
    for name, old in list(placeholders.by_name.items()):
        if name not in wanted or not _stands_for(gang, old, wanted[name]):
            _remove(cluster, gang, old)
    for name, each in wanted.items():
        assert job
        _put(handle, gang, job, name, each)


def use_dry_runs(gang: Gang, dry_runs: Mapping[str, PodSpec]) -> None:
    """They count from the next `refresh`."""
    gang.placeholders.dry_runs = dry_runs


def await_again(gang: Gang) -> None:
    """Forget that its pods did not come in time."""
    gang.placeholders.given_up = False


def clear(cluster: Cluster, gang: Gang) -> None:
    """Have them all made anew."""
    for placeholder in list(gang.placeholders.by_name.values()):
        _remove(cluster, gang, placeholder)
    cluster.gangs.reconsider(gang)


def expand(cluster: Cluster, gang: Gang) -> bool:
    """Give each pending pod that is only counted a member of its own. Return whether there were any."""
    placeholders = gang.placeholders
    counted = [each for each in placeholders.indexes if each.state is PENDING]
    # All are made anew, so that they stay in the order of the tasks.
    for old in list(gang.members.pending) if counted else ():
        for index in placeholders.indexes.pop(old, None) or (old.index,):
            meta = old.pod.metadata
            name, labels = f"{meta.name.rpartition('-')[0]}-{index}", meta.labels | {TASK_INDEX: str(index)}
            pod = Pod(replace(meta, name=name, labels=labels), old.pod.spec)
            member = Member(pod, _signature(cluster, pod, like=old.signature), held_back=old.held_back)
            placeholders.by_name[name] = cluster.add_placeholder(member, gang, PENDING)
        cluster.pods.remove(old)
    return bool(counted)


def hand_over(handle: Handle, gang: Gang, pod: Member) -> None:
    """Let a pod that has come take the place of its placeholder."""
    cluster, placeholders = handle.cluster, gang.placeholders
    placeholders.awaited_since = None
    if not (placeholders.by_name or placeholders.given_up):
        return
    old = placeholders.by_name.get(pod.name)
    counted = bool(placeholders.indexes) and any(
        each.state is PENDING or pod.index in indexes for each, indexes in placeholders.indexes.items()
    )
    if (old or counted) and pod.state not in (LEAVING, STUCK):
        cluster.gangs.note_arrival(cluster.now)
        if old and old.count == 1:
            _pass_node_on(handle, gang, old, pod)
            _remove(cluster, gang, old)
    resumes = placeholders.given_up and (placeholders.by_name or gang.members.size >= gang.members.minimum.pods)
    if resumes or counted:
        cluster.gangs.stale[gang] = None


def watch_arrivals(handle: Handle, gang: Gang) -> None:
    """Stop keeping nodes for pods that do not come. A pod cannot come while the one of its name terminates."""
    cluster, placeholders = handle.cluster, gang.placeholders
    if placeholders.given_up and not gang.lifecycle.admitted:  # It must show again that it fits, to get pods at all.
        await_again(gang)
        refresh(handle, gang)
    if not (gang.lifecycle.admitted and not gang.members.terminating and placeholders.awaits_pods):
        placeholders.awaited_since = None
        return
    if (since := placeholders.awaited_since) is None:
        since = placeholders.awaited_since = cluster.now
    due = min(max(since, cluster.gangs.last_arrival), since + LONGEST_WAIT_SECONDS) + PATIENCE_SECONDS
    if cluster.now < due and not (gang.job and is_refused(gang.job)):
        cluster.changes.requeue_at(gang, due)
    else:
        placeholders.given_up, placeholders.awaited_since = True, None
        refresh(handle, gang)


def _missing(cluster: Cluster, gang: Gang, job: Job) -> Iterator[_Missing]:
    if job.spec.replicas > MAX_REPLICAS or len(job.spec.tasks) > MAX_TASKS:
        return
    templates = {task.name: _template(cluster, gang, job, task) for task in job.spec.tasks}
    minimum, stranded = gang_replicas(job.spec, cluster.priority_classes.get), stranded_tasks(job)
    most = with_whole_partitions(job.spec, minimum)
    present: dict[str, set[int]] = defaultdict(set)  # By the name without its index.
    for member in gang.members:
        if member.real and (member.state.counts or not member.state.bound):
            present[member.name.removesuffix(f"-{member.index}")].add(member.index)
    for task in job.spec.tasks:
        template, record = templates[task.name], job.status.task_records.get(task.name, TaskRecord())
        add_to(gang.placeholders.all_replicas, cluster.pods.signature_of(template).requests, task.replicas)
        there = present[f"{job.metadata.name}-{task.name}"]
        succeeded, failed = parse_indexes(record.succeeded), parse_indexes(record.failed)
        ours = template.spec.scheduler_name in cluster.scheduler_names
        made, comes = there | succeeded | failed, ours and expects_pods(job)
        to_come = _without(range(minimum[task.name] if comes else 0), made)
        further = _without(range(minimum[task.name], most[task.name] if comes else 0), made)
        if task.name in stranded:
            gang.placeholders.stranded += len(to_come)
            kinds = [(to_come, SPENT, 0)]
        elif further and task.partition_policy:
            kinds = [([*to_come, *further], PENDING, len(further))]
        else:
            kinds = [(to_come, PENDING, 0), (further, PENDING, len(further))]
        kinds.append((sorted(index for index in succeeded - there if index < task.replicas), SUCCEEDED, 0))
        kinds.append((sorted(index for index in failed - succeeded - there if index < task.replicas), SPENT, 0))
        yield from (_Missing(task, template, *kind) for kind in kinds if kind[0])


def _without(indexes: range, others: set[int]) -> Sequence[int]:
    return [index for index in indexes if index not in others] if others else indexes


def _can_be_counted(gang: Gang, missing: list[_Missing]) -> bool:
    """Counts do for a Job that has no pods yet and needs all of these, as nobody has to choose among them."""
    if gang.lifecycle.admitted or gang.assumed or any(member.real for member in gang.members):
        return False
    needed = gang.members.minimum.pods
    return not needed or sum(len(each.indexes) - each.surplus for each in missing) <= needed


def _split(missing: _Missing, *, singly: bool) -> Iterable[_Missing]:
    if singly:
        return (missing._replace(indexes=(index,)) for index in missing.indexes)
    if (policy := missing.task.partition_policy) is None:
        return (missing,)
    partitions = groupby(missing.indexes, lambda index: index // policy.partition_size)
    return (missing._replace(indexes=tuple(indexes)) for _, indexes in partitions)


def _stands_for(gang: Gang, member: Member, missing: _Missing) -> bool:
    state = member.state if member.state in (SUCCEEDED, SPENT) else PENDING
    if member.count > 1:
        same_spec = member.pod.spec == missing.template.spec
        return state is missing.state and same_spec and gang.placeholders.indexes[member] == missing.indexes
    return state is missing.state and len(missing.indexes) == 1


def _put(handle: Handle, gang: Gang, job: Job, name: str, missing: _Missing) -> None:
    """Add the placeholder, or replace one whose pod would now look different."""
    cluster, template, old = handle.cluster, missing.template, gang.placeholders.by_name.get(name)
    # A pod that is about to come is itself checked against the node that is kept for it.
    if old and (missing.state is not PENDING or (old.assumed and old.awaited) or old.pod.spec == template.spec):
        return
    labels = template.metadata.labels | pod_labels(job, missing.task, missing.indexes[0])
    meta = ObjectMeta(name, job.metadata.namespace, labels=labels, annotations=template.metadata.annotations)
    pod, count = Pod(meta, template.spec), len(missing.indexes)
    member = Member(pod, cluster.pods.signature_of(pod), count=count, held_back=not missing.awaited)
    cluster.add_placeholder(member, gang, missing.state)
    if old:
        _pass_node_on(handle, gang, old, member)
        _remove(cluster, gang, old)
    gang.placeholders.by_name[name] = member
    if count > 1:
        gang.placeholders.indexes[member] = missing.indexes
    cluster.changes.requeue(gang)


def _remove(cluster: Cluster, gang: Gang, placeholder: Member) -> None:
    del gang.placeholders.by_name[placeholder.name]
    gang.placeholders.indexes.pop(placeholder, None)
    cluster.remove_member(placeholder)


def _pass_node_on(handle: Handle, gang: Gang, placeholder: Member, member: Member) -> None:
    """Give the member the placeholder's node, if it has one. Admission may have changed the pod, so it is checked."""
    if not placeholder.assumed:
        return
    cluster, row = handle.cluster, placeholder.row
    view = View.NOW if placeholder.state is ASSUMED else View.FUTURE
    transaction = Transaction(cluster)
    transaction.move(placeholder, PENDING)
    same_requests = member.signature.requests == placeholder.signature.requests
    if (
        member.state is PENDING
        and member.signature.rules == placeholder.signature.rules
        and still_fits(handle, member, row, view)
        and (same_requests or not over_limit(gang, handle.limits_of(gang), [member]))
    ):
        place(handle, transaction, member, row, view)
        cluster.assumed.replace(placeholder, member)
    else:
        # The other placeholders would mislead in the same way, once for each pod.
        gang.placeholders.given_up |= placeholder.awaited
        cluster.assumed.drop_with(placeholder)


def _signature(cluster: Cluster, pod: Pod, like: Signature) -> Signature:
    """Replicas differ only in their labels, which matter only to rules about pods and to some plugins."""
    return cluster.pods.signature_of(pod) if like.rules or like.labels else like


def _template(cluster: Cluster, gang: Gang, job: Job, task: Task) -> Pod:
    """Claims may not exist before their pods do, so volumes are left for the pods themselves."""
    pod = pod_from_template(task.template)
    spec = gang.placeholders.dry_runs.get(task.name, pod.spec)
    class_name = task_class_name(job.spec, spec.priority_class_name)
    spec = replace(
        spec,
        volumes=(),
        priority_class_name=class_name,
        priority=cluster.priority_of(class_name),
        scheduler_name=spec.scheduler_name or job.spec.scheduler_name or SCHEDULER_NAME,
    )
    return Pod(pod.metadata, spec)
