"""Stand-ins for a Job's pods that do not exist: those of its minimum still to come, and finished ones cleaned up."""

from collections.abc import Iterator

from msgspec.structs import replace

from lahar_api.dependencies import stranded_tasks
from lahar_api.indexes import parse_indexes
from lahar_api.job import Job, Task
from lahar_api.job_status import CANNOT_CREATE, UNDER_WAY, TaskRecord
from lahar_api.keys import SCHEDULER_NAME
from lahar_api.limits import MAX_REPLICAS, MAX_TASKS
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod, pod_from_template
from lahar_api.quantities import add_to
from lahar_api.replicas import gang_replicas, pod_labels, pod_name
from lahar_scheduler import holds
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import PENDING, SPENT, SUCCEEDED, Member, State

# Room for pods that are to come is given up after so long without a new one. While other Jobs' pods keep coming,
# the job controller is only busy, and gets longer.
PATIENCE_SECONDS = 5.0
LONGEST_WAIT_SECONDS = 120.0


def is_refused(job: Job) -> bool:
    """Whether the job controller says that it cannot make the pods."""
    return job.status.state.reason in CANNOT_CREATE


def expects_pods(job: Job) -> bool:
    return job.status.state.phase in UNDER_WAY and not job.metadata.deleting


def refresh(cluster: Cluster, gang: Gang) -> None:
    """Make the gang's stand-ins those that its Job and its pods call for."""
    try:
        wanted = {pod.metadata.name: (pod, state, held_back) for pod, state, held_back in _wanted(cluster, gang)}
    except ValueError:
        wanted = {}  # The job controller reports a malformed Job, and makes no pods for it.
    awaits = any(state is PENDING and not held_back for _, state, held_back in wanted.values())
    if gang.stalled:
        wanted = {name: entry for name, entry in wanted.items() if entry[1] is not PENDING or entry[2]}
    gang.stalled = gang.stalled and awaits
    for name, stand_in in list(gang.stand_ins.items()):
        state = stand_in.state if stand_in.state in (SUCCEEDED, SPENT) else PENDING
        if name not in wanted or wanted[name][1] is not state:
            remove(cluster, gang, stand_in)
    for name, (pod, state, held_back) in wanted.items():
        old = gang.stand_ins.get(name)
        # A pod that is about to come is itself checked against the room that is held for it.
        if old and (old.pod.spec == pod.spec or state is not PENDING or (old.hold and old.awaited)):
            continue
        stand_in = Member(pod, cluster.shape_of(pod), held_back=held_back or state is not PENDING)
        cluster.add(stand_in, gang)
        cluster.move(stand_in, state)
        if old:
            if old.hold:
                holds.pass_on(cluster, gang, old, stand_in)
            remove(cluster, gang, old)
        gang.stand_ins[name] = stand_in
        cluster.touch(gang)


def remove(cluster: Cluster, gang: Gang, stand_in: Member) -> None:
    if stand_in.hold:
        holds.drop(cluster, gang, stand_in.hold)
    del gang.stand_ins[stand_in.name]
    cluster.remove(stand_in)
    cluster.touch(gang)


def watch_arrivals(cluster: Cluster, gang: Gang) -> None:
    """Stop keeping room for pods that do not come. A pod cannot come while the one of its name terminates."""
    if not (gang.admitted and not gang.terminating and any(each.awaited for each in gang.stand_ins.values())):
        gang.awaited_since = None
        return
    if gang.awaited_since is None:
        gang.awaited_since = cluster.now
    busy_until = min(max(gang.awaited_since, cluster.last_arrival), gang.awaited_since + LONGEST_WAIT_SECONDS)
    if cluster.now < busy_until + PATIENCE_SECONDS and not (gang.job and is_refused(gang.job)):
        cluster.alarms.set(("turn", gang.key), busy_until + PATIENCE_SECONDS)
    else:
        gang.stalled, gang.awaited_since = True, None
        refresh(cluster, gang)


def _wanted(cluster: Cluster, gang: Gang) -> Iterator[tuple[Pod, State, bool]]:
    job = gang.job
    gang.all_replicas, gang.stranded = {}, 0
    if job is None or job.spec.replicas > MAX_REPLICAS or len(job.spec.tasks) > MAX_TASKS:
        return
    templates = {task.name: _template(cluster, job, task) for task in job.spec.tasks}
    minimum = gang_replicas(job.spec, cluster.priority_classes.get)
    present = {
        member.name for member in gang.members if member.real and (member.state.counts or not member.state.bound)
    }
    stranded = stranded_tasks(job)
    for task in job.spec.tasks:
        template, record = templates[task.name], job.status.task_records.get(task.name, TaskRecord())
        add_to(gang.all_replicas, cluster.shape_of(template).requests, task.replicas)
        ours = template.spec.scheduler_name in cluster.scheduler_names
        states = dict.fromkeys(range(minimum[task.name] if ours and expects_pods(job) else 0), PENDING)
        states |= dict.fromkeys(parse_indexes(record.failed), SPENT) | dict.fromkeys(
            parse_indexes(record.succeeded), SUCCEEDED
        )
        for index, state in states.items():
            if index < task.replicas and (name := pod_name(job.metadata.name, task.name, index)) not in present:
                labels = template.metadata.labels | pod_labels(job, task, index)
                meta = ObjectMeta(
                    name, job.metadata.namespace, labels=labels, annotations=template.metadata.annotations
                )
                is_stranded = state is PENDING and task.name in stranded
                gang.stranded += is_stranded
                yield Pod(meta, template.spec), SPENT if is_stranded else state, bool(task.dependencies)


def _template(cluster: Cluster, job: Job, task: Task) -> Pod:
    """Claims may not exist before their pods do, so volumes are left for the pods themselves."""
    pod = pod_from_template(task.template)
    spec = cluster.admitted.get(job.metadata.uid, {}).get(task.name, pod.spec)
    class_name = spec.priority_class_name or job.spec.priority_class_name
    spec = replace(
        spec,
        volumes=(),
        priority_class_name=class_name,
        priority=cluster.priority_of(class_name),
        scheduler_name=spec.scheduler_name or job.spec.scheduler_name or SCHEDULER_NAME,
    )
    return Pod(pod.metadata, spec)
