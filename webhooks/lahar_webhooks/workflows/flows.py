"""The rules for JobFlows and JobTemplates.

A patch may complete its template, and a template may change before it is used. So what is wrong with the Job that
they would make is only a warning; the Job itself is judged when it is made.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

import msgspec

from lahar_api.findings import Finding, judge, readable
from lahar_api.job import JobSpec
from lahar_api.job_defaults import with_defaults
from lahar_api.jobflow import FINAL_PHASES, PROBE_PHASES, JobFlow, JobTemplate, Step
from lahar_api.keys import SCHEDULER_NAME
from lahar_api.limits import MAX_FLOW_BYTES, MAX_LABEL_LENGTH, MAX_STEPS
from lahar_api.meta import DNS_SUBDOMAIN, Json, to_json
from lahar_api.steps import patched
from lahar_api.wording import some_of
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.jobs.rules import job_findings, limit_findings
from lahar_webhooks.workflows.step_patches import patch_findings

_NOT_A_DAG = "jobflow Flow is not DAG"


def flow_findings(document: Json) -> list[Finding]:
    return judge(document, JobFlow, _flow)


def template_findings(document: Json) -> list[Finding]:
    return judge(document, JobTemplate, _template)


def size_findings(flow: JobFlow, templates: Iterable[JobTemplate]) -> list[Finding]:
    """A short flow can name large templates, and each is judged as a Job."""
    known, size = {template.metadata.name: template.spec for template in templates}, 0
    for step in flow.spec.flows:
        size += len(msgspec.json.encode(known[step.name])) if step.name in known else 0
        if size > MAX_FLOW_BYTES:
            message = f"the steps' templates are together past the limit of {MAX_FLOW_BYTES >> 20} MiB; split the flow"
            return [Finding("spec.flows", message)]
    return []


def step_specs(flow: JobFlow, templates: Iterable[JobTemplate]) -> dict[str, Json]:
    """Return what each step would run, by its name, if its template is among those given."""
    known = {template.metadata.name: template.spec for template in templates}
    return {step.name: patched(known[step.name], step.patch.job_spec) for step in flow.spec.flows if step.name in known}


def flow_warnings(flow: JobFlow, stored: JobFlow | None, specs: Mapping[str, Json]) -> Iterator[Finding]:
    """Foresee what will go wrong, given the `step_specs` of the templates that exist now."""
    if stored and stored.status.state.phase in FINAL_PHASES:
        if stored.spec.flows != flow.spec.flows:
            message = "the flow has ended, and starts nothing more; to run it again, delete it and create it again"
            yield Finding("spec.flows", message, warning=True)
        return
    for position, step in enumerate(flow.spec.flows):
        path = f"spec.flows[{position}]"
        if step.name in specs:
            for finding in _in_job(flow.job_name(step.name), specs[step.name]):
                yield about_step(position, step, finding)
        if step.depends_on.targets and specs.keys() >= set(step.depends_on.targets):
            yield from _probed_tasks(step, [specs[target] for target in set(step.depends_on.targets)], path)


def readable_steps(flow: JobFlow, specs: Mapping[str, Json]) -> Iterator[tuple[int, Step, JobSpec]]:
    """Yield the position of each step whose pods can be checked, the step, and what it would run."""
    for position, step in enumerate(flow.spec.flows):
        if not limit_findings({"spec": specs.get(step.name)}) and (spec := readable(specs.get(step.name), JobSpec)):
            yield position, step, spec


def about_step(position: int, step: Step, finding: Finding) -> Finding:
    """Turn a finding about a step's Job into a warning about the flow."""
    return Finding(f"spec.flows[{position}]", f"in the Job of step {step.name}, {finding}", warning=True)


def _template(template: JobTemplate) -> Iterator[Finding]:
    yield from key_findings(template.metadata, "JobTemplate")
    for finding in _in_job(template.metadata.name, to_json(template.spec)):
        advice = "" if finding.warning else " (unless a step's patch fixes this, its Job will be refused)"
        yield Finding(finding.path, finding.message + advice, warning=True)


