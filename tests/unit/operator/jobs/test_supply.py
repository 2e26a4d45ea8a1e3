"""What a job creates, and what it says while it cannot."""

import pytest

from lahar_api.devices import SAME_DEVICES
from lahar_api.kinds import CLAIM, CONFIG_MAP, JOB, NETWORK_POLICY, POD, POD_GROUP, PRIORITY_CLASS, QUEUE, SERVICE
from lahar_kube.changes import Create, Patch
from tests.e2e.support.objects import container, job, priority_class, queue, task
from tests.unit.operator.jobs.bench import Bench, policy

CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def test_a_new_job_costs_two_status_writes_and_neither_comes_before_its_pods():
    b = Bench(task("w", 2), starts=False).start("j-w-0").start("j-w-1").settle()
    assert [(type(write), write.kind) for write in b.writes] == [
        (Create, POD_GROUP), (Create, POD), (Create, POD), (Patch, JOB), (Patch, JOB),
    ]  # fmt: skip
    assert b.is_at_rest()


def test_a_job_that_is_not_admitted_has_no_pods_and_shows_the_schedulers_reason():
    b = Bench(task("w"), admits=False)
    assert (b.settle(2).phase, b.pods) == ("Pending", {})
    b.edit_group({"status": {"waiting": {"cause": "QueueFull", "message": "Queue a is full"}}}).settle()
    assert (b.state["reason"], b.state["message"]) == ("QueueFull", "Queue a is full")
    assert b.events == [("PodGroupPending", "Queue a is full")]
    assert b.is_at_rest()
    b.edit_group({"status": {"phase": "Inqueue", "waiting": None}}).settle()
    assert (b.phase, b.state.get("reason")) == ("Running", None)


def test_the_pod_group():
    only_limits = {"containers": [container(resources={"limits": {"cpu": "2", "nvidia.com/gpu": "1"}})]}
    parts = {"totalPartitions": 2, "partitionSize": 2, "minPartitions": 1, "networkTopology": {"highestTierAllowed": 1}}
    b = Bench(
        task("w", 4, pod=only_limits, partitionPolicy=parts), task("x", cpu="500m"),
        queue="a", priorityClassName="high", labels={"team": "t"}, annotations={"note": "n"},
    )  # fmt: skip
    assert b.group["metadata"]["name"] == f"j-{b.job['metadata']['uid']}"
    assert (b.group["metadata"]["labels"], b.group["metadata"]["annotations"]) == ({"team": "t"}, {"note": "n"})
    assert b.group["spec"] == {
        "minMember": 3, "minTaskMember": {"w": 2, "x": 1}, "queue": "a", "priorityClassName": "high",
        "minResources": {
            "pods": "3", "count/pods": "3", "cpu": "4500m", "requests.cpu": "4500m", "limits.cpu": "4",
            "nvidia.com/gpu": "2", "requests.nvidia.com/gpu": "2",
        },
        "subGroupPolicy": [{
            "name": "w", "subGroupSize": 2, "minSubGroups": 1, "networkTopology": {"highestTierAllowed": 1},
            "labelSelector": {"matchLabels": {"volcano.sh/task-spec": "w"}},
            "matchLabelKeys": ["volcano.sh/partition-id"],
        }],
    }  # fmt: skip


def test_min_resources_take_the_task_of_higher_priority_first():
    b = Bench()
    b.add(PRIORITY_CLASS, priority_class("high", 10))
    b.add(JOB, job("j", task("a"), task("b", cpu=8, pod={"priorityClassName": "high"}), minAvailable=1))
    assert b.settle().group["spec"]["minResources"]["cpu"] == "8"


def test_a_pods_marks():
    b = Bench()
    b.add(QUEUE, queue("default", extendClusters=[{"name": "far"}]))
    given = {"volcano.sh/preemptable": "true", "volcano.sh/jdb-max-unavailable": "1", "private": "x"}
    worker = task("w", labels={"own": "l"}, annotations={"own": "a"}, topologyPolicy="none", pod={"novel": 1})
    uid = b.add(JOB, job("j", worker, labels=given, annotations=given, priorityClassName="high"))["metadata"]["uid"]
    pod = b.settle().pods["j-w-0"]
    both = {"job-name": "j", "queue-name": "default", "task-spec": "w", "task-index": "0"}
    both |= {"preemptable": "true", "job-forwarding": "true"}
    notes = {"job-version": "0", "job-retry-count": "0", "template-uid": "j-w", "numa-topology-policy": "none"}
    notes |= {"jdb-max-unavailable": "1", "scheduling.k8s.io/group-name": f"j-{uid}"}
    labels, annotations = (
        {key.removeprefix("volcano.sh/"): value for key, value in pod["metadata"][part].items()}
        for part in ("labels", "annotations")
    )
    assert labels == both | {"own": "l", "job-namespace": "ns"}
    assert annotations == both | notes | {"own": "a"}
    assert [pod["spec"][key] for key in ("schedulerName", "priorityClassName", "novel")] == ["volcano", "high", 1]
    assert b.job["metadata"]["annotations"]["volcano.sh/job-forwarding"] == "true"


