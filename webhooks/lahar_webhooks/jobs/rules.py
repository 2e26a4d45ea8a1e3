"""The rules for a Job that need nothing but the job."""

import re
from collections.abc import Iterator
from graphlib import CycleError

from lahar_api.findings import Finding, FindingType, judge, readable, unreadable
from lahar_api.job import Job, JobSpec, Task
from lahar_api.job_outline import Outline, outline_of, without_policies
from lahar_api.limits import MAX_LABEL_LENGTH, MAX_REPLICAS, MAX_TASKS
from lahar_api.meta import DNS_SUBDOMAIN, Json
from lahar_api.oversize import job_excess
from lahar_api.plugins import names
from lahar_api.plugins.arguments import with_implied
from lahar_api.plugins.checks import plugin_findings
from lahar_api.pod import Pod, pod_from_template
from lahar_api.quantities import CPU, parse_quantity
from lahar_api.replicas import dependency_depths, pod_name
from lahar_api.requests import quota_usage
from lahar_api.wording import some_of
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.jobs.policies import policy_findings
from lahar_webhooks.run_times import duration_findings
from lahar_webhooks.topology import tier_findings

_NOT_A_DAG = "doesn't form a directed acyclic graph(DAG)"


def job_findings(job: Json, updating: bool = False) -> list[Finding]:
    """Judge a job that has its defaults. The cost does not depend on the number of replicas."""
    if too_many := _count_findings(outline_of(job) or Outline()):
        return too_many
    # A stored job that is too large can still be changed, so `update_findings` weighs the excess.
    if not updating and (past_limits := excess_findings(job)):
        return past_limits
    findings = [*judge(without_policies(job), Job, lambda read: _job(read, updating)), *policy_findings(job)]
    return list(dict.fromkeys(findings))


def hidden_by_schema(job: Json) -> bool:
    """Whether the schema, which the API server applies first, might refuse the job in words that help less."""
    outline = outline_of(job)
    if not outline:
        return False
    paths = [str(volume["mountPath"]) for volume in outline.volumes if volume.get("mountPath")]
    misspelt = any(finding.type is FindingType.NOT_SUPPORTED for finding in policy_findings(job))
    return misspelt or len(set(paths)) < len(paths) or bool(_count_findings(outline))


def limit_findings(job: Json) -> list[Finding]:
    return _count_findings(outline_of(job) or Outline()) or excess_findings(job)


def excess_findings(job: Json) -> list[Finding]:
    return list(job_excess(spec)) if (spec := readable(job.get("spec"), JobSpec)) else []


def _count_findings(outline: Outline) -> list[Finding]:
    if len(outline.tasks) > MAX_TASKS:
        return [
            Finding("spec.tasks", f"{len(outline.tasks):,} tasks are past the limit of {MAX_TASKS:,}; split the job")
        ]
    counts = [count if isinstance(count := task.get("replicas"), int) else 0 for task in outline.tasks]
    if sum(counts) > MAX_REPLICAS:
        message = f"{sum(counts):,} replicas in all are past the limit of {MAX_REPLICAS:,}; split the job"
        return [Finding(f"spec.tasks[{counts.index(max(counts))}].replicas", message)]
    return []


def _job(job: Job, updating: bool) -> Iterator[Finding]:
    spec = job.spec
    if not spec.tasks:
        yield Finding("spec.tasks", "No task specified in job spec; add at least one")
    yield from _minimums(spec, updating)
    yield from _names(job)
    for position, task in enumerate(spec.tasks):
        yield from _partitions(task, f"spec.tasks[{position}]")
        yield from _template(task, f"spec.tasks[{position}].template")
    yield from _dependencies(spec)
    yield from _volumes(spec, updating)
    yield from tier_findings(spec.network_topology, "spec.networkTopology")
    yield from duration_findings(spec.running_estimate, "spec.runningEstimate")
    yield from key_findings(job.metadata, "Job")
    yield from plugin_findings(job)


def _minimums(spec: JobSpec, updating: bool) -> Iterator[Finding]:
    # Clients match these phrases, which differ between a create and an update.
    task_rule, verb = ("must be <=", "must") if updating else ("is greater than", "should")
    for position, task in enumerate(spec.tasks):
        if task.minimum > task.replicas:
            message = f"'minAvailable' {task_rule} 'replicas' in task {task.name}: {task.minimum} > {task.replicas}"
            yield Finding(f"spec.tasks[{position}].minAvailable", f"{message}; lower it or add replicas")
    total = spec.replicas
    if spec.min_available > total:
        message = f"job 'minAvailable' {verb} not be greater than total replicas in tasks"
        yield Finding("spec.minAvailable", f"{message}: {spec.min_available} > {total}; set it to {total} or less")
    if spec.min_success and spec.min_success > total:
        message = f"{spec.min_success} is more than the {total} replicas, so the job cannot complete at this size"
        yield Finding("spec.minSuccess", message, warning=True)


def _names(job: Job) -> Iterator[Finding]:
    """The names of the job, its queue and its pods all end up in labels or host names."""
    name = job.metadata.name
    if len(name) > MAX_LABEL_LENGTH:
        yield Finding("metadata.name", f"create job with name {name} validate failed: {_too_long(name)}")
    if len(job.spec.queue) > MAX_LABEL_LENGTH:
        yield Finding("spec.queue", f"{job.spec.queue} cannot be a pod's label: {_too_long(job.spec.queue)}")
    positions: dict[str, int] = {}
    for position, task in enumerate(job.spec.tasks):
        path = f"spec.tasks[{position}].name"
        if (first := positions.setdefault(task.name, position)) != position:
            yield Finding(path, f"duplicated task name {task.name}, also in spec.tasks[{first}]; rename one")
        yield from _pod_names(job, task, position)


