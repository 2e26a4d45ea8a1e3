from pathlib import Path

import pytest
import yaml

from lahar_cli.lint.report import lint_files
from tests.e2e.support.commands import call
from tests.e2e.support.objects import hyper_node, pod_group, queue
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step

JOB = """\
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  minAvailable: 2
  policies:
    - {event: PodEvicted, action: RestartJob}
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          containers:
            - name: main
              image: busybox
              env: [{name: N, value: "1"}]
              resources:
                limits: {cpu: 0.5, memory: 1Gi}
"""
MAIN = "spec.tasks[0].template.spec.containers[0]"
LIMITS = "limits: {cpu: 0.5"


@pytest.fixture
def lint(tmp_path):
    def findings(text):
        (tmp_path / "f.yaml").write_text(text)
        return lint_files([str(tmp_path / "f.yaml")]).findings

    return findings


MISTAKES = {
    "a misspelt field": ("minAvailable", "minAvailible", 6, "spec.minAvailible", "did you mean minAvailable?"),
    "one in a template": ("resources", "resouces", 18, f"{MAIN}.resouces", "did you mean resources?"),
    "one that is required": ("image", "imgae", 16, f"{MAIN}.imgae", "did you mean image?"),
    "too little indentation": ("  limits", "limits", 19, f"{MAIN}.limits", "belong under resources?"),
    "a misspelt action": ("RestartJob", "RestartJobs", 8, "spec.policies[0].action", "did you mean RestartJob?"),
    "text for a number": ("replicas: 2", "replicas: two", 11, "spec.tasks[0].replicas", 'number, not "two"'),
    "a number for text": ('"1"', "1", 17, f"{MAIN}.env[0].value", "quote it"),
    "a wrong unit": ("1Gi", "1GB", 19, f"{MAIN}.resources.limits.memory", "not a quantity"),
    "a GPU of no vendor": ("cpu: 0.5", "gpu: 8", 19, f"{MAIN}.resources.limits.gpu", "such as nvidia.com/gpu"),
    "a misspelt resource": ("memory", "mem", 19, f"{MAIN}.resources.limits.mem", "did you mean memory?"),
    "a part of a GPU": ("cpu:", "x.io/gpu:", 19, f"{MAIN}.resources.limits[x.io/gpu]", "whole number"),
    "a negative amount": ("0.5", "-1", 19, f"{MAIN}.resources.limits.cpu", "negative"),
    "a GPU with no limit": (LIMITS, "requests: {x.io/gpu: 1", 19, f"{MAIN}.resources.requests[x.io/gpu]", "a limit"),
    "fewer GPUs than the limit": (
        LIMITS,
        f"requests: {{x.io/gpu: 1}}\n{' ' * 16}limits: {{x.io/gpu: 2",
        19,
        f"{MAIN}.resources.requests[x.io/gpu]",
        "must equal its limit, 2",
    ),
    "more than the limit": (
        LIMITS,
        f"requests: {{cpu: 1}}\n{' ' * 16}{LIMITS}",
        19,
        f"{MAIN}.resources.requests.cpu",
        "must not be above its limit, 0.5",
    ),
    "a wrong name": ("train", "Train_1", 4, "metadata.name", "not a name"),
    "no name": ("name: train", "labels: {}", 3, "metadata.name", "missing"),
    "a webhook's rule": ("minAvailable: 2", "minAvailable: 3", 6, "spec.minAvailable", "3 > 2"),
    "past a limit": ("replicas: 2", "replicas: 2000000000", 11, "spec.tasks[0].replicas", "limit of 50,000"),
    "a misspelt kind": ("kind: Job", "kind: job", 2, "kind", "did you mean Job?"),
    "a wrong version": ("v1alpha1", "v1", 1, "apiVersion", "did you mean batch.volcano.sh/v1alpha1?"),
    "the version of Kubernetes' Job": (".volcano.sh/v1alpha1", "/v1", 1, "apiVersion", "did you mean"),
    "no kind": ("kind: Job\n", "", 1, "kind", "missing"),
    "not YAML": ("  name: train", "\tname: train", 4, "", "not tabs"),
}


@pytest.mark.parametrize(("old", "new", "line", "field", "phrase"), MISTAKES.values(), ids=MISTAKES)
def test_one_mistake_is_one_finding(lint, old, new, line, field, phrase):
    [finding] = lint(JOB.replace(old, new))
    assert (finding.severity, finding.line, finding.field) == ("error", line, field)
    assert phrase in finding.message


def test_containers_and_claims_each_have_their_own_resources(lint):
    asked = "nvidia.com/gpu: 8, hugepages-2Mi: 1Gi, ephemeral-storage: 1Gi"
    claim = "  volumes: [{mountPath: /d, volumeClaim: {resources: {requests: {storage: 1Gi}}}}]\n"
    text = JOB.replace("cpu: 0.5", asked) + claim
    assert lint(text) == []
    assert [each.field for each in lint(text.replace("ephemeral-", ""))] == [f"{MAIN}.resources.limits.storage"]


def test_every_finding_is_listed(lint):
    text = JOB.replace("minAvailable: 2", "minAvailable: 3").replace("env", "envs")
    assert [each.line for each in lint(f"{text}---\n{text}")] == [6, 17, 26, 37]


