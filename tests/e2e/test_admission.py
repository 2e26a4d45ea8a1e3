"""Admission through the real API server and kubectl. The rules themselves are in tests/unit/webhooks."""

import copy
import re

import pytest

from lahar_api import keys
from lahar_sandbox.api import Refused
from tests.e2e.support.objects import command, container, hyper_node, job, node, pod, pod_group, queue, task
from tests.e2e.support.waiting import eventually
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
WORKERS = task("w", 2)


def refusal(cluster, document):
    with pytest.raises(Refused) as refused:
        cluster.create(document)
    assert refused.value.status < 500
    return refused.value.message


def calls(cluster, webhook):
    """How often the API server has called the webhook, by its own count."""
    counts = rf'admission_webhook_admission_duration_seconds_count{{name="{re.escape(webhook)}".*}} (\d+)'
    return sum(map(int, re.findall(counts, cluster.text("GET", "/metrics"))))


def test_one_refusal_names_every_wrong_field_and_nothing_is_stored(cluster):
    misspelt = {"priorityClass": "high", "containers": [container(name="Not_A_Label")]}
    wrong = job(
        "j",
        WORKERS,
        task("w", 1, pod=misspelt),
        minAvailable=9,
        queue="nowhere",
        policies=[{"event": "PodFailed", "action": "Reboot"}],
        volumes=[{"mountPath": "/a", "volumeClaim": CLAIM | {"accessModes": ["Often"]}}],
    )
    result = cluster.kubectl("apply", "-f", "-", stdin=[wrong], check=False)
    assert result.returncode
    assert sorted(re.findall(r"^\* (\S+):", result.stderr, re.MULTILINE)) == [
        "spec.minAvailable",
        "spec.policies[0].action",
        "spec.queue",
        "spec.tasks[1].name",
        "spec.tasks[1].template.spec.containers[0].name",
        "spec.tasks[1].template.spec.priorityClass",
        "spec.volumes[0].volumeClaim.accessModes",
    ]
    assert cluster.items("Job") == []


def test_refusals_keep_the_words_that_clients_match(cluster):
    twice = [{"mountPath": "/a", "volumeClaimName": name} for name in "ab"]
    both_tiers = {"highestTierAllowed": 1, "highestTierName": "rack"}
    wrong = {
        "spec.minAvailable in body should be greater than or equal to 0": job("j", WORKERS, minAvailable=-1),
        "spec.maxRetry in body should be greater than or equal to 0": job("j", WORKERS, maxRetry=-1),
        "spec.tasks[0].replicas in body should be greater than or equal to 0": job("j", task("w", -1)),
        "spec.tasks[0].name in body should match": job("j", task("W_", 1)),
        "mountPath in body should be at least 1 chars long": job("j", WORKERS, volumes=[{"mountPath": ""}]),
        "No task specified in job spec": job("j"),
        "duplicated mountPath": job("j", WORKERS, volumes=twice),
        "invalid policy event": job("j", WORKERS, policies=[{"event": "Boom", "action": "AbortJob"}]),
        "past the limit of 50,000": job("j", task("a", 2_000_000_000), task("b", 2_000_000_000)),
        "spec.tasks[0].template.spec.containers: Required value": job("j", {"replicas": 1}),
        "template.spec.containers.command: expected []string": job(
            "j", task("w", pod={"containers": [container(command="run")]})
        ),
        "spec.tasks[0].template.metadata.labels: Invalid value": job("j", task("w", labels={"a": "b c"})),
        "'lots' is not a quantity": job("j", task("w", cpu="lots")),
        "can not submit job to root queue": job("j", WORKERS, queue="root"),
        "spec.weight in body should be greater than or equal to 1": queue("q", weight=-1),
        "unable to find queue": pod_group("g", queue="nowhere"),
        "must not specify 'highestTierAllowed' and 'highestTierName'": pod_group("g", networkTopology=both_tiers),
        "member must have at least one member": hyper_node("rack", 1),
    }
    said = {phrase: refusal(cluster, document) for phrase, document in wrong.items()}
    assert {phrase: message for phrase, message in said.items() if phrase not in message} == {}


