"""The pod that a dry run sends for a task, and what of the reply holds for every job with that template. No I/O."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from lahar_api import keys
from lahar_api.affinity import PodAffinity, PodAffinityTerm, SpreadConstraint
from lahar_api.job import Job, Task
from lahar_api.meta import Json
from lahar_api.pod import Container, Pod, PodSpec, Resources, pod_from_template
from lahar_api.replicas import group_name
from lahar_operator.jobs.documents import pod_maker
from lahar_operator.plugins.pipeline import JobPlugins
from lahar_scheduler.direct_start import can_start_directly

T = TypeVar("T")

_LABELS_OF_ONE_JOB = frozenset({keys.JOB_NAME, keys.TASK_INDEX, keys.PARTITION_ID})


class Admission(NamedTuple):
    """What admission makes of any pod of a template: its spec, and the labels and annotations that it sets."""

    spec: PodSpec
    labels: dict[str, str]
    annotations: dict[str, str]


def signature(job: Job, task: Task) -> str:
    """Tasks with the same signature have pods that differ only in what follows from their job's name and size."""
    spec = job.spec
    parts = job.metadata.namespace, task.name, task.template, spec.plugins
    settings = spec.queue, spec.scheduler_name, spec.priority_class_name, [each.mount_path for each in spec.volumes]
    return hashlib.sha256(msgspec.json.encode((parts, settings), order="deterministic")).hexdigest()


def sample_pod(job: Job, task: Task) -> Json:
    """Return the task's first pod. The API server chooses its name, because a dry run fails on one that is taken."""
    pod = JobPlugins(job).apply(pod_maker(job, task, group_name(job), forwarded=False)(0), task, 0)
    metadata = dict(pod["metadata"])
    metadata["generateName"] = f"{metadata.pop('name')}-"
    return pod | {"metadata": metadata}


def without_amounts(pod: Json) -> Json:
    """Return the pod with its containers' amounts at zero. A used-up quota admits that, and their names still show."""

    def emptied(container: Json) -> Json:
        given = container.get("resources", {})
        zeros = {part: dict.fromkeys(given[part], "0") for part in ("requests", "limits") if part in given}
        return container | {"resources": given | zeros}

    spec = pod["spec"]
    emptied_parts = {part: [*map(emptied, spec[part])] for part in ("containers", "initContainers") if part in spec}
    return pod | {"spec": spec | emptied_parts}


def with_amounts(admitted: Pod, pod: Json) -> Pod:
    """Put back what `without_amounts` took from the pod."""
    spec = pod_from_template(pod).spec
    stated = {container.name: container.resources for container in spec.containers + spec.init_containers}

    def filled(container: Container) -> Container:
        own, got = stated.get(container.name, Resources()), container.resources
        # A limit without a request is also the request.
        return replace(
            container, resources=Resources(got.requests | own.limits | own.requests, got.limits | own.limits)
        )

    containers, init_containers = (
        tuple(map(filled, each)) for each in (admitted.spec.containers, admitted.spec.init_containers)
    )
    return replace(admitted, spec=replace(admitted.spec, containers=containers, init_containers=init_containers))


def for_any_job(admitted: Pod, task: Task) -> Pod:
    """Leave out what holds only for the one pod: its node, its gates, its volumes, and selectors of its own job."""
    template, spec = pod_from_template(task.template), admitted.spec
    own, got = template.spec.affinity, spec.affinity
    affinity = replace(
        got,
        pod_affinity=_general_affinity(own.pod_affinity, got.pod_affinity),
        pod_anti_affinity=_general_affinity(own.pod_anti_affinity, got.pod_anti_affinity),
    )
    spread = _general(template.spec.topology_spread_constraints, spec.topology_spread_constraints, lambda each: each)
    spec = replace(
        spec,
        node_name=template.spec.node_name,
        scheduling_gates=template.spec.scheduling_gates,
        volumes=(),
        affinity=affinity,
        topology_spread_constraints=spread,
    )
    return Pod(template.metadata, spec)


def admission_of(sample: Json, admitted: Pod, task: Task) -> Admission | None:
    """Return None if such pods cannot start directly, or if `for_any_job` leaves out something that they need."""
    spec, given, got = for_any_job(admitted, task).spec, sample["metadata"], admitted.metadata
    if admitted.spec.node_name or not can_start_directly(admitted.spec) or _rules_in(spec) != _rules_in(admitted.spec):
        return None
    return Admission(
        spec,
        dict(got.labels.items() - given["labels"].items()),
        dict(got.annotations.items() - given["annotations"].items()),
    )


def _rules_in(spec: PodSpec) -> int:
    affinities = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    return len(spec.topology_spread_constraints) + sum(len(each.required) + len(each.preferred) for each in affinities)


def _general_affinity(own: PodAffinity, admitted: PodAffinity) -> PodAffinity:
    general = PodAffinity(
        _general(own.required, admitted.required, lambda term: term),
        _general(own.preferred, admitted.preferred, lambda term: term.pod_affinity_term),
    )
    # msgspec omits only the default object itself. An equal copy would give the pod another signature in the scheduler.
    return admitted if general == admitted else general


def _general(
    own: tuple[T, ...], admitted: tuple[T, ...], term_of: Callable[[T], PodAffinityTerm | SpreadConstraint]
) -> tuple[T, ...]:
    return own + tuple(each for each in admitted if each not in own and not _is_particular(term_of(each)))


def _is_particular(term: PodAffinityTerm | SpreadConstraint) -> bool:
    """The API server writes the pod's own values of `matchLabelKeys` into the selector."""
    if term.match_label_keys or (isinstance(term, PodAffinityTerm) and term.mismatch_label_keys):
        return True
    selector = term.label_selector
    selected = (*selector.match_labels, *(each.key for each in selector.match_expressions)) if selector else ()
    return not _LABELS_OF_ONE_JOB.isdisjoint(selected)
