"""From a JobFlow, its templates and its Jobs to the changes that it needs. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from lahar_api import keys
from lahar_api.job import Job, Task
from lahar_api.jobflow import FINAL_PHASES, FlowState, JobFlow, JobFlowStatus, JobTemplate, Step, TaskProbe
from lahar_api.kinds import JOB, JOB_FLOW, JOB_TEMPLATE
from lahar_api.limits import MAX_LABEL_LENGTH
from lahar_api.meta import Json, key_of
from lahar_api.steps import patched
from lahar_kube.changes import After, Change, ConfirmAlive, Create, Delete, Event, status_patch
from lahar_operator.reconciling import Context, Outcome
from lahar_operator.workflows.records import flow_record


def reconcile(key: str, context: Context, departed: Sequence[Job] = ()) -> Outcome:
    """`departed` are Jobs of its own that finished and were deleted, perhaps before its status could show it."""
    store = context.store
    flow = store.get(JOB_FLOW, key)
    if flow is None or flow.metadata.deleting:
        return Outcome()
    present = store.owned_by(JOB, flow.metadata.uid)
    jobs = {job.metadata.name: job for job in (*departed, *present)}
    status = flow_record(flow, jobs)
    state = _state(flow, status)
    changes: list[Change] = []
    if state.phase not in FINAL_PHASES:
        ready = [step for step in flow.spec.flows if _is_ready(flow, step, status, jobs)]
        templates = {step.name: store.get(JOB_TEMPLATE, key_of(flow.metadata.namespace, step.name)) for step in ready}
        if starts := [_start(flow, step, template) for step in ready if (template := templates[step.name])]:
            changes = [After([ConfirmAlive(JOB_FLOW, flow)], starts)]
        state = FlowState(state.phase, *next(_obstacles(flow, status, templates, jobs, context), ("", "")))
    elif state.phase == "Succeed" and flow.spec.job_retain_policy == "delete":
        changes = [Delete(JOB, job) for job in present if not job.metadata.deleting]
    if (status := replace(status, state=state)) == flow.status:
        return Outcome(changes)
    if state.reason and state != flow.status.state:
        changes.append(Event(JOB_FLOW, flow, state.reason, state.message, warning=True))
    # Nothing is made or deleted until the steps that have finished are on record.
    return Outcome([After([status_patch(JOB_FLOW, flow, flow.status, status)], changes)])


def _state(flow: JobFlow, status: JobFlowStatus) -> FlowState:
    if status.state.phase in FINAL_PHASES:
        return status.state
    if failed := (*status.failed_jobs, *status.terminated_jobs):
        return FlowState("Failed", "JobFailed", f"Job {failed[0]} is {status.conditions[failed[0]].phase}")
    if flow.spec.flows and len(status.completed_jobs) == len({step.name for step in flow.spec.flows}):
        return FlowState("Succeed")
    has_begun = status.state.phase == "Running" or status.running_jobs or status.completed_jobs
    return FlowState("Running" if has_begun else "Pending")


def _is_ready(flow: JobFlow, step: Step, status: JobFlowStatus, jobs: Mapping[str, Job]) -> bool:
    probes = step.depends_on.probe.task_status_list
    return flow.job_name(step.name) not in status.conditions and all(
        name in status.completed_jobs or (name in jobs and _passes(jobs[name], probes))
        for name in map(flow.job_name, step.depends_on.targets)
    )


def _passes(job: Job, probes: Sequence[TaskProbe]) -> bool:
    """A target that has none of the probed tasks has to complete."""
    tasks = {task.name: task for task in job.spec.tasks}
    results = [_has_reached(job, tasks[probe.task_name], probe.phase) for probe in probes if probe.task_name in tasks]
    return job.status.state.phase == "Running" and bool(results) and all(results)


def _has_reached(job: Job, task: Task, phase: str) -> bool:
    counts = job.status.task_status_count.get(task.name)
    running, succeeded = (counts.phase.get(each, 0) if counts else 0 for each in ("Running", "Succeeded"))
    if phase == "Running":
        return running + succeeded >= max(task.minimum, 1)
    return phase in ("Succeeded", "Completed") and succeeded >= task.replicas


def _start(flow: JobFlow, step: Step, template: JobTemplate) -> Change:
    events = [Event(JOB_FLOW, flow, "Created", f"Created job {flow.job_name(step.name)}")]
    probe = step.depends_on.probe
    if probe.http_get_list or probe.tcp_socket_list:
        message = f"Step {step.name} did not wait for its HTTP and TCP probes: Lahar does not connect to pods"
        events.append(Event(JOB_FLOW, flow, "ProbeIgnored", message, warning=True))
    return After([Create(JOB, _job(flow, step, template))], events)


def _job(flow: JobFlow, step: Step, template: JobTemplate) -> Json:
    namespace = flow.metadata.namespace
    origin = {
        keys.CREATED_BY_FLOW: f"{namespace}.{flow.metadata.name}",
        keys.CREATED_BY_TEMPLATE: f"{namespace}.{step.name}",
    }
    metadata = JOB_FLOW.metadata_under(flow, flow.job_name(step.name)) | {
        "labels": {key: value for key, value in origin.items() if len(value) <= MAX_LABEL_LENGTH},
        "annotations": origin,
    }
    return {"metadata": metadata, "spec": patched(template.spec, step.patch.job_spec)}


def _obstacles(
    flow: JobFlow,
    status: JobFlowStatus,
    ready: Mapping[str, JobTemplate | None],
    jobs: Mapping[str, Job],
    context: Context,
) -> Iterator[tuple[str, str]]:
    """Yield the reason and the message of whatever will not pass by itself."""
    for refusal in context.refusals:
        if isinstance(refusal.change, Create):
            yield "FailedCreate", f"Job {refusal.change.body['metadata']['name']} was refused: {refusal.message}"
    for name, template in ready.items():
        if template is None:
            yield "TemplateMissing", f"Step {name} waits for a JobTemplate of that name in this namespace"
    for name, condition in status.conditions.items():
        if condition.phase == "Aborted":
            yield "JobAborted", f"Job {name} is Aborted; resume it, or delete it to run the step again"
    if not flow.spec.flows:
        yield "NoSteps", "The flow has no steps"
    elif not ready and all(job.finished for job in jobs.values()):
        yield "InvalidFlow", "No step can start: those that are left wait for each other, or for unknown steps"
