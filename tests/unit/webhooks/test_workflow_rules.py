import msgspec
import pytest
from hypothesis import given, settings

from lahar_api.findings import readable
from lahar_api.jobflow import JobFlow, JobTemplate
from lahar_api.limits import MAX_STEPS
from lahar_webhooks.workflows.cronjobs import cron_job_findings
from lahar_webhooks.workflows.flows import flow_findings, flow_warnings, step_specs, template_findings
from tests.e2e.support.objects import task
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step, task_probe
from tests.unit.webhooks.expecting import expect
from tests.unit.webhooks.mangling import SAMPLES, mangled


def daily(name="c", *tasks, **spec):
    return cron_job(name, "@daily", *tasks, **spec)


CRON_JOBS = {
    "a sound one": (cron_job("c", "*/5 1-3 ? * MON", timeZone="Europe/Oslo"),),
    "no schedule": (cron_job("c", " "), ("spec.schedule", "schedule is required")),
    "a zone in it": (cron_job("c", "TZ=UTC @daily"), ("spec.schedule", "should not contain TZ or CRON_TZ")),
    "not cron": (cron_job("c", "often"), ("spec.schedule", "not a valid cron expression")),
    "under a minute": (cron_job("c", "@every 10s"), ("spec.schedule", "at most one", "warning")),
    "30 February": (cron_job("c", "0 0 30 2 *"), ("spec.schedule", "never comes", "warning")),
    "an empty zone": (daily(timeZone=""), ("spec.timeZone", "timeZone must be nil or non-empty")),
    "the local zone": (daily(timeZone="lOcal"), ("spec.timeZone", "timeZone can't be Local")),
    "an unknown zone": (daily(timeZone="A/B"), ("spec.timeZone", "invalid timeZone: unknown timeZone")),
    "not a name": (daily("A_b"), ("metadata.name", "invalid cronJob name")),
    "a long name": (
        daily("c" * 53),
        ("metadata.name", "must be no more than 52 characters"),
        ("spec.jobTemplate.spec.tasks[0].name", "create pod with name"),
    ),
    "the longest name that leaves room for pods": (daily("c" * 50),),
    "a Job that would be refused": (
        daily(job_spec={"minAvailable": 2}),
        ("spec.jobTemplate.spec.minAvailable", "greater than total replicas"),
    ),
    "no tasks": (daily(job_spec={"tasks": []}), ("spec.jobTemplate.spec.tasks", "No task specified")),
    "a name for the Jobs": (daily(job_metadata={"name": "x"}), ("spec.jobTemplate.metadata.name", "no eff", "warning")),
}


@pytest.mark.parametrize("case", CRON_JOBS.values(), ids=CRON_JOBS)
def test_cron_jobs(case):
    expect(cron_job_findings(case[0]), *case[1:])


A = step("a")
PROBE, PATCH = "spec.flows[1].dependsOn.probe", "spec.flows[1].patch.jobSpec"
FLOWS = {
    "a diamond": ([A, step("b", "a"), step("c", "a"), step("d", "b", "c")],),
    "no steps": ([],),
    "a cycle": ([step("a", "b"), step("b", "a")], ("spec.flows[0].dependsOn.targets", "jobflow Flow is not DAG")),
    "waiting for itself": ([step("a", "a")], ("spec.flows[0].dependsOn.targets", "a waits for a")),
    "an unknown target": ([step("a", "x")], ("spec.flows[0].dependsOn.targets[0]", "DAG: vertex is not defined")),
    "a repeated step": ([A, A], ("spec.flows[1].name", "duplicated step name")),
    "not a name": ([step("A")], ("spec.flows[0].name", "cannot be the name")),
    "a long name": ([step("a" * 62)], ("spec.flows[0].name", "no more than 63")),
    "too many steps": ([A] * (MAX_STEPS + 1), ("spec.flows", "past the limit")),
    "a task probe": ([A, step("b", "a", taskStatusList=task_probe("w", "Running"))],),
    "an HTTP probe": ([A, step("b", "a", httpGetList=[{"port": 80}])], (f"{PROBE}.httpGetList", "ignored", "warning")),
    "a TCP probe": (
        [A, step("b", "a", tcpSocketList=[{"port": 80}])],
        (f"{PROBE}.tcpSocketList", "ignored", "warning"),
    ),
    "a probe of nothing": (
        [A, step("b", taskStatusList=task_probe("", "Ready"))],
        (f"{PROBE}.taskStatusList", "no task to probe", "warning"),
        (f"{PROBE}.taskStatusList[0].taskName", "name a task", "warning"),
        (f"{PROBE}.taskStatusList[0].phase", "not one of Running", "warning"),
    ),
    "a partial patch": ([A, step("b", patch={"tasks": [{"name": "w", "partitionPolicy": {"partitionSize": 2}}]})],),
    "a misspelt patch": ([A, step("b", patch={"task": []})], (PATCH, "'task' was unexpected")),
    "a wrong type": ([A, step("b", patch={"maxRetry": "2"})], (f"{PATCH}.maxRetry", "not of type 'integer'")),
    "a patch of no task": ([A, step("b", patch={"tasks": [{"replicas": 2}]})], (f"{PATCH}.tasks[0].name", "needed")),
    "an unknown directive": ([A, step("b", patch={"$patch": "remove"})], (PATCH, "$patch must be")),
}


@pytest.mark.parametrize("case", FLOWS.values(), ids=FLOWS)
def test_flows(case):
    expect(flow_findings(job_flow("f", *case[0])), *case[1:])


TEMPLATES = [msgspec.convert(job_template(name, task("w", 2), minAvailable=2), JobTemplate) for name in "ab"]
FORESEEN = {
    "templates may come later": ([step("x"), step("y", "x", taskStatusList=task_probe("w", "Running"))],),
    "a patch that breaks the Job": (
        [step("a", patch={"tasks": [{"name": "w", "replicas": 1}]})],
        ("spec.flows[0]", "greater than total replicas", "warning"),
    ),
    "a probe of an unknown task": (
        [A, step("b", "a", taskStatusList=task_probe("ps", "Running"))],
        (f"{PROBE}.taskStatusList[0].taskName", "no target has a task", "warning"),
    ),
}


def warnings_for(document, stored=None):
    flow = readable(document, JobFlow)
    return flow_warnings(flow, stored, step_specs(flow, TEMPLATES)) if flow else ()


@pytest.mark.parametrize("case", FORESEEN.values(), ids=FORESEEN)
def test_flows_beside_their_templates(case):
    expect(warnings_for(job_flow("f", *case[0])), *case[1:])


def test_a_step_added_to_a_flow_that_has_ended_is_warned_of():
    ended = job_flow("f", A) | {"status": {"state": {"phase": "Succeed"}}}
    expect(
        warnings_for(job_flow("f", A, step("b")), msgspec.convert(ended, JobFlow)),
        ("spec.flows", "has ended", "warning"),
    )


def test_an_invalid_template_is_only_warned_of():
    expect(template_findings(job_template("a")))
    expect(template_findings(job_template("a", minAvailable=2)), ("spec.minAvailable", "patch fixes", "warning"))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(mangled(SAMPLES["Job"]["spec"]))
def test_a_damaged_patch_is_judged(patch):
    flow = job_flow("f", step("a", patch=patch), step("b", "a", taskStatusList=task_probe("w", "Running")))
    assert all(finding.message for finding in [*flow_findings(flow), *warnings_for(flow)])
