"""JobFlow: Jobs that start one after another. JobTemplate: what each of them runs."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from lahar_api.job import JobSpec
from lahar_api.job_status import TaskCounts
from lahar_api.meta import Int32, Model, Object, OpenObject, doc

FINAL_PHASES = ("Succeed", "Failed")
PROBE_PHASES = ("Running", "Succeeded", "Completed")

Port = Annotated[int, Meta(ge=0, le=65535), doc("The port.")]
TaskName = Annotated[str, doc("A task of one of the targets.")]


class JobTemplateStatus(Model, frozen=True):
    job_depends_on_list: Annotated[tuple[str, ...], doc("The existing Jobs that were made from it.")] = ()


class JobTemplate(Object, frozen=True):
    """A Job's spec, for the steps of JobFlows. It runs nothing by itself."""

    spec: Annotated[JobSpec, doc("What to run. An edit affects only later Jobs.")] = JobSpec()
    status: Annotated[JobTemplateStatus, doc("Where it is used.")] = JobTemplateStatus()


class HttpHeader(Model, frozen=True):
    name: Annotated[str, doc("Name of the header.")]
    value: Annotated[str, doc("Value of the header.")]


class HttpProbe(Model, frozen=True):
    task_name: TaskName = ""
    path: Annotated[str, doc("The path.")] = ""
    port: Port = 0
    http_header: Annotated[HttpHeader | None, doc("A header to send.")] = None


class TcpProbe(Model, frozen=True):
    port: Port
    task_name: TaskName = ""


class TaskProbe(Model, frozen=True):
    task_name: TaskName = ""
    phase: Annotated[
        str, doc("Running: its minAvailable pods have started. Succeeded or Completed: all succeeded.")
    ] = ""


class Probe(Model, frozen=True):
    task_status_list: Annotated[
        tuple[TaskProbe, ...], doc("A target with such a task need not complete: the task must reach the phase.")
    ] = ()
    http_get_list: Annotated[tuple[HttpProbe, ...], doc("Ignored: Lahar does not connect to pods.")] = ()
    tcp_socket_list: Annotated[tuple[TcpProbe, ...], doc("Ignored: Lahar does not connect to pods.")] = ()


class StepDependencies(Model, frozen=True):
    targets: Annotated[tuple[str, ...], doc("Steps whose Jobs must complete first.")] = ()
    probe: Annotated[Probe, doc("Lets the step start before its targets complete.")] = Probe()


class StepPatch(Model, frozen=True):
    # Open, because the defaults of a Job's schema would override what the template says.
    job_spec: Annotated[OpenObject, doc("Part of a Job's spec. Tasks and containers are merged by name.")] = {}


class Step(Model, frozen=True):
    name: Annotated[str, Meta(min_length=1), doc("Name of the step, and of its JobTemplate in this namespace.")]
    depends_on: Annotated[StepDependencies, doc("What it waits for.")] = StepDependencies()
    patch: Annotated[StepPatch, doc("How its Job differs from the template.")] = StepPatch()


class JobFlowSpec(Model, frozen=True):
    flows: Annotated[tuple[Step, ...], doc("The steps. Each makes one Job.")] = ()
    job_retain_policy: Annotated[
        Literal["retain", "delete"], doc("delete: remove the Jobs once the flow has succeeded. retain by default.")
    ] = "retain"


class FlowState(Model, frozen=True):
    phase: Annotated[str, doc("Pending, Running, Succeed or Failed.")] = ""
    reason: Annotated[str, doc("What holds it up or made it fail, for programs.")] = ""
    message: Annotated[str, doc("What holds it up or made it fail, for people.")] = ""


class StepCondition(Model, frozen=True):
    phase: Annotated[str, doc("The Job's phase.")] = ""
    create_time: Annotated[datetime | None, doc("When the Job was made.")] = None
    running_duration: Annotated[str, doc("How long it ran, once it has stopped.")] = ""
    task_status_count: Annotated[dict[str, TaskCounts], doc("Pod counts for each task.")] = {}


class Stretch(Model, frozen=True):
    state: Annotated[str, doc("The phase.")] = ""
    start_timestamp: Annotated[datetime | None, doc("When the Job entered it.")] = None
    end_timestamp: Annotated[datetime | None, doc("When the Job left it.")] = None


class StepStatus(Model, frozen=True):
    name: Annotated[str, doc("Name of the Job.")] = ""
    state: Annotated[str, doc("Its phase.")] = ""
    start_timestamp: Annotated[datetime | None, doc("When it was made.")] = None
    end_timestamp: Annotated[datetime | None, doc("When it stopped.")] = None
    restart_count: Annotated[Int32, doc("Its restarts so far.")] = 0
    running_histories: Annotated[tuple[Stretch, ...], doc("Its latest phases, oldest first.")] = ()


class JobFlowStatus(Model, frozen=True):
    state: Annotated[FlowState, doc("The current phase.")] = FlowState()
    pending_jobs: Annotated[tuple[str, ...], doc("Pending Jobs.")] = ()
    running_jobs: Annotated[tuple[str, ...], doc("Running Jobs.")] = ()
    completed_jobs: Annotated[tuple[str, ...], doc("Completed Jobs, even if they are gone.")] = ()
    failed_jobs: Annotated[tuple[str, ...], doc("Failed Jobs, even if they are gone.")] = ()
    terminated_jobs: Annotated[tuple[str, ...], doc("Terminated Jobs, even if they are gone.")] = ()
    un_know_jobs: Annotated[tuple[str, ...], doc("Jobs with no phase yet, or Restarting, Aborting or Aborted.")] = ()
    conditions: Annotated[dict[str, StepCondition], doc("The state of each Job, by name.")] = {}
    job_status_list: Annotated[tuple[StepStatus, ...], doc("The course of each Job.")] = ()


class JobFlow(Object, frozen=True):
    """Jobs that are made from JobTemplates, each once those that it depends on have completed."""

    spec: Annotated[JobFlowSpec, doc("What to run.")] = JobFlowSpec()
    status: Annotated[JobFlowStatus, doc("How it is going, and the record of finished steps.")] = JobFlowStatus()

    def job_name(self, step: str) -> str:
        return f"{self.metadata.name}-{step}"