def _in_job(name: str, spec: Json) -> list[Finding]:
    return job_findings(with_defaults({"metadata": {"name": name}, "spec": spec}, SCHEDULER_NAME))


def _flow(flow: JobFlow) -> Iterator[Finding]:
    yield from key_findings(flow.metadata, "JobFlow")
    steps = flow.spec.flows
    if len(steps) > MAX_STEPS:
        yield Finding("spec.flows", f"{len(steps):,} steps are past the limit of {MAX_STEPS:,}; split the flow")
        return
    positions: dict[str, int] = {}
    for position, step in enumerate(steps):
        path = f"spec.flows[{position}]"
        if (first := positions.setdefault(step.name, position)) != position:
            message = f"duplicated step name {step.name}, also in spec.flows[{first}]; each needs its own template"
            yield Finding(f"{path}.name", message)
        yield from _name(step.name, flow.job_name(step.name), f"{path}.name")
        yield from _probe(step, f"{path}.dependsOn.probe")
        yield from patch_findings(step.patch.job_spec, f"{path}.patch.jobSpec")
    yield from _order(steps, positions)


def _name(name: str, job_name: str, path: str) -> Iterator[Finding]:
    if not re.fullmatch(DNS_SUBDOMAIN, name):
        yield Finding(path, f"{name!r} cannot be the name of a JobTemplate; use only a-z, 0-9, - and .")
    elif len(job_name) > MAX_LABEL_LENGTH:
        message = f"the name of its Job, {job_name}, must be no more than {MAX_LABEL_LENGTH} characters"
        yield Finding(path, f"{message}; shorten the name of the step or of the flow")


def _order(steps: tuple[Step, ...], positions: dict[str, int]) -> Iterator[Finding]:
    choices = some_of(list(positions))
    for position, step in enumerate(steps):
        for index, target in enumerate(step.depends_on.targets):
            if target not in positions:
                message = f"{_NOT_A_DAG}: vertex is not defined: no step is named {target!r}; there are {choices}"
                yield Finding(f"spec.flows[{position}].dependsOn.targets[{index}]", message)
    try:
        TopologicalSorter({step.name: step.depends_on.targets for step in steps}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"{_NOT_A_DAG}: {' waits for '.join(cycle)}; remove one of these"
        yield Finding(f"spec.flows[{positions[cycle[0]]}].dependsOn.targets", message)


def _probe(step: Step, path: str) -> Iterator[Finding]:
    """Volcano ignores all probes. A step whose probe Lahar cannot use waits for its targets to complete, as there."""
    probe = step.depends_on.probe
    for field, probes in (("httpGetList", probe.http_get_list), ("tcpSocketList", probe.tcp_socket_list)):
        if probes:
            advice = "use taskStatusList, and wait for the port in an init container of this step"
            yield Finding(f"{path}.{field}", f"ignored: Lahar does not connect to pods; {advice}", warning=True)
    if probe.task_status_list and not step.depends_on.targets:
        message = "ignored: there is no task to probe; name its step in dependsOn.targets"
        yield Finding(f"{path}.taskStatusList", message, warning=True)
    for index, each in enumerate(probe.task_status_list):
        here = f"{path}.taskStatusList[{index}]"
        if not each.task_name:
            yield Finding(f"{here}.taskName", "ignored: name a task of one of the targets", warning=True)
        if each.phase not in PROBE_PHASES:
            message = f"{each.phase!r} is not one of {', '.join(PROBE_PHASES)}, so the target has to complete"
            yield Finding(f"{here}.phase", message, warning=True)


def _probed_tasks(step: Step, target_specs: list[Json], path: str) -> Iterator[Finding]:
    if not step.depends_on.probe.task_status_list:
        return
    tasks = {str(task.get("name")) for spec in target_specs for task in readable(spec.get("tasks"), list[Json]) or ()}
    for index, probe in enumerate(step.depends_on.probe.task_status_list):
        if probe.task_name and probe.task_name not in tasks:
            message = f"no target has a task named {probe.task_name!r}, so this probe has no effect"
            yield Finding(f"{path}.dependsOn.probe.taskStatusList[{index}].taskName", message, warning=True)
