"""Jobs that have run, on Lahar or on Slurm, as gangs to replay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lahar_api import keys
from lahar_api.cluster import PriorityClass
from lahar_api.finished_jobs import FinishedJob
from lahar_api.meta import Object, ObjectMeta, timestamp
from lahar_api.node import Node
from lahar_api.people import SUBMITTED_BY
from lahar_api.pod import Container, Pod, PodSpec, Resources
from lahar_api.podgroup import PodGroup, PodGroupSpec
from lahar_api.quantities import MEMORY, Amounts, add_to, format_amounts, parse_amounts
from lahar_api.queue import Queue
from lahar_api.run_times import RUNNING_ESTIMATE
from lahar_simulator.admitting import Note
from lahar_simulator.work import Classes, Scenario, Work, classes_among


@dataclass(frozen=True, slots=True)
class _Pods:
    group: ObjectMeta
    specs: Sequence[tuple[int, PodSpec]]

    def __iter__(self) -> Iterator[Pod]:
        annotations = {keys.GROUP_NAME: self.group.name}
        for index, spec in enumerate(spec for count, spec in self.specs for _ in range(count)):
            name = f"{self.group.name}-{index}"
            yield Pod(ObjectMeta(name, self.group.namespace, uid=name, annotations=annotations), spec)


def with_history(scenario: Scenario, jobs: Sequence[FinishedJob], note: Note) -> Scenario:
    """The first is submitted as the replay starts. Queues and PriorityClasses that no file gives are added."""
    latest = {job.uid: job for job in jobs}.values()  # Exports overlap.
    ran = [job for job in latest if job.run_seconds and any(pods.count for pods in job.pods)]
    ran.sort(key=lambda job: job.submitted.timestamp())
    has_memory = any(MEMORY in obj.status.allocatable for obj in scenario.setting if isinstance(obj, Node))
    if not has_memory and any(MEMORY in pods.requests for job in ran for pods in job.pods):
        note("The jobs' memory is left out, as no node has any; --node-size can give them some.")
    setting = list(({(type(obj), obj.key): obj for obj in (*_named_by(ran), *scenario.setting)}).values())
    classes, shift = classes_among(setting), scenario.start - ran[0].submitted.timestamp() if ran else 0
    # Ties go by name, so these keep the order of the history.
    work = [_work(job, f"h-{number:08}", shift, classes, has_memory=has_memory) for number, job in enumerate(ran)]
    left_out = scenario.left_out + len(latest) - len(ran)
    return replace(scenario, setting=setting, work=scenario.work + work, left_out=left_out)


def _named_by(jobs: Sequence[FinishedJob]) -> Iterator[Object]:
    for name in sorted({job.queue for job in jobs}):
        yield Queue(ObjectMeta(name, uid=name))
    for name, value in {job.priority_class_name: job.priority for job in jobs if job.priority_class_name}.items():
        yield PriorityClass(ObjectMeta(name, uid=name), value=value)


def _work(job: FinishedJob, name: str, shift: float, classes: Classes, *, has_memory: bool) -> Work:
    submitted = job.submitted.timestamp() + shift
    notes = {SUBMITTED_BY: job.user} | (
        {RUNNING_ESTIMATE: f"{job.estimate_seconds:.3f}s"} if job.estimate_seconds else {}
    )
    meta = ObjectMeta(name, job.namespace, name, creation_timestamp=timestamp(submitted), annotations=notes)
    priority = classes[job.priority_class_name].value if job.priority_class_name else None
    members = lacking = min(max(job.min_available, 1), sum(pods.count for pods in job.pods))
    specs = []
    needed: Amounts = {}
    for pods in job.pods:
        requests = {key: amount for key, amount in pods.requests.items() if has_memory or key != MEMORY}
        containers = (Container("main", resources=Resources(requests)),)
        specs.append((pods.count, PodSpec(containers, scheduler_name=keys.SCHEDULER_NAME, priority=priority)))
        add_to(needed, parse_amounts(requests), min(pods.count, lacking))
        lacking -= min(pods.count, lacking)
    spec = PodGroupSpec(members, {}, format_amounts(needed), job.queue, job.priority_class_name)
    return Work(f"job {job.name}", submitted, job.run_seconds, PodGroup(meta, spec), _Pods(meta, specs))
