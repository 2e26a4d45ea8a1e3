"""Job: tasks of pods that run as one gang."""

from typing import Annotated, Literal

from msgspec import Meta

from lahar_api.job_status import FINAL, JobStatus
from lahar_api.keys import DEFAULT_QUEUE
from lahar_api.meta import Count, Int32, Label, Model, Object, OpenObject, Positive, Subdomain, doc
from lahar_api.podgroup import NetworkTopology

DEFAULT_MAX_RETRY = 3
HOST_DNS_POLICY = "ClusterFirstWithHostNet"  # The default for a template with hostNetwork.
# Volumes merge one by one, so the claim names that the controller fills in never conflict with a server-side apply.
_BY_MOUNT_PATH = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["mountPath"]}

Action = Literal[
    "AbortJob",
    "RestartJob",
    "RestartTask",
    "RestartPod",
    "RestartPartition",
    "TerminateJob",
    "CompleteJob",
    "ResumeJob",
]
PARTIAL_RESTARTS = ("RestartTask", "RestartPod", "RestartPartition")
Trigger = Literal[
    "*",
    "PodPending",
    "PodRunning",
    "PodFailed",
    "PodEvicted",
    "Unknown",
    "TaskCompleted",
    "OutOfSync",
    "CommandIssued",
    "JobUpdated",
    "TaskFailed",
]


class LifecyclePolicy(Model, frozen=True):
    action: Annotated[Action | None, doc("What to do.")] = None
    event: Annotated[Trigger | None, doc("The event that sets it off.")] = None
    events: Annotated[tuple[Trigger, ...], doc("More events, any of which sets it off.")] = ()
    exit_code: Annotated[Int32 | None, doc("A failed pod's exit code that sets it off, in place of events.")] = None
    timeout: Annotated[str, doc("Act only if the cause lasts this long, such as 5m.")] = ""

    @property
    def triggers(self) -> tuple[Trigger, ...]:
        return (self.event, *self.events) if self.event else self.events


class Volume(Model, frozen=True):
    mount_path: Annotated[str, Meta(min_length=1, pattern="^[^:]*$"), doc("Where every container mounts it. No colon.")]
    volume_claim_name: Annotated[str, Meta(max_length=253), doc("An existing PersistentVolumeClaim.")] = ""
    volume_claim: Annotated[OpenObject | None, doc("The spec of a claim to create for the job.")] = None


class DependsOn(Model, frozen=True):
    name: Annotated[tuple[str, ...], doc("Tasks that must be ready before this one's pods are created.")] = ()
    iteration: Annotated[str, doc("any: one of them is enough. Otherwise all are needed.")] = ""


class PartitionPolicy(Model, frozen=True):
    total_partitions: Annotated[Positive, doc("How many partitions the replicas form.")]
    partition_size: Annotated[Positive, doc("Replicas in each partition.")]
    min_partitions: Annotated[Count, doc("Whole partitions that the job needs to start.", default=0)] = 0
    network_topology: Annotated[NetworkTopology | None, doc("How close together each partition must be.")] = None

    @property
    def minimum(self) -> int:
        """In pods."""
        return self.min_partitions * self.partition_size


class Task(Model, frozen=True):
    name: Annotated[Label, doc("Name of the task; default<position> if absent.")] = ""
    replicas: Annotated[Count, doc("How many pods it runs.")] = 0
    min_available: Annotated[
        Count | None, doc("Pods that must start together, and succeed. By default its minimum partitions, or all.")
    ] = None
    max_retry: Annotated[Count, doc("Container restarts in the task that raise TaskFailed; 3 by default.")] = 0
    template: Annotated[OpenObject, doc("The pod template.")] = {}
    policies: Annotated[tuple[LifecyclePolicy, ...], doc("Reactions to its pods' events, tried before the job's.")] = ()
    topology_policy: Annotated[
        Literal["none", "best-effort", "restricted", "single-numa-node"] | None,
        doc("NUMA policy, passed to the pods as an annotation. The scheduler does not act on it."),
    ] = None
    depends_on: Annotated[DependsOn | None, doc("Holds its pods back until other tasks are ready.")] = None
    partition_policy: Annotated[PartitionPolicy | None, doc("Splits its replicas into groups that start whole.")] = None

    @property
    def minimum(self) -> int:
        """`minAvailable`, or its default."""
        if self.min_available is not None:
            return self.min_available
        return (self.partition_policy and self.partition_policy.minimum) or self.replicas

    @property
    def dependencies(self) -> tuple[str, ...]:
        return self.depends_on.name if self.depends_on else ()


