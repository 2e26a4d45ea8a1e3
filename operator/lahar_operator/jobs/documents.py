"""The PodGroup, pods and claims that a job asks for."""

import hashlib
from collections.abc import Callable

from lahar_api import keys
from lahar_api.devices import SAME_DEVICES
from lahar_api.job import HOST_DNS_POLICY, Job, PartitionPolicy, Task
from lahar_api.kinds import JOB
from lahar_api.meta import Json, to_json, without_nulls
from lahar_api.people import HELD_BY, TOP
from lahar_api.podgroup import PodGroupSpec, SubGroupPolicy
from lahar_api.priorities import task_class_name
from lahar_api.quantities import Amounts, add_to, format_amounts
from lahar_api.replicas import group_name, pod_labels, pod_name
from lahar_api.requests import template_usage
from lahar_api.selectors import LabelSelector
from lahar_operator.jobs.attempt import JOB_VERSION

FORWARDING = "volcano.sh/job-forwarding"
_TEMPLATE_UID = "volcano.sh/template-uid"
_NUMA_POLICY = "volcano.sh/numa-topology-policy"
# kubectl's copy of the whole job says nothing about its PodGroup; the others are the scheduler's own notes.
_NOT_FOR_THE_GROUP = ("kubectl.kubernetes.io/last-applied-configuration", keys.RELEASED_PODS, keys.ANCHOR)
_READ_FROM_THE_JOB = (HELD_BY, TOP, SAME_DEVICES)  # A copy would go out of date.


def group_spec(job: Job, gang: dict[str, int]) -> PodGroupSpec:
    """`gang` is how many replicas of each task make up `minAvailable`."""
    spec = job.spec
    needed: Amounts = {}
    for task in spec.tasks:
        if gang[task.name]:
            add_to(needed, template_usage(task.template), gang[task.name])
    partitions = tuple(
        SubGroupPolicy(
            name=task.name,
            sub_group_size=policy.partition_size,
            min_sub_groups=_partitions_needed(task, policy, gang[task.name]),
            label_selector=LabelSelector(match_labels={keys.TASK_NAME: task.name}),
            match_label_keys=(keys.PARTITION_ID,),
            network_topology=policy.network_topology,
        )
        for task in spec.tasks
        if (policy := task.partition_policy)
    )
    return PodGroupSpec(
        min_member=spec.minimum,
        min_task_member={task.name: task.minimum for task in spec.tasks},
        min_resources=format_amounts(needed),
        queue=spec.queue,
        priority_class_name=spec.priority_class_name,
        network_topology=spec.network_topology,
        sub_group_policy=partitions,
    )


def _partitions_needed(task: Task, policy: PartitionPolicy, in_gang: int) -> int:
    """A later task has no pods until the gang has started, so the gang cannot wait for more than it holds room for."""
    return min(policy.min_partitions, in_gang // policy.partition_size) if task.dependencies else policy.min_partitions


def group_document(job: Job, spec: PodGroupSpec) -> Json:
    left_out = (*_NOT_FOR_THE_GROUP, *_READ_FROM_THE_JOB)
    annotations = {key: value for key, value in job.metadata.annotations.items() if key not in left_out}
    metadata = JOB.metadata_under(job, group_name(job)) | {"labels": job.metadata.labels, "annotations": annotations}
    return {"metadata": metadata, "spec": to_json(spec)}


def claim_name(job: Job, position: int) -> str:
    return job.spec.volumes[position].volume_claim_name or own_claim_name(job, position)


def own_claim_name(job: Job, position: int) -> str:
    """It follows from the job's UID, so a crash cannot leave a second claim and a namesake cannot inherit this one."""
    return f"{job.metadata.name}-pvc-{_suffix(job, position)}"


def claim_document(job: Job, position: int) -> Json:
    return {
        "metadata": JOB.metadata_under(job, own_claim_name(job, position)),
        "spec": job.spec.volumes[position].volume_claim,
    }


def pod_maker(job: Job, task: Task, group: str, *, forwarded: bool) -> Callable[[int], Json]:
    """Return a function from an index to its pod. The pods share parts, so must not be changed in place."""
    template = without_nulls(task.template)
    given, spec = template.get("metadata", {}), _pod_spec(job, template.get("spec", {}))
    meta = job.metadata
    marks = {FORWARDING: "true"} if forwarded else {}
    labels = given.get("labels", {}) | marks | _pick(meta.labels, keys.PREEMPTABLE, keys.COOLDOWN_TIME)
    budget = keys.JDB_MIN_AVAILABLE if keys.JDB_MIN_AVAILABLE in meta.annotations else keys.JDB_MAX_UNAVAILABLE
    annotations = {
        **given.get("annotations", {}),
        **marks,
        **_pick(meta.annotations, keys.PREEMPTABLE, keys.COOLDOWN_TIME, keys.REVOCABLE_ZONE, budget),
        **({_NUMA_POLICY: task.topology_policy} if task.topology_policy else {}),
        keys.JOB_NAME: meta.name,
        keys.QUEUE_NAME: job.spec.queue,
        keys.TASK_NAME: task.name,
        keys.GROUP_NAME: group,
        JOB_VERSION: str(job.status.version),
        keys.RETRY_COUNT: str(job.status.retry_count),
        _TEMPLATE_UID: f"{meta.name}-{task.name}",
    }
    shared = _pick(given, "finalizers") | JOB.metadata_under(job, "")

    def make(index: int) -> Json:
        metadata = shared | {
            "name": pod_name(meta.name, task.name, index),
            "labels": labels | pod_labels(job, task, index),
            "annotations": annotations | {keys.TASK_INDEX: str(index)},
        }
        return {"metadata": metadata, "spec": spec}

    return make


def _pod_spec(job: Job, given: Json) -> Json:
    spec: Json = given | {"schedulerName": given.get("schedulerName") or job.spec.scheduler_name}
    if class_name := task_class_name(job.spec, spec.get("priorityClassName")):
        spec["priorityClassName"] = class_name
    if spec.get("hostNetwork") and not spec.get("dnsPolicy"):
        spec["dnsPolicy"] = HOST_DNS_POLICY
    volumes: dict[str, Json] = {}
    mounts = []
    for position, volume in enumerate(job.spec.volumes):
        claim = claim_name(job, position)
        if claim not in volumes:
            # A volume's name is a DNS label, which a job's name need not be.
            name = f"{job.metadata.name.replace('.', '-')[:50]}-{_suffix(job, position)}"
            volumes[claim] = {"name": name, "persistentVolumeClaim": {"claimName": claim}}
            mounts.append({"name": name, "mountPath": volume.mount_path})
    if mounts:
        spec["volumes"] = [*spec.get("volumes", ()), *volumes.values()]
        spec["containers"] = [
            container | {"volumeMounts": [*container.get("volumeMounts", ()), *mounts]}
            for container in spec.get("containers", ())
        ]
    return spec


def _pick(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if name in source}


def _suffix(job: Job, position: int) -> str:
    return hashlib.sha256(f"{job.metadata.uid}/{position}".encode()).hexdigest()[:12]
