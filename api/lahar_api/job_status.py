"""A Job's status, which is also the job controller's record of the current attempt."""

from datetime import datetime
from typing import Annotated

from lahar_api.meta import Count, Int32, Model, doc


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
    version: Annotated[Count, doc("Rises each time that the job's pods are torn down.")] = 0
    retry_count: Annotated[Count, doc("Restarts so far.")] = 0
    running_duration: Annotated[str, doc("How long it ran, once it has stopped.")] = ""
    controlled_resources: Annotated[dict[str, str], doc("Plugins and claims that have been set up for it.")] = {}
    conditions: Annotated[tuple[JobCondition, ...], doc("The phases that it went through, latest last.")] = ()
