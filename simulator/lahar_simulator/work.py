"""A piece of work to replay: a gang, when it is submitted, and how long it runs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from lahar_api import keys
from lahar_api.cluster import PriorityClass
from lahar_api.indexes import parse_indexes
from lahar_api.job import Job, Task
from lahar_api.job_defaults import defaulted
from lahar_api.meta import Object, key_of, timestamp
from lahar_api.pod import Pod, PodSpec
from lahar_api.podgroup import PodGroup
from lahar_api.priorities import priority_class_of
from lahar_api.replicas import gang_replicas, group_name
from lahar_api.run_times import annotated_seconds, running_estimate
from lahar_operator.jobs import documents
from lahar_operator.jobs.intake import validation_error
from lahar_sandbox.pod_life import RUN_TIME
from lahar_scheduler.placeholders import expects_pods

Classes = Mapping[str, PriorityClass]

KUBERNETES_SCHEDULER = "default-scheduler"


@dataclass(frozen=True, slots=True)
class Work:
    name: str
    submitted: float
    run_time: float | None  # None if nothing says when it ends.
    group: PodGroup
    pods: Iterable[Pod]  # Iterated once for each replay, so that a long log need not hold all of its pods.
    job: Job | None = None


@dataclass(frozen=True, slots=True)
class Scenario:
    start: float
    setting: list[Object]  # What is there from the start, and never ends.
    work: list[Work]
    configuration: str | None = None
    left_out: int = 0
    scheduler_names: frozenset[str] = frozenset({keys.SCHEDULER_NAME})


def classes_among(objects: Iterable[Object]) -> Classes:
    return {obj.key: obj for obj in objects if isinstance(obj, PriorityClass)}


def schedulers_of(work: Iterable[Work]) -> frozenset[str]:
    """No object says which names Lahar answers to, so every name that a gang uses is taken for one of them."""
    names = {pod.spec.scheduler_name for each in work for pod in each.pods}
    return frozenset(names - {KUBERNETES_SCHEDULER} | {keys.SCHEDULER_NAME})


def succeeded_in(job: Job, task: Task) -> set[int]:
    record = job.status.task_records.get(task.name)
    return set(parse_indexes(record.succeeded)) if record else set()


def work_of_job(job: Job, submitted: float, classes: Classes) -> Work:
    """Make the PodGroup and the pods that the job controller would."""
    created = timestamp(submitted)
    job = replace(job, metadata=replace(job.metadata, uid=job.metadata.uid or "new", creation_timestamp=created))
    document = documents.group_document(job, documents.group_spec(job, gang_replicas(job.spec, classes.get)))
    group = msgspec.convert(document, PodGroup)
    group = replace(group, metadata=replace(group.metadata, uid=group.key, creation_timestamp=created))
    pods = list(_pods_of(job, group, classes))
    return Work(job.key, submitted, run_time_of(group, job, pods), group, pods, job)


def scenario_of(objects: list[Object], now: float, configuration: str | None) -> Scenario:
    """Sort a snapshot's objects into work and its setting. A Job gets the pods that it does not have yet."""
    classes = classes_among(objects)
    groups = {obj.key: obj for obj in objects if isinstance(obj, PodGroup) and obj.status.phase != "Completed"}
    pods: dict[str, dict[str, Pod]] = {key: {} for key in groups}
    jobs: dict[str, Job] = {}
    setting = []
    for obj in objects:
        own = key_of(obj.metadata.namespace, obj.metadata.annotations.get(keys.GROUP_NAME, ""))
        if isinstance(obj, Pod) and own in groups and not obj.metadata.deleting:
            gates = tuple(gate for gate in obj.spec.scheduling_gates if gate.name != keys.QUEUE_GATE)
            pods[own][obj.key] = replace(obj, spec=replace(obj.spec, scheduling_gates=gates))
        elif isinstance(obj, Job):
            job = defaulted(obj, keys.SCHEDULER_NAME)
            if expects_pods(job) and not validation_error(job.spec):
                jobs[job.metadata.uid] = job
        elif not isinstance(obj, PodGroup) and not (isinstance(obj, Pod) and obj.metadata.deleting):
            setting.append(obj)
    work = []
    for key, group in groups.items():
        owner = group.metadata.controller
        its_job = jobs.pop(owner.uid, None) if owner else None
        to_come = {pod.key: pod for pod in _pods_of(its_job, group, classes)} if its_job else {}
        all_pods = list((to_come | pods[key]).values())
        run_time = run_time_of(group, its_job, all_pods)
        work.append(Work((its_job or group).key, group.metadata.created, run_time, group, all_pods, its_job))
    work += [work_of_job(job, job.metadata.created, classes) for job in jobs.values()]
    now = max([now, *(each.submitted for each in work)])  # The clock that took the snapshot may be behind.
    return Scenario(now, setting, work, configuration, scheduler_names=schedulers_of(work))


def run_time_of(group: PodGroup, job: Job | None, pods: list[Pod]) -> float | None:
    """The longest simulated run time of its pods, or else its estimate."""
    if simulated := [seconds for pod in pods if (seconds := annotated_seconds(pod, RUN_TIME))]:
        return max(simulated)
    return running_estimate(job, group)


def _pods_of(job: Job, group: PodGroup, classes: Classes) -> Iterator[Pod]:
    for task in job.spec.tasks:
        make = documents.pod_maker(job, task, group.metadata.name or group_name(job), forwarded=False)
        record = job.status.task_records.get(task.name)
        finished = parse_indexes(record.succeeded) | parse_indexes(record.failed) if record else set()
        for index in sorted(set(range(task.replicas)) - finished):
            pod = msgspec.convert(make(index), Pod)
            spec = replace(_without_new_claims(pod.spec, job), priority=0)
            if found := priority_class_of(spec.priority_class_name, classes):
                spec = replace(spec, priority=found.value, preemption_policy=found.preemption_policy)
            yield Pod(replace(pod.metadata, uid=pod.key), spec)


def _without_new_claims(spec: PodSpec, job: Job) -> PodSpec:
    """Claims that are made along with the job or the pod do not exist yet, and are taken to fit anywhere."""
    made = {documents.claim_name(job, position) for position, each in enumerate(job.spec.volumes) if each.volume_claim}
    claimed = (
        each for each in spec.volumes if (source := each.persistent_volume_claim) and source.claim_name not in made
    )
    return replace(spec, volumes=tuple(claimed))
