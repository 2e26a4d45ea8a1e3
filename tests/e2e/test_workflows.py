"""CronJobs and JobFlows, from admission to finished pods."""

import re
from datetime import datetime

import pytest

from lahar_api import keys
from lahar_sandbox.api import Refused
from tests.e2e.support.manual import CHECKOUT, example
from tests.e2e.support.objects import node, simulated, task
from tests.e2e.support.waiting import eventually
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step, task_probe

EXAMPLES = CHECKOUT / "examples" / "workflows"
CRON_JOB = "CronJob.batch.volcano.sh"
QUICK = task("w", annotations=simulated(run_time="0.1s"))


def jobs(cluster):
    return {job["metadata"]["name"]: job for job in cluster.items("Job")}


def expect_flow(cluster, name, value, field="phase"):
    eventually(lambda: cluster.status("JobFlow", name).get("state", {}).get(field), f"flow {name}", equals=value)


def test_the_examples_run_and_can_be_applied_again(cluster):
    cluster.create(node("n"))
    said = cluster.shell("exec 2>&1\n" + example("run/workflows.md", "kubectl apply"), CHECKOUT)
    assert "Warning" not in said
    assert re.search(
        r"^cronjob\S*/nightly .*^jobflow\S*/pipeline ", said.partition("NAME")[2], re.MULTILINE | re.DOTALL
    )
    expect_flow(cluster, "pipeline", "Succeed")
    pods = cluster.pods("pipeline-train").values()
    assert [pod["spec"]["containers"][0]["env"][0] for pod in pods] == [{"name": "EPOCHS", "value": "20"}] * 4
    assert cluster.kubectl("apply", "-f", str(EXAMPLES)).stdout.count("unchanged") == 4
    eventually(lambda: cluster.status("JobTemplate", "train"), equals={"jobDependsOnList": ["pipeline-train"]})


def test_admission_refuses_what_could_never_run(cluster):
    misspelt = task("w", pod={"nodeSelektor": {}})
    for document, phrase in [
        (cron_job("c", "61 * * * *"), "not a valid cron expression"),
        (cron_job("c", "@daily", misspelt), r"spec.jobTemplate.spec.tasks\[0\].template.spec.nodeSelektor: unknown"),
        (cron_job("c", "@daily", job_spec={"queue": "root"}), "spec.jobTemplate.spec.queue: can not submit"),
        (cron_job("c", "@daily", job_metadata={"labels": {"a": "b c"}}), "spec.jobTemplate.metadata.labels: Invalid"),
        (job_flow("f", step("a", "a")), "jobflow Flow is not DAG"),
    ]:
        with pytest.raises(Refused, match=phrase):
            cluster.create(document)


def test_a_cron_job_runs_and_prunes_its_history(cluster):
    cluster.create(node("n"), cron_job("c", "@every 1s", QUICK, concurrencyPolicy="Forbid"))
    eventually(lambda: cluster.status(CRON_JOB, "c").get("lastSuccessfulTime"), "a run succeeds")
    name, job = min(jobs(cluster).items())
    due = datetime.fromisoformat(job["metadata"]["annotations"][keys.SCHEDULED_AT])
    assert name == f"c-{int(due.timestamp()) // 60}"
    cluster.patch(CRON_JOB, "c", {"spec": {"suspend": True, "successfulJobsHistoryLimit": 0}})
    eventually(lambda: jobs(cluster), "the history is pruned", equals={})


def test_a_restart_repeats_neither_an_unrecorded_run_nor_a_step_whose_job_has_expired(cluster):
    cluster.create(node("n"), cron_job("c", "@every 1s", concurrencyPolicy="Forbid"))
    cluster.create(job_template("a", QUICK, ttlSecondsAfterFinished=0), job_template("b"))
    cluster.create(job_flow("f", step("a"), step("b", "a"), jobRetainPolicy="delete"))
    cluster.expect_placed("f-b", 1)
    eventually(lambda: "f-a" not in jobs(cluster), "the first step's Job expires")
    recorded = eventually(lambda: cluster.status(CRON_JOB, "c"), "the run is on record")

    cluster.stop_lahar()
    cluster.patch(CRON_JOB, "c/status", {"status": None})
    cluster.restart_lahar()

    eventually(lambda: cluster.status(CRON_JOB, "c"), "the run is adopted", equals=recorded)
    assert jobs(cluster).keys() == {"f-b", recorded["active"][0]["name"]}
    cluster.finish("f-b-w-0")
    expect_flow(cluster, "f", "Succeed")
    eventually(lambda: "f-b" not in jobs(cluster), "the flow's Jobs are deleted")
    assert cluster.status("JobFlow", "f")["completedJobs"] == ["f-a", "f-b"]


def test_a_flow_says_what_it_waits_for_and_a_probe_starts_a_step_early(cluster):
    client = step("client", "server", taskStatusList=task_probe("w", "Running"))
    cluster.create(node("n"), job_flow("f", step("server"), client))
    expect_flow(cluster, "f", "TemplateMissing", "reason")
    cluster.create(job_template("server", queue="absent"), job_template("client", QUICK))
    expect_flow(cluster, "f", "FailedCreate", "reason")
    cluster.patch("JobTemplate", "server", {"spec": {"queue": "default"}})
    cluster.expect_phase("f-client", "Completed")
    assert cluster.phase("f-server") == "Running"
    cluster.finish("f-server-w-0", exit_code=1)
    expect_flow(cluster, "f", "Failed")


def test_a_patch_that_breaks_a_pod_template_is_warned_of(cluster):
    def warnings(**container):
        template = {"spec": {"containers": [{"name": "extra", "image": "any", **container}]}}
        flow = job_flow("f", step("a", patch={"tasks": [{"name": "w", "template": template}]}))
        return cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=[flow]).stderr

    cluster.create(job_template("a", QUICK))
    assert warnings(command=["true"]) == ""
    assert "step a, spec.tasks[0].template.spec.containers[1].comand: unknown field" in warnings(comand=["true"])