@pytest.mark.parametrize(("iteration", "after_one"), [("any", True), ("all", False)])
def test_depends_on_holds_pods_back_but_not_their_place_in_the_gang(iteration, after_one):
    last = task("c", dependsOn={"name": ["a", "b"], "iteration": iteration})
    b = Bench(task("a"), task("b"), last, starts=False)
    assert b.group["spec"]["minMember"] == 3
    assert "j-c-0" not in b.start("j-a-0", ready=False).settle().pods
    assert b.state["reason"] == "WaitingForTask"
    assert ("j-c-0" in b.start("j-a-0").settle().pods) == after_one
    assert "j-c-0" in b.end("j-b-0").evict("j-b-0").settle().pods


def test_a_task_that_waits_for_a_failed_one_says_so():
    b = Bench(task("a"), task("b", dependsOn={"name": ["a"]}), task("c"), starts=False).end("j-a-0", code=2).settle()
    assert b.state["message"] == "Task b waits for ready pods: 1 of task a; Pod j-a-0 failed with exit code 2"


def test_scaling_touches_no_other_pod_and_the_group_and_the_host_list_follow():
    b = Bench(task("w", 2), plugins={"svc": []})
    before = b.uids
    assert b.scale(4, 3).settle().replaced(before) == {"j-w-2", "j-w-3"}
    assert (b.group["spec"]["minMember"], b.get(CONFIG_MAP, "j-svc")["data"]["VC_W_NUM"]) == (3, "4")
    assert b.end("j-w-3").settle().scale(1, 1).settle().uids == {"j-w-0": before["j-w-0"]}
    assert (b.group["spec"]["minResources"]["cpu"], b.status.get("succeeded")) == ("1", None)


def test_a_large_job_is_made_in_parts():
    b = Bench(task("w", 1200), admits=False, starts=False).edit_group({"status": {"phase": "Inqueue"}})
    b.run_once()
    assert len(b.pods) == 500
    assert b.settle().status["taskRecords"] == {"w": {"created": "0-1199"}}
    assert len(b.statuses) == 3


def test_a_claim_is_made_once_named_in_the_spec_and_kept():
    volumes = [{"mountPath": "/data", "volumeClaim": CLAIM_SPEC}]
    b = Bench(task("w", pod={"initContainers": [container(name="init")]}), volumes=volumes)
    (name,) = b.named(CLAIM)
    spec = b.pods["j-w-0"]["spec"]
    assert b.settle().job["spec"]["volumes"] == [volumes[0] | {"volumeClaimName": name}]
    assert b.status["controlledResources"] == {f"volume-pvc-{name}": name}
    assert spec["volumes"][0]["persistentVolumeClaim"] == {"claimName": name}
    assert spec["containers"][0]["volumeMounts"] == [{"name": spec["volumes"][0]["name"], "mountPath": "/data"}]
    assert "volumeMounts" not in spec["initContainers"][0]
    assert list(b.command("RestartJob").settle().command("TerminateJob").settle().named(CLAIM)) == [name]


def test_a_missing_claim_is_waited_for_and_one_listed_twice_is_mounted_once():
    b = Bench(task("w"), volumes=[{"mountPath": path, "volumeClaimName": "data"} for path in ("/a", "/b")])
    assert (b.settle(86400).phase, b.state["reason"], b.group) == ("Pending", "ClaimMissing", None)
    b.add(CLAIM, {"metadata": {"name": "data"}})
    assert [each["mountPath"] for each in b.settle().pods["j-w-0"]["spec"]["containers"][0]["volumeMounts"]] == ["/a"]


def test_a_quota_takes_the_minimum_first_and_its_refusals_cost_few_writes():
    b = Bench(task("a", 400, minAvailable=1), task("b"), admits=False)
    tries = []

    def quota(change):
        if change.kind is POD and len(b.pods) >= 2:
            tries.append(change)
            return f'pods "{change.key}" is forbidden: exceeded quota: q'
        return None

    b.refuse, b.admits = quota, True
    b.settle().settle(1)
    assert (set(b.pods), b.phase, b.state["reason"]) == ({"j-a-0", "j-b-0"}, "Running", "QuotaExceeded")
    writes = len(b.writes)
    tries.clear()
    for _ in range(20):
        b.settle(1)
    assert (len(b.writes), len(tries)) == (writes, 20)
    b.refuse = lambda change: None
    assert (len(b.settle(1).pods), b.state.get("reason")) == (401, None)