def _pod_names(job: Job, task: Task, position: int) -> Iterator[Finding]:
    path, last = f"spec.tasks[{position}].name", max(task.replicas - 1, 0)
    last_pod = pod_name(job.metadata.name, task.name, last)
    if len(last_pod) <= MAX_LABEL_LENGTH:
        return
    # Volcano measures the name with the task's position for an index, and so lets the later replicas through.
    fits_volcano = len(pod_name(job.metadata.name, task.name, position)) <= MAX_LABEL_LENGTH
    is_host_name = "svc" in with_implied(job.spec.plugins) and names.hostname(job, task, last) == last_pod
    if fits_volcano and not is_host_name:
        message = f"the host name of pod {last_pod} is cut to {MAX_LABEL_LENGTH} characters, and so is not unique"
        yield Finding(path, message, warning=True)
    else:
        yield Finding(path, f"create pod with name {last_pod} validate failed: {_too_long(last_pod)}")


def _too_long(name: str) -> str:
    return f"must be no more than {MAX_LABEL_LENGTH} characters; shorten it by {len(name) - MAX_LABEL_LENGTH}"


def _partitions(task: Task, path: str) -> Iterator[Finding]:
    policy = task.partition_policy
    if not policy:
        return
    size = policy.partition_size
    if task.replicas != (replicas := policy.total_partitions * size):
        message = f"'Replicas' are not equal to TotalPartitions*PartitionSize: {task.replicas} is not"
        yield Finding(f"{path}.replicas", f"{message} {policy.total_partitions} x {size}; set it to {replicas}")
    if policy.min_partitions and task.minimum != (minimum := policy.minimum):
        message = f"'MinAvailable' is not equal to MinPartitions*PartitionSize: {task.minimum} is not"
        yield Finding(f"{path}.minAvailable", f"{message} {policy.min_partitions} x {size}; set it to {minimum}")
    yield from tier_findings(policy.network_topology, f"{path}.partitionPolicy.networkTopology")


def _template(task: Task, path: str) -> Iterator[Finding]:
    """Check what Lahar itself reads of a template. The API server checks the rest, in a dry run."""
    try:
        pod = pod_from_template(task.template)
    except ValueError as error:
        yield unreadable(error, under=path)
        return
    yield from key_findings(pod.metadata, "Pod", f"{path}.metadata")
    try:
        quota_usage(pod)
        findings = list(_containers(pod, task, f"{path}.spec"))
    except ValueError as error:
        findings = [Finding(f"{path}.spec", f"in a container's resources, {error}", type=FindingType.UNREADABLE)]
    yield from findings


def _containers(pod: Pod, task: Task, path: str) -> Iterator[Finding]:
    for field, containers in (("containers", pod.spec.containers), ("initContainers", pod.spec.init_containers)):
        for position, container in enumerate(containers):
            here = f"{path}.{field}[{position}]"
            if container.image != container.image.strip():  # Kubernetes refuses this in a pod, but not in a template.
                yield Finding(f"{here}.image", f"{container.image!r} must not have leading or trailing whitespace")
            if task.topology_policy in (None, "none"):
                continue
            cpu = (container.resources.limits | container.resources.requests).get(CPU, 0)
            if (cores := parse_quantity(cpu)) <= 0 or cores.denominator != 1:
                message = f"the cpu request isn't an integer: {cpu}; topologyPolicy {task.topology_policy} needs"
                yield Finding(f"{here}.resources.requests.cpu", f"{message} 1 or more whole CPUs")


def _dependencies(spec: JobSpec) -> Iterator[Finding]:
    if not any(task.depends_on for task in spec.tasks):
        return
    positions = {task.name: position for position, task in enumerate(spec.tasks)}
    choices = some_of(list(positions))
    for position, task in enumerate(spec.tasks):
        path = f"spec.tasks[{position}].dependsOn"
        seen = set()
        for index, name in enumerate(task.dependencies):
            if name not in positions:
                yield Finding(f"{path}.name[{index}]", f"{_NOT_A_DAG}: no task is named {name!r}; there are {choices}")
            elif name in seen:
                yield Finding(f"{path}.name[{index}]", f"{_NOT_A_DAG}: {name!r} is listed twice; keep one")
            seen.add(name)
        if task.depends_on and task.depends_on.iteration not in ("", "any", "all"):
            message = f"{task.depends_on.iteration!r} is neither any nor all, and counts as all"
            yield Finding(f"{path}.iteration", message, warning=True)
    try:
        dependency_depths(spec)
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"{_NOT_A_DAG}: {' waits for '.join(cycle)}; remove one of these"
        yield Finding(f"spec.tasks[{positions[cycle[0]]}].dependsOn.name", message)


def _volumes(spec: JobSpec, updating: bool) -> Iterator[Finding]:
    positions: dict[str, int] = {}
    for position, volume in enumerate(spec.volumes):
        path, name = f"spec.volumes[{position}]", volume.volume_claim_name
        if (first := positions.setdefault(volume.mount_path, position)) != position:
            message = f"duplicated mountPath {volume.mount_path}, also in spec.volumes[{first}]; change one"
            yield Finding(f"{path}.mountPath", message)
        if volume.volume_claim is None and not name:
            message = "either VolumeClaim or VolumeClaimName must be specified; name a claim, or give one's spec"
            yield Finding(path, message)
        # The controller adds the name of the claim that it has made.
        if volume.volume_claim is not None and name and not updating:
            message = f"If you want to use an existing PVC, {name}, remove volumeClaim; for a new one, remove the name"
            yield Finding(path, message)
        if name and not re.fullmatch(DNS_SUBDOMAIN, name):
            yield Finding(f"{path}.volumeClaimName", f"invalid VolumeClaimName {name!r}; use only a-z, 0-9, - and .")
