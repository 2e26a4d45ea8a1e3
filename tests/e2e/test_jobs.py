"""A job's life on the real API server. The rows of the phase table are in the unit tests."""

import pytest

from tests.e2e.support.objects import command, job, node, simulated, task
from tests.e2e.support.waiting import eventually

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
def c(cluster):
    cluster.create(node("n1", cpu=16))
    return cluster


def policy(event, action, **more):
    return [{"event": event, "action": action, **more}]


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def state(c, name="j"):
    return c.status("Job", name).get("state", {})


def expect_reason(c, reason, name="j"):
    eventually(lambda: state(c, name).get("reason"), f"the reason of job {name}", equals=reason)


def expect_replaced(c, before, names, job_name="j"):
    def replaced():
        return {name for name, uid in c.uids(job_name).items() if before.get(name) != uid}

    eventually(replaced, "the new pods", equals=names)
    c.expect_phase(job_name, "Running")


def test_a_job_runs_its_tasks_in_order_completes_and_gives_everything_up(c):
    master = task("m", dependsOn={"name": ["w"]}, policies=policy("TaskCompleted", "CompleteJob"))
    c.create(job("j", master, task("w", 2), plugins={"svc": [], "ssh": []}))
    c.expect_placed("j", 3)
    c.expect_phase("j", "Running")
    assert c.get("Secret", "j-ssh")
    c.finish("j-m-0")
    c.expect_phase("j", "Completed")
    status = c.status("Job", "j")
    assert [each["status"] for each in status["conditions"]] == ["Pending", "Running", "Completing", "Completed"]
    assert (status["succeeded"], list(c.pods("j"))) == (1, ["j-m-0"])
    eventually(lambda: [c.items(kind) for kind in ("PodGroup", "Service", "Secret")], equals=[[], [], []])


def test_retries_run_out_and_the_status_says_why(c):
    failing = task("w", annotations=simulated(run_time="0.1s", exit_code=42))
    c.create(job("j", failing, maxRetry=2, policies=[{"exitCode": 42, "action": "RestartJob"}]))
    c.expect_phase("j", "Failed")
    assert state(c)["message"].startswith(
        "Pod j-w-0 failed with exit code 42; the policy for exitCode 42 is RestartJob"
    )
    assert (c.status("Job", "j")["retryCount"], c.status("Pod", "j-w-0")["phase"]) == (2, "Failed")


def test_an_eviction_restarts_its_task_once(c):
    c.create(job("j", task("a", 2, policies=policy("*", "RestartTask")), task("b"), minAvailable=1))
    c.expect_placed("j", 3)
    before = c.uids("j")
    c.delete("Pod", "j-a-0")
    expect_replaced(c, before, {"j-a-0", "j-a-1"})
    assert (c.status("Job", "j")["retryCount"], "j-a-0 was evicted" in c.status("Job", "j")["lastRestart"]) == (1, True)


def test_suspend_resume_and_scale_keep_what_has_finished(c):
    created = c.create(job("j", task("w", 2, minAvailable=1), maxRetry=1, plugins={"svc": []}))
    c.finish("j-w-0")
    eventually(lambda: c.status("Job", "j").get("succeeded"), equals=1)
    c.delete("Pod", "j-w-0")
    c.create(command("AbortJob", created))
    c.expect_phase("j", "Aborted")
    c.create(command("ResumeJob", created))
    assert list(c.expect_placed("j", 1)) == ["j-w-1"]
    before = c.uids("j")
    c.patch("Job", "j", [{"op": "replace", "path": "/spec/tasks/0/replicas", "value": 3}])
    expect_replaced(c, before, {"j-w-2"})
    assert c.get("ConfigMap", "j-svc")["data"]["VC_W_NUM"] == "3"
    assert not c.items("Command")