def test_whatever_a_pod_may_have_is_accepted_and_stored_as_written(cluster):
    main = container(cpu=0.5, gpu=1, securityContext={"privileged": True}, ports=[{"containerPort": 80}])
    main["resources"]["requests"]["cpu"] = 0.5
    spec = {
        "containers": [main],
        "initContainers": [container(name="sidecar", restartPolicy="Always")],
        "resources": {"limits": {"cpu": 4, "memory": "1Gi"}},
        "activeDeadlineSeconds": 60,
        "serviceAccountName": "not-yet-made",
        "schedulingGates": [{"name": "example.com/wait"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    rich = task("w", pod=spec)
    rich["template"]["metadata"] = {"name": "ignored", "creationTimestamp": None}
    stored = cluster.create(job("j", rich), dryRun="All")
    assert stored["spec"]["tasks"][0]["template"]["spec"] == rich["template"]["spec"]


@pytest.mark.parametrize("way", [["apply"], ["apply", "--server-side"], ["replace"]], ids=" ".join)
def test_an_unchanged_file_can_be_applied_again(cluster, way):
    unnamed = task("", 2, pod={"hostNetwork": True})
    del unnamed["name"]
    paths = {keys.HIERARCHY: "team/leaf", keys.HIERARCHY_WEIGHTS: "2/3"}
    volumes = [{"mountPath": "/data", "volumeClaim": CLAIM}]
    file = [
        queue("team"),
        queue("leaf", parent="team", annotations=paths),
        job("j", task("master"), unnamed, queue="leaf", plugins={"pytorch": []}, volumes=volumes),
    ]

    def specs():
        stored = [cluster.get(each["kind"], each["metadata"]["name"]) for each in file]
        return [(each["spec"], each["metadata"]["generation"]) for each in stored]

    cluster.kubectl(*(["create"] if way == ["replace"] else way), "-f", "-", stdin=file)
    eventually(lambda: cluster.get("Job", "j")["spec"]["volumes"][0].get("volumeClaimName"), "the claim is named")
    cluster.group_of("j")
    before = specs()
    assert [(each["name"], each["minAvailable"]) for each in before[2][0]["tasks"]] == [("master", 1), ("default1", 2)]
    assert (before[2][0]["minAvailable"], before[2][0]["plugins"]) == (3, {"pytorch": [], "svc": []})
    cluster.kubectl(*way, "-f", "-", stdin=file)
    assert specs() == before
    assert cluster.get("Queue", "leaf")["metadata"]["annotations"][keys.HIERARCHY] == "root/team/leaf"

    unnamed["replicas"] = 3
    cluster.kubectl(*way, "-f", "-", stdin=file[2:])
    assert cluster.get("Job", "j")["spec"]["tasks"][1]["replicas"] == 3
    unnamed["template"]["spec"]["containers"][0]["image"] = "other"
    refused = cluster.kubectl(*way, "-f", "-", stdin=file[2:], check=False)
    assert "spec.tasks[1].template.spec.containers[0].image: job updates may not change" in refused.stderr


def test_an_update_by_a_go_client_leaves_the_spec_as_it_was(cluster):
    policy = {"event": "PodEvicted", "action": "RestartJob", "timeout": "5m"}
    before = cluster.create(job("j", task("w", cpu="1000m", pod={"hostPID": False}), policies=[policy]))
    written = copy.deepcopy(before["spec"])
    written["policies"][0]["timeout"] = "5m0s"
    template = written["tasks"][0]["template"]
    template["metadata"] = {"creationTimestamp": None}
    template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1"
    del template["spec"]["hostPID"]
    after = cluster.patch("Job", "j", [{"op": "replace", "path": "/spec", "value": written}])
    assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], before["metadata"]["generation"])


def test_a_file_that_runs_under_volcano_runs_with_warnings(cluster):
    plugins = {"ssh": ["--no-root", "--ssh-private-key=encrypted"], "pytorch": []}
    file = [
        node("n1"),
        cron_job("by-hand", "0 0 30 2 *", job_spec={"queue": "later"}),
        job("j", task("w", 2, pod={"priorityClass": "high"}), plugins=plugins),
        job_template("a"),
        job_template("b"),
        job_flow("f", step("a"), step("b", "a", httpGetList=[{"port": 80}])),
    ]
    said = cluster.kubectl("create", "--validate=warn", "-f", "-", stdin=file).stderr
    assert sorted(re.findall(r"^Warning: (\S+):", said, re.MULTILINE)) == [
        "spec.flows[1].dependsOn.probe.httpGetList",
        "spec.jobTemplate.spec.queue",
        "spec.plugins.pytorch",
        "spec.plugins.ssh",
        "spec.plugins.ssh[0]",
        "spec.schedule",
        "spec.tasks[0].template.spec.priorityClass",
    ]
    cluster.expect_phase("j", "Running")
    cluster.expect_phase("f-a", "Running")


def test_queues_created_a_moment_ago_count(cluster):
    for n in range(5):
        cluster.create(queue(f"team{n}"), queue(f"leaf{n}", parent=f"team{n}"))
        assert "can only submit job to leaf queue" in refusal(cluster, job("j", WORKERS, queue=f"team{n}"))
        cluster.create(job(f"j{n}", WORKERS, queue=f"leaf{n}"), dryRun="All")
    with pytest.raises(Refused, match="would make a cycle"):
        cluster.patch("Queue", "team0", {"spec": {"parent": "leaf0"}})


def test_a_new_queue_under_a_closed_one_takes_no_work(cluster):
    cluster.create(command("CloseQueue", cluster.create(queue("team"))))
    eventually(lambda: cluster.queue_state("team"), "the state of the queue", equals="Closed")
    cluster.create(queue("leaf", parent="team"))
    for work in (job("j", WORKERS, queue="leaf"), pod_group("g", queue="leaf")):
        assert "to queue with state `Open`" in refusal(cluster, work)


def test_a_queue_is_deleted_only_when_nothing_needs_it(cluster):
    cluster.create(queue("team"), queue("leaf", parent="team"), job("j", WORKERS, queue="leaf"))
    for name in ("root", "default", "team", "leaf"):
        with pytest.raises(Refused, match="can not be deleted"):
            cluster.delete("Queue", name)
    cluster.create(pod_group("idle", queue="leaf", minMember=1))
    cluster.delete("Job", "j")
    assert "until queue leaf exists again" in cluster.kubectl("delete", "queue", "leaf", "team").stderr
    assert {each["metadata"]["name"] for each in cluster.items("Queue")} == {"root", "default"}


def test_the_controllers_own_writes_cost_no_call(cluster):
    names = "validate.podgroups.lahar.sh", "validate.jobs.lahar.sh", "validate-update.jobs.lahar.sh"
    before = [calls(cluster, name) for name in names]
    cluster.create(job("j", WORKERS))
    cluster.group_of("j")
    cluster.expect_phase("j", "Pending")
    cluster.patch("Job", "j", {"metadata": {"labels": {"team": "a"}}})
    assert [calls(cluster, name) for name in names] == [before[0], before[1] + 1, before[2]]


def test_an_owner_reference_alone_does_not_spare_a_pod_group_its_check(cluster):
    cluster.kubectl("create", "role", "groups", "--verb=create", "--resource=podgroups")
    cluster.kubectl("create", "rolebinding", "groups", "--role=groups", "--user=someone")
    group = pod_group("g", queue="nowhere")
    group["metadata"]["ownerReferences"] = [command("", cluster.create(job("j", WORKERS)))["target"]]

    def answer():
        with pytest.raises(Refused) as refused:
            cluster.call("POST", cluster.path("PodGroup"), group, {"Impersonate-User": "someone"})
        return refused.value.message

    eventually(lambda: "unable to find queue" in answer(), "the group is refused for its queue")


def test_while_lahar_is_down_only_changes_of_spec_are_blocked(cluster):
    held = job("j", WORKERS)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    cluster.create(held)
    cluster.stop_lahar()
    with pytest.raises(Refused, match="failed calling webhook"):
        cluster.create(job("other", WORKERS))
    cluster.create(pod("p", annotations={keys.JDB_MIN_AVAILABLE: "0"}))
    cluster.delete("Job", "j")
    cluster.patch("Job", "j", {"metadata": {"finalizers": None}})
    assert cluster.items("Job") == []
    cluster.restart_lahar()
    assert cluster.create(job("other", WORKERS))["spec"]["minAvailable"] == 2


def test_the_optional_webhooks(cluster, tmp_path):
    def configure(pool):
        conf.write_text(f"resourceGroups:\n- resourceGroup: gpu\n  labels: {{pool: {pool}}}\n")

    def created(document):
        return cluster.create(document, dryRun="All")["spec"]

    conf = tmp_path / "admission.conf"
    configure("old")
    cluster.create(queue("team"))
    cluster.patch("Namespace", cluster.namespace, {"metadata": {"annotations": {keys.QUEUE_OF_POD: "team"}}})
    asking = pod("p", annotations={"volcano.sh/resource-group": "gpu", keys.QUEUE_GATE: "true"})
    assert created(pod_group("g", minMember=1))["queue"] == "default"
    assert not created(asking).keys() & {"nodeSelector", "schedulingGates"}

    cluster.restart_lahar("--namespace-queues", "--pod-checks", "--queue-gate", f"--admission-conf={conf}")
    assert created(pod_group("g", minMember=1))["queue"] == "team"
    assert created(asking)["schedulingGates"] == [{"name": keys.QUEUE_GATE}]
    assert created(asking)["nodeSelector"] == {"pool": "old"}
    configure("new")
    eventually(lambda: created(asking)["nodeSelector"], "the edit holds", equals={"pool": "new"})
    assert "must be a positive integer" in refusal(cluster, pod("p", annotations={keys.JDB_MIN_AVAILABLE: "0"}))
    assert created(pod("p", annotations={keys.JDB_MIN_AVAILABLE: "0"}, schedulerName="other"))
