"""A Job's status, which is also the job controller's record of the current attempt."""

from datetime import datetime
from typing import Annotated

from lahar_api.meta import Count, Int32, Model, doc

# Values of `state.phase`. An Aborted job is at rest, but can be resumed.
UNDER_WAY = ("", "Pending", "Running", "Restarting")
FINAL = ("Completed", "Failed", "Terminated")
AT_REST = (*FINAL, "Aborted")

# Values of `state.reason`.
REFUSED = ("QuotaExceeded", "NameTaken", "CreateRefused")
CANNOT_CREATE = (*REFUSED, "ClaimMissing", "InvalidJob")
BACK_OFF = "EvictionBackOff"


class JobState(Model, frozen=True):
    phase: Annotated[
        str,
        doc(
            "Pending, Running, Restarting, Aborting, Aborted, Completing, Completed, Terminating, Terminated or Failed."
        ),
    ] = ""
    reason: Annotated[str, doc("Why it is in this phase, for programs.")] = ""
    message: Annotated[str, doc("Why it is in this phase, for people.")] = ""
    last_transition_time: Annotated[datetime | None, doc("When it entered this phase.")] = None


class JobCondition(Model, frozen=True):
    status: Annotated[str, doc("The phase.")]
    last_transition_time: Annotated[datetime | None, doc("When the job entered it.")] = None


class TaskCounts(Model, frozen=True):
    phase: Annotated[dict[str, Int32], doc("How many pods are in each pod phase.")] = {}


class TaskRecord(Model, frozen=True):
    created: Annotated[str, doc("Indexes whose pod has been created, as ranges: 0-3,7.")] = ""
    succeeded: Annotated[str, doc("Indexes whose pod has succeeded, even if it is gone.")] = ""
    failed: Annotated[str, doc("Indexes whose pod has failed, even if it is gone.")] = ""
    deferred: Annotated[str, doc("Indexes whose pod is due, but for the limit on waiting pods.")] = ""


class PendingAction(Model, frozen=True):
    action: Annotated[str, doc("What the policy does.")]
    event: Annotated[str, doc("The event that set it off.")]
    due: Annotated[datetime, doc("When it is done, unless its cause has ended by then.")]
    policy: Annotated[str, doc("The event or exit code that the policy names.")] = ""
    cause: Annotated[str, doc("What happened, for people.")] = ""
    task: Annotated[str, doc("The task that it happened in.")] = ""
    indexes: Annotated[str, doc("The replicas that it happened to, as ranges.")] = ""
    blameless: Annotated[bool, doc("Whether it follows from an eviction, so that a restart costs no retry.")] = False


class Evictions(Model, frozen=True):
    count: Annotated[Count, doc("How many pods, over all attempts.")] = 0
    message: Annotated[str, doc("What happened to the latest.")] = ""
    last_time: Annotated[datetime | None, doc("When the latest was noticed.")] = None
    streak: Annotated[Count, doc("Recent rounds of pods that kubelets ended or refused. Each delays the next.")] = 0


class JobStatus(Model, frozen=True):
    state: Annotated[JobState, doc("The current phase.")] = JobState()
    min_available: Annotated[Count, doc("The spec's minAvailable.")] = 0
    pending: Annotated[Count, doc("Pending pods.")] = 0
    running: Annotated[Count, doc("Running pods.")] = 0
    succeeded: Annotated[Count, doc("Pods that have succeeded.")] = 0
    failed: Annotated[Count, doc("Pods that have failed.")] = 0
    unknown: Annotated[Count, doc("Pods in phase Unknown.")] = 0
    terminating: Annotated[Count, doc("Pods that are being deleted.")] = 0
    task_status_count: Annotated[dict[str, TaskCounts], doc("Pod counts for each task.")] = {}
    task_records: Annotated[dict[str, TaskRecord], doc("What became of each task's replicas in this attempt.")] = {}
    version: Annotated[Count, doc("Rises each time that the job's pods are torn down or evicted.")] = 0
    retry_count: Annotated[Count, doc("Restarts so far, without those for an eviction.")] = 0
    running_duration: Annotated[str, doc("How long it ran, once it has stopped.")] = ""
    controlled_resources: Annotated[dict[str, str], doc("Plugins and claims that have been set up for it.")] = {}
    conditions: Annotated[tuple[JobCondition, ...], doc("The phases that it went through, latest last.")] = ()
    pending_actions: Annotated[tuple[PendingAction, ...], doc("Policies that wait for their timeout or turn.")] = ()
    last_restart: Annotated[str, doc("Why it was last restarted by a policy or a Command.")] = ""
    last_command: Annotated[str, doc("UID of the last Command that was handled, so that none acts twice.")] = ""
    last_release: Annotated[str, doc("Identifies the pods that the scheduler last gave back to be made again.")] = ""
    seconds_run: Annotated[Count, doc("Its run time over all attempts, without the current stretch.")] = 0
    below_minimum_since: Annotated[
        datetime | None, doc("When it left phase Running, if some pods have run on since. That is run time too.")
    ] = None
    torn_down: Annotated[bool, doc("Whether it has given up its PodGroup and its plugins' objects.")] = False
    group_unknown: Annotated[bool, doc("Whether its PodGroup was last seen in phase Unknown.")] = False
    plugin_revision: Annotated[str, doc("Identifies what its plugins' objects were made for, while they exist.")] = ""
    failed_nodes: Annotated[
        tuple[str, ...], doc("Nodes where its pods lately failed or were refused, latest last. Others are preferred.")
    ] = ()
    evictions: Annotated[Evictions | None, doc("Its pods that ended for a cause not their own.")] = None

    @property
    def running_since(self) -> datetime | None:
        """The start of the current stretch of run time. Pods that run on below the minimum still hold their nodes."""
        return self.state.last_transition_time if self.state.phase == "Running" else self.below_minimum_since