def default_task_name(position: int) -> str:
    return f"default{position}"


class JobSpec(Model, frozen=True):
    tasks: Annotated[tuple[Task, ...], doc("The kinds of pod that the job runs. At least one.")] = ()
    min_available: Annotated[
        Count, doc("Pods that must start together, and succeed. By default the sum of the tasks' minAvailable.")
    ] = 0
    min_success: Annotated[Positive | None, doc("The job completes as soon as this many pods have succeeded.")] = None
    queue: Annotated[Subdomain, doc("The leaf queue that it is counted in.", default=DEFAULT_QUEUE)] = DEFAULT_QUEUE
    scheduler_name: Annotated[str, Meta(max_length=63), doc("The scheduler for pods whose template names none.")] = ""
    priority_class_name: Annotated[Subdomain, doc("Ranks the job, and pods whose template names no class.")] = ""
    max_retry: Annotated[Count, doc("Attempts before the job fails.", default=DEFAULT_MAX_RETRY)] = DEFAULT_MAX_RETRY
    ttl_seconds_after_finished: Annotated[Count | None, doc("Deletes the job this long after it has finished.")] = None
    running_estimate: Annotated[str, doc("How long it expects to run, such as 2h30m.")] = ""
    plugins: Annotated[dict[str, tuple[str, ...]], doc("Job plugins by name, each with its arguments.")] = {}
    policies: Annotated[tuple[LifecyclePolicy, ...], doc("Reactions to events of the job and its pods.")] = ()
    volumes: Annotated[tuple[Volume, ...], doc("Claims that every pod mounts.", **_BY_MOUNT_PATH)] = ()
    network_topology: Annotated[NetworkTopology | None, doc("How close together the pods must be.")] = None

    @property
    def replicas(self) -> int:
        return sum(task.replicas for task in self.tasks)

    @property
    def minimum(self) -> int:
        """`minAvailable`, or its default."""
        return self.min_available or sum(task.minimum for task in self.tasks)

    @property
    def minimum_beyond_tasks(self) -> int | None:
        """What the minimum adds to the sum of the tasks'. None if it is below that sum, and so sets theirs aside."""
        beyond = self.minimum - sum(task.minimum for task in self.tasks)
        return beyond if beyond >= 0 else None

    @property
    def restarts_in_part(self) -> bool:
        """Whether any policy replaces some pods while the others run on."""
        policies = (*self.policies, *(policy for task in self.tasks for policy in task.policies))
        return any(policy.action in PARTIAL_RESTARTS for policy in policies)


class Job(Object, frozen=True):
    """A batch job: tasks of pods that start as one gang, wait in a queue, and restart by policy."""

    spec: Annotated[JobSpec, doc("What to run.")] = JobSpec()
    status: Annotated[JobStatus, doc("How it is going.")] = JobStatus()

    @property
    def is_under_way(self) -> bool:
        """Whether it has run, and has not ended or been aborted since. A restart does not make it new work."""
        if self.status.state.phase not in ("Pending", "Running", "Restarting") or self.metadata.deleting:
            return False
        turns = [each.status for each in self.status.conditions if each.status in ("Running", "Aborting")]
        return turns[-1:] == ["Running"]

    @property
    def finished(self) -> bool:
        return self.status.state.phase in FINAL
