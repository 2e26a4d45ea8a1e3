"""What is too large in a pod, a Job or a PodGroup: its work would hold up everybody else's.

Admission refuses a new Job or PodGroup for this. The scheduler applies the same limits, because it also gets plain
pods, and objects that were stored before. Each check takes one pass over the object.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lahar_api import keys, limits
from lahar_api.affinity import PodAffinityTerm, SpreadConstraint
from lahar_api.findings import Finding
from lahar_api.job import JobSpec
from lahar_api.meta import Json
from lahar_api.pod import Pod, PodSpec, pod_from_template
from lahar_api.podgroup import PodGroupSpec
from lahar_api.selectors import LabelSelector, Requirement
from lahar_api.template_cache import once_per_template

# `minResources` has a resource under up to three names, and the count of pods under two.
_MOST_MIN_RESOURCES = 3 * limits.MAX_RESOURCE_NAMES + 2
# They do not count, or a template within the limit could make pods that are past it.
_ADDED_LABELS = frozenset(
    {keys.JOB_NAME, keys.JOB_NAMESPACE, keys.QUEUE_NAME, keys.TASK_NAME, keys.TASK_INDEX, keys.PARTITION_ID}
)


def pod_excess(pod: Pod) -> Iterator[Finding]:
    spec = pod.spec
    labels = pod.metadata.labels.keys() - _ADDED_LABELS
    yield from _past("metadata.labels", len(labels), "labels", limits.MAX_LABELS)
    yield from _past("spec", _rules(spec), "pod affinity terms and spread constraints", limits.MAX_POD_RULES)
    yield from _selectors("spec", list(_requirements(spec)))
    yield from _past("spec.tolerations", len(spec.tolerations), "tolerations", limits.MAX_TOLERATIONS)
    yield from _past("spec.containers", _host_ports(spec), "host ports", limits.MAX_HOST_PORTS)
    yield from _past("spec.containers", len(_resource_names(spec)), "kinds of resource", limits.MAX_RESOURCE_NAMES)


def required_excess(spec: PodSpec) -> Iterator[Finding]:
    """The scheduler reads no more rules of a pod than the limit. It may leave out preferences, but none of these."""
    near, apart = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    count = len(near.required) + len(apart.required) + len(spec.topology_spread_constraints)
    yield from _past("spec", count, "required pod affinity terms and spread constraints", limits.MAX_POD_RULES)


def claims_excess(spec: PodSpec) -> Iterator[Finding]:
    """This is apart from `pod_excess`, which holds for all pods of a signature."""
    claims = sum(bool(volume.persistent_volume_claim or volume.ephemeral) for volume in spec.volumes)
    yield from _past("spec.volumes", claims, "claims", limits.MAX_CLAIMS)


def gang_excess(pods: Sequence[tuple[PodSpec, int]], minimum: int) -> Iterator[Finding]:
    """`pods` are the gang's distinct pods, each with its count."""
    rules = [(_rules(spec) + _host_ports(spec), count) for spec, count in pods]
    most = min(sum(each * count for each, count in rules), minimum * max((each for each, _ in rules), default=0))
    what = "pod affinity terms, spread constraints and host ports in the pods that start together"
    yield from _past("spec.tasks", most, what, limits.MAX_GANG_RULES)
    if (terms := _distinct_terms(pods)) > limits.MAX_POD_RULES:
        what = f"tests of {terms:,} distinct affinity terms and spread constraints on each of the pods"
        yield from _past("spec.tasks", terms * sum(count for _, count in pods), what, limits.MAX_TERM_TESTS)
    names = {name for spec, _ in pods for name in _resource_names(spec)}
    yield from _past("spec.tasks", len(names), "kinds of resource in all pods", limits.MAX_RESOURCE_NAMES)


def job_excess(spec: JobSpec) -> Iterator[Finding]:
    pods, size = [], 0
    yield from _past("spec.policies", len(spec.policies), "policies", limits.MAX_POLICIES)
    for position, task in enumerate(spec.tasks):
        path = f"spec.tasks[{position}]"
        yield from _past(f"{path}.policies", len(task.policies), "policies", limits.MAX_POLICIES)
        with suppress(ValueError):  # Other checks report a malformed template.
            pod_spec, pod_bytes, findings = _measured(task.template)
            pods.append((pod_spec, task.replicas))
            size += pod_bytes * task.replicas
            yield from (Finding(f"{path}.template.{each.path}", each.message) for each in findings)
    yield from gang_excess(pods, spec.minimum)
    partitions = [task.partition_policy.total_partitions for task in spec.tasks if task.partition_policy]
    for path, count, what, limit in (
        ("spec.tasks", size, "bytes of templates, counted once for each replica,", limits.MAX_JOB_BYTES),
        ("spec.tasks", sum(partitions), "partitions", limits.MAX_PARTITIONS),
        ("spec.tasks", len(partitions), "tasks with partitions", limits.MAX_SUBGROUP_POLICIES),
        ("spec.tasks", sum(len(task.dependencies) for task in spec.tasks), "dependencies", limits.MAX_DEPENDENCIES),
        ("spec.volumes", len(spec.volumes), "volumes", limits.MAX_CLAIMS),
        (
            "spec.plugins",
            sum(1 + len(each) for each in spec.plugins.values()),
            "names and arguments",
            limits.MAX_PLUGIN_ARGUMENTS,
        ),
    ):
        yield from _past(path, count, what, limit)