OTHER_KINDS = {
    "a queue": ([queue("a", capability={"cpu": 1}, deserved={"cpu": 2})], "spec.deserved[cpu]"),
    "a child above its parent's limit": (
        [queue("a", capability={"cpu": 1}), queue("b", parent="a", capability={"cpu": 2})],
        "spec.capability[cpu]",
    ),
    "a child before its parent": ([queue("b", parent="a"), queue("a", parent="in-the-cluster")], "spec.parent"),
    "a group": (
        [pod_group("a", annotations={"lahar.sh/running-estimate": "soon"})],
        "metadata.annotations[lahar.sh/running-estimate]",
    ),
    "a HyperNode": ([hyper_node("a", 1)], "spec.members"),
    "a schedule": ([cron_job("a", "61 * * * *")], "spec.schedule"),
    "a template": ([job_template("a", maxRetrys=1)], "spec.maxRetrys"),
    "a flow": ([job_flow("a", step("b", "c"))], "spec.flows[0].dependsOn.targets[0]"),
    "Lahar's CronJob under Kubernetes' version": ([cron_job("a", "@daily") | {"apiVersion": "batch/v1"}], "apiVersion"),
}


@pytest.mark.parametrize(("objects", "field"), OTHER_KINDS.values(), ids=OTHER_KINDS)
def test_each_kind_meets_its_rules(lint, objects, field):
    assert [(each.severity, each.field) for each in lint(yaml.safe_dump_all(objects))] == [("error", field)]


def test_the_pod_templates_in_a_patch_are_checked_though_they_are_partial(lint):
    containers = [{"name": "c", "resouces": {}, "args": [{"$patch": "replace"}]}, {"name": "d", "$patch": "delete"}]
    patch = {"jobSpec": {"tasks": [{"name": "w", "template": {"spec": {"containers": containers}}}]}}
    [finding] = lint(yaml.safe_dump(job_flow("f", {"name": "a", "patch": patch})))
    assert finding.field == "spec.flows[0].patch.jobSpec.tasks[0].template.spec.containers[0].resouces"
    assert finding.message == "unknown field; did you mean resources?"


def test_a_namesake_in_one_of_kubernetes_own_groups_is_skipped(lint):
    assert lint("apiVersion: scheduling.k8s.io/v1beta1\nkind: PodGroup\nmetadata: {name: a}\n") == []


@pytest.mark.parametrize("junk", ["null", "[]", "[null]", "7", "text", "{a: b}", "true"])
def test_junk_in_any_field_gives_findings_and_no_crash(lint, junk):
    def mangled(value):
        yield yaml.safe_load(junk)
        if isinstance(value, dict):
            yield from (value | {key: each} for key in value for each in mangled(value[key]))
        elif isinstance(value, list) and value:
            yield from ([each] for each in mangled(value[0]))

    objects = [yaml.safe_load(JOB), *(each[-1] for each, _ in OTHER_KINDS.values()), yaml.safe_load(CONFIGURATION)]
    documents = [each for whole in objects for each in mangled(whole) if isinstance(each, dict)]
    assert len(lint(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))) > len(objects)


CONFIGURATION = """\
actions: enqueue, allocate, shuffle
tiers:
  - plugins:
      - name: gang
      - name: numa-aware
      - name: binpack
        arguments:
          binpack.wieght: 3
"""


@pytest.mark.parametrize("in_config_map", [False, True])
def test_a_configuration_lists_what_is_not_implemented(lint, in_config_map):
    head = "apiVersion: v1\nkind: ConfigMap\ndata:\n  volcano-scheduler.conf: |\n" * in_config_map
    findings = lint(head + "".join("    " * in_config_map + line for line in CONFIGURATION.splitlines(keepends=True)))
    assert [(each.severity, each.line - 4 * in_config_map) for each in findings] == [("warning", n) for n in (1, 5, 8)]
    assert findings[1].message == "plugin numa-aware is not implemented and has no effect"
    assert findings[2].message.endswith("did you mean binpack.weight?")


def test_a_configuration_that_cannot_be_used_is_an_error(lint):
    [finding] = lint("tiers: []\nactions: alocate\n")
    assert (finding.severity, finding.line, finding.field) == ("error", 2, "actions")


def test_the_command(tmp_path):
    (tmp_path / "good.yaml").write_text(f"{JOB}---\napiVersion: batch/v1\nkind: Job\nspec: {{odd: 1}}\n")
    assert call("lahar", "lint", tmp_path) == (0, "", "checked: 1, skipped: 1, errors: 0, warnings: 0\n")
    (bad := tmp_path / "bad.yaml").write_text(JOB.replace("env", '"e\\e[2Jnv"'))
    code, out, _ = call("lahar", "lint", tmp_path / "absent.yaml", bad)
    assert (code, "\x1b" in out) == (1, False)
    assert out.startswith(
        f"{tmp_path}/absent.yaml: error: cannot be read: No such file or directory\n{bad}:17: error: "
    )


def test_of_the_examples_only_the_one_that_is_meant_to_be_is_wrong():
    report = lint_files([str(Path(__file__).parents[3] / "examples")])
    assert {Path(each.file).name for each in report.findings if each.severity == "error"} == {"refused.yaml"}


def test_a_nameless_queue_below_another_is_told_only_that(tmp_path):
    file = tmp_path / "queues.yaml"
    file.write_text(yaml.safe_dump_all([queue("research"), queue("vision", parent="research") | {"metadata": {}}]))
    assert [finding.field for finding in lint_files([str(file)]).findings] == ["metadata.name"]


def test_a_queue_is_checked_against_the_configuration_beside_it(tmp_path):
    (tmp_path / "queues.yaml").write_text(yaml.safe_dump(queue("q", deserved={"cpu": "4"})))
    assert not lint_files([str(tmp_path)]).findings
    (tmp_path / "scheduler.yaml").write_text("actions: allocate\ntiers: [{plugins: [{name: proportion}]}]")
    (found,) = lint_files([str(tmp_path)]).findings
    assert (found.severity, found.object, found.field) == ("warning", "Queue q", "spec.deserved")
    assert "lacks the plugin capacity" in found.message
    assert not lint_files([str(tmp_path)], "gpu-cluster").findings