def test_plugin_objects_come_before_the_group_and_go_with_it():
    b = Bench(task("w"), plugins={"svc": []})
    made = [write.kind for write in b.writes if write.kind is not JOB]
    assert made == [CONFIG_MAP, SERVICE, NETWORK_POLICY, POD_GROUP, POD]
    assert b.status["controlledResources"] == {"plugin-svc": "svc"}
    b.command("AbortJob").settle()
    assert (list(b.documents), b.status.get("controlledResources")) == ([(JOB, "j")], None)
    assert b.command("ResumeJob").settle().get(SERVICE, "j")


@pytest.mark.parametrize(
    ("kind", "name", "phase"), [(SERVICE, "j", "Running"), (CONFIG_MAP, "j-svc", "Pending"), (POD, "j-w-0", "Pending")]
)
@pytest.mark.parametrize("is_freed", [False, True], ids=["stays", "goes"])
def test_what_belongs_to_someone_else_is_left_alone(kind, name, phase, is_freed):
    b = Bench()
    theirs = b.add(kind, {"metadata": {"name": name}, "status": {}})
    b.add(JOB, job("j", task("w"), plugins={"svc": []}))
    assert b.settle().settle(1).settle(1).phase == phase
    assert b.state.get("reason") == ("NameTaken" if phase == "Pending" else None)
    assert any(name in message for _, message in b.events)
    if is_freed:
        b.remove(kind, name)
        assert (b.settle(2).phase, b.state.get("reason")) == ("Running", None)
        assert b.get(kind, name)["metadata"]["ownerReferences"]
    else:
        assert b.command("TerminateJob").settle().get(kind, name) == theirs


def test_a_namesake_inherits_nothing():
    b = Bench(task("w", 2), minAvailable=1).end("j-w-0", code=1).settle()
    old = b.uids
    b.remove(POD_GROUP, b.group["metadata"]["name"])
    b.remove(JOB, "j")
    b.add(JOB, job("j", task("w", 2), policies=policy("*", "AbortJob")))
    assert (b.settle().phase, b.state["reason"], b.uids, b.status.get("failed")) == ("Pending", "NameTaken", old, None)
    assert (b.evict(*old).settle().phase, b.replaced(old)) == ("Running", set(old))


@pytest.mark.parametrize("lost", [POD, POD_GROUP], ids=["pod", "group"])
def test_nothing_is_remade_for_a_job_whose_deletion_has_not_shown_yet(lost):
    b = Bench(task("w"))
    del b.documents[JOB, "j"]
    b.remove(lost, next(iter(b.named(lost))))
    assert not b.settle().named(lost)


def test_a_job_stored_without_defaults_runs():
    b = Bench()
    nameless = {key: value for key, value in task("w", pod={"hostNetwork": True}).items() if key != "name"}
    b.add(JOB, job("j", nameless, maxRetry=0))
    assert b.settle().pods["j-default0-0"]["spec"]["dnsPolicy"] == "ClusterFirstWithHostNet"
    assert b.command("RestartJob").settle().phase == "Running"


NONSENSE = {
    "no tasks": (job("j"), "it has 0 tasks"),
    "too many replicas": (job("j", task("w", 2_000_000_000)), "the limit is 50000"),
    "minAvailable too high": (job("j", task("w"), minAvailable=2), "minAvailable is 2"),
    "a repeated name": (job("j", task("w"), task("w")), "two tasks are named w"),
    "a circle": (job("j", task("w", dependsOn={"name": ["w"]})), "in a circle"),
    "an unknown dependency": (job("j", task("w", dependsOn={"name": ["x"]})), "x, which is not a task"),
    "a bad quantity": (job("j", task("w", cpu="lots")), "'lots' is not a quantity"),
    "a bad template": (job("j", task("w", pod={"containers": 3})), "template of task w"),
    "a bad timeout": (job("j", task("w"), policies=policy("*", "AbortJob", timeout="soon")), "'soon' is not a"),
    "a bad record": (job("j", task("w")) | {"status": {"taskRecords": {"w": {"created": "x"}}}}, "status is malformed"),
}


@pytest.mark.parametrize(("document", "message"), NONSENSE.values(), ids=NONSENSE)
def test_nonsense_is_set_aside_with_one_event(document, message):
    b = Bench()
    b.add(JOB, document)
    assert message in b.settle().state["message"]
    assert (b.events, list(b.documents)) == ([("InvalidJob", b.state["message"])], [(JOB, "j")])
    assert b.is_at_rest()


def test_a_group_has_no_copy_of_same_devices_that_would_outlast_the_jobs():
    b = Bench(task("w"))
    b.edit(JOB, "j", {"metadata": {"annotations": {SAME_DEVICES: "true", "note": "copied"}}})
    b.settle().command("RestartJob").settle()
    assert b.group["metadata"]["annotations"] == {"note": "copied"}