def test_what_happens_while_lahar_is_down_acts_once(c):
    restarts = policy("*", "RestartJob")
    c.create(job("failed", task("w", 2), policies=restarts), job("evicted", task("w", 2), policies=restarts))
    c.create(job("timed", task("w", 2), policies=policy("PodFailed", "TerminateJob", timeout="2s")))
    commanded = c.create(job("commanded", task("w", 2)))
    for name in ("failed", "evicted", "timed", "commanded"):
        c.expect_phase(name, "Running")
    c.finish("timed-w-0", exit_code=1)
    eventually(lambda: c.status("Job", "timed").get("pendingActions"), "the deadline is on record")
    before = c.uids()
    c.stop_lahar()
    c.finish("failed-w-0", "failed-w-1", exit_code=1)
    c.delete("Pod", "evicted-w-0")
    c.create(command("RestartJob", commanded))
    c.restart_lahar()
    for name in ("failed", "evicted", "commanded"):
        expect_replaced(c, before, {f"{name}-w-0", f"{name}-w-1"}, name)
        assert c.status("Job", name).get("retryCount", 0) == (0 if name == "evicted" else 1)
    c.expect_phase("timed", "Terminated")


def test_a_job_waits_for_a_quota_and_goes_on_when_it_is_lifted(c):
    c.create(core("ResourceQuota", "q", spec={"hard": {"pods": "1"}}))
    eventually(lambda: c.status("ResourceQuota", "q").get("used"), "the quota is in force")
    c.create(job("j", task("w", 2)))
    expect_reason(c, "QuotaExceeded")
    assert (c.phase("j"), "exceeded quota: q" in state(c)["message"]) == ("Pending", True)
    c.delete("ResourceQuota", "q")
    c.expect_phase("j", "Running")
    expect_reason(c, None)


def test_a_job_waits_for_a_missing_claim_and_makes_its_own(c):
    volumes = [{"mountPath": "/in", "volumeClaimName": "input"}, {"mountPath": "/out", "volumeClaim": CLAIM}]
    c.create(job("j", task("w"), volumes=volumes))
    expect_reason(c, "ClaimMissing")
    assert not c.items("PodGroup")
    c.create(core("PersistentVolumeClaim", "input", spec=CLAIM))
    pod = eventually(lambda: c.get("Pod", "j-w-0"))
    own = eventually(lambda: c.get("Job", "j")["spec"]["volumes"][1].get("volumeClaimName"))
    mounted = [each["persistentVolumeClaim"]["claimName"] for each in pod["spec"]["volumes"] if "projected" not in each]
    assert mounted == ["input", own]
    assert c.get("PersistentVolumeClaim", own)


def test_objects_of_someone_else_are_neither_changed_nor_deleted(c):
    service = c.create(core("Service", "j", spec={"clusterIP": "None"}))
    secret = c.create(core("Secret", "j-ssh", stringData={"mine": "1"}))
    c.create(job("j", task("w"), plugins={"svc": [], "ssh": []}))
    expect_reason(c, "NameTaken")
    assert (c.get("Secret", "j-ssh"), c.pods("j")) == (secret, {})
    c.delete("Secret", "j-ssh")
    c.finish("j-w-0")
    eventually(lambda: c.phase("j") == "Completed" and "pluginRevision" not in c.status("Job", "j"), "it is cleared")
    assert c.get("Service", "j") == service


def test_a_job_made_again_under_its_name_inherits_nothing(c):
    c.create(job("j", task("w", 2, annotations=simulated(stop_delay="0.5s")), minAvailable=1, plugins={"svc": []}))
    c.finish("j-w-0", exit_code=1)
    c.expect_phase("j", "Running")
    before = c.uids("j")
    c.delete("Job", "j")
    uid = c.create(job("j", task("w", 2), policies=policy("*", "AbortJob"), plugins={"svc": []}))["metadata"]["uid"]
    expect_replaced(c, before, set(before))
    assert c.status("Job", "j")["taskRecords"] == {"w": {"created": "0-1"}}
    eventually(lambda: c.get("Service", "j").get("metadata", {}).get("ownerReferences", [{}])[0].get("uid"), equals=uid)


def test_a_finished_job_is_deleted_after_its_ttl(c):
    c.create(job("j", task("w", annotations=simulated(run_time="0.1s")), ttlSecondsAfterFinished=1))
    eventually(lambda: (c.get("Job", "j"), c.pods("j")), equals=({}, {}))