def group_excess(spec: PodGroupSpec) -> Iterator[Finding]:
    yield from _past("spec.minTaskMember", len(spec.min_task_member), "tasks", limits.MAX_TASKS)
    yield from _past("spec.minResources", len(spec.min_resources), "entries", _MOST_MIN_RESOURCES)
    if policies := spec.sub_group_policy:
        path = "spec.subGroupPolicy"
        yield from _past(path, len(policies), "policies", limits.MAX_SUBGROUP_POLICIES)
        tests = [test for each in policies for test in _tests(each.label_selector, each.match_label_keys)]
        yield from _selectors(path, tests)


def _past(path: str, count: int, what: str, limit: int) -> Iterator[Finding]:
    if count > limit:
        yield Finding(path, f"{count:,} {what} are past the limit of {limit:,}")


@once_per_template
def _measured(template: Json) -> tuple[PodSpec, int, tuple[Finding, ...]]:
    pod = pod_from_template(template)
    return pod.spec, len(msgspec.json.encode(template)), (*pod_excess(pod), *claims_excess(pod.spec))


def _selectors(path: str, requirements: Sequence[Sequence[str]]) -> Iterator[Finding]:
    """Each requirement is given by its values."""
    yield from _past(path, len(requirements), "requirements in selectors", limits.MAX_REQUIREMENTS)
    yield from _past(path, sum(map(len, requirements)), "values in selectors", limits.MAX_SELECTOR_VALUES)


def _requirements(spec: PodSpec) -> Iterator[Sequence[str]]:
    yield from ((value,) for value in spec.node_selector.values())
    nodes = spec.affinity.node_affinity
    required = nodes.required.node_selector_terms or () if nodes.required else ()
    for node_term in (*required, *(each.preference for each in nodes.preferred)):
        yield from _values((*node_term.match_expressions, *node_term.match_fields)) or [()]
    for term in spec.affinity.pod_terms:
        yield from _tests(term.label_selector, (*term.match_label_keys, *term.mismatch_label_keys))
        yield from _tests(term.namespace_selector, ())
        yield from [term.namespaces] if term.namespaces else ()
    for constraint in spec.topology_spread_constraints:
        yield from _tests(constraint.label_selector, constraint.match_label_keys)


def _tests(selector: LabelSelector | None, label_keys: Sequence[str]) -> Iterator[Sequence[str]]:
    yield from ((key,) for key in label_keys)
    if selector:
        yield from ((value,) for value in selector.match_labels.values())
        yield from _values(selector.match_expressions)


def _values(requirements: Iterable[Requirement]) -> list[Sequence[str]]:
    return [each.values for each in requirements]


def _distinct_terms(pods: Sequence[tuple[PodSpec, int]]) -> int:
    """Each may be about all the gang's pods. One that means "all replicas but this" differs for every replica."""
    alike: set[bytes] = set()
    per_replica = 0
    for spec, count in pods:
        alike.update(_as_written(each, each.match_label_keys) for each in spec.topology_spread_constraints)
        for term in spec.affinity.pod_terms:
            if keys.TASK_INDEX in term.mismatch_label_keys:
                per_replica += count
            else:
                alike.add(_as_written(term, (*term.match_label_keys, *term.mismatch_label_keys)))
    return len(alike) + per_replica


def _as_written(term: PodAffinityTerm | SpreadConstraint, label_keys: Sequence[str]) -> bytes:
    """Leave out the pod's own values of these keys, which the API server adds, so that pods count like a template."""
    selector, added = term.label_selector or LabelSelector(), set(label_keys)
    written = tuple(each for each in selector.match_expressions if each.key not in added)
    return msgspec.json.encode(replace(term, label_selector=LabelSelector(selector.match_labels, written)))


def _rules(spec: PodSpec) -> int:
    return len(spec.affinity.pod_terms) + len(spec.topology_spread_constraints)


def _host_ports(spec: PodSpec) -> int:
    ports = (port for container in (*spec.containers, *spec.init_containers) for port in container.ports)
    return sum(bool(port.host_port or spec.host_network) for port in ports)


def _resource_names(spec: PodSpec) -> set[str]:
    parts = (container.resources for container in (*spec.containers, *spec.init_containers))
    return {name for each in parts for name in (*each.requests, *each.limits)}
