"""Who submitted what, who may use a queue, and steering, on the real API server and with users' own rights."""

import io
import time
from datetime import datetime

import pytest
import yaml

from lahar_api.access import ALLOWED_GROUPS, ALLOWED_NAMESPACES, MAX_PRIORITY
from lahar_api.keys import QUEUE_OF_POD
from lahar_api.people import HELD_BY, SUBMITTED_BY
from lahar_api.run_times import MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_sandbox.api import Refused
from tests.e2e.support.commands import lahar
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, task
from tests.e2e.support.waiting import eventually
from tests.e2e.support.workflows import cron_job, job_flow, job_template, step
from tests.e2e.test_access import grant, may

FORGED = {SUBMITTED_BY: "user-z"}


def with_role(cluster, role, *users):
    for user in users:
        grant(cluster, user, role)
    eventually(lambda: all(may(cluster, user, "list", "jobs.batch.volcano.sh") for user in users))


def create_as(cluster, user, document, group="staff"):
    headers = {"Impersonate-User": user, "Impersonate-Group": group}
    return cluster.call("POST", cluster.path(document["kind"]), document, headers)


def notes(cluster, kind, name):
    return cluster.get(kind, name)["metadata"].get("annotations", {})


def owned_by(owner, document):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return document | {"metadata": document["metadata"] | {"ownerReferences": [reference]}}


def test_the_submitter_cannot_be_forged_changed_or_removed(cluster):
    robot = f"system:serviceaccount:{cluster.namespace}:controller"
    with_role(cluster, "edit", "user-a", robot)
    cron = create_as(cluster, "user-a", cron_job("own", "0 0 1 1 *"))
    for document in (job("own", task("w"), annotations=FORGED), pod_group("own", annotations=FORGED)):
        create_as(cluster, "user-a", document)
    for kind in ("Job", "PodGroup", "CronJob"):
        for value in ("user-z", None):
            cluster.patch(kind, "own", {"metadata": {"annotations": {SUBMITTED_BY: value}}})
            assert notes(cluster, kind, "own")[SUBMITTED_BY] == "user-a"
    cluster.kubectl(
        "patch", "vcjob/own", "--subresource=status", "--type=merge", '-p={"metadata":{"annotations":null}}'
    )
    assert notes(cluster, "Job", "own")[SUBMITTED_BY] == "user-a"
    assert eventually(lambda: cluster.group_of("own"))["metadata"]["annotations"][SUBMITTED_BY] == "user-a"

    exported = cluster.get("Job", "own")
    exported["metadata"] = {"name": "copy", "annotations": exported["metadata"]["annotations"]}
    assert "it stays admin" in cluster.kubectl("apply", "-f", "-", stdin=[exported]).stderr

    # An owner counts only from a controller, and then the namespace stands in.
    claiming = owned_by(cron, job("by-hand", task("w"), annotations=FORGED))
    assert create_as(cluster, "user-b", claiming, "system:masters")["metadata"]["annotations"][SUBMITTED_BY] == "user-b"
    create_as(cluster, robot, owned_by(cron, job("made", task("w"), annotations=FORGED)))
    assert SUBMITTED_BY not in notes(cluster, "Job", "made")
    create_as(cluster, robot, owned_by(cron, pod_group("made", annotations=FORGED)))
    cluster.patch("PodGroup", "made", {"metadata": {"annotations": FORGED}})
    assert SUBMITTED_BY not in notes(cluster, "PodGroup", "made")


def test_a_workflow_passes_on_its_submitter_and_their_groups(cluster):
    with_role(cluster, "edit", "user-a")
    cluster.create(queue("vision", annotations={ALLOWED_GROUPS: "vision"}), job_template("a", queue="vision"))
    flow = job_flow("flow", step("a"), step("late"))
    cron = cron_job("cron", "@every 1s", job_spec={"queue": "vision"}, job_metadata={"annotations": FORGED})
    for document in (flow, cron):
        with pytest.raises(Refused, match="queue vision does not allow user-a"):
            create_as(cluster, "user-a", document)
        create_as(cluster, "user-a", document, group="vision")
    eventually(lambda: len({each["metadata"]["name"][:4] for each in cluster.items("Job")}) == 2)
    assert {each["metadata"]["annotations"][SUBMITTED_BY] for each in cluster.items("Job")} == {"user-a"}

    # A template that comes after its flow is judged with its Job.
    cluster.create(queue("speech", annotations={ALLOWED_GROUPS: "speech"}), job_template("late", queue="speech"))
    eventually(lambda: "does not allow user-a" in cluster.status("JobFlow", "flow")["state"].get("message", ""))


def test_a_queue_keeps_out_jobs_groups_and_plain_pods(cluster):
    cluster.create(node("n"), priority_class("top", 1000))
    cluster.create(queue("lab", annotations={ALLOWED_NAMESPACES: "other"}), queue("team", parent="lab"))
    cluster.create(queue("modest", annotations={MAX_PRIORITY: "100"}))
    cluster.create(job("j", task("w", cpu=9), queue="modest"), pod_group("g", queue="modest"))
    for spec, says in (({"queue": "team"}, "queue lab does not"), ({"priorityClassName": "top"}, "priority 1000")):
        for kind, name, new in (("Job", "j", job("new", task("w"))), ("PodGroup", "g", pod_group("new"))):
            with pytest.raises(Refused, match=says):
                cluster.create(new | {"spec": new["spec"] | {"queue": "modest"} | spec})
            with pytest.raises(Refused, match=says):
                cluster.patch(kind, name, {"spec": spec})
    assert "queue lab does not allow" in lahar(cluster, "move", "j", "--queue=team").err

    cluster.create(pod("p", annotations={QUEUE_OF_POD: "team", **FORGED}))
    eventually(lambda: lahar(cluster, "explain", "pod/p", "-o", "json").json["cause"], equals="NotAllowed")
    assert lahar(cluster, "explain", "pod/p", "-o", "json").json["user"] == cluster.namespace
    cluster.patch("Queue", "lab", {"metadata": {"annotations": {ALLOWED_NAMESPACES: cluster.namespace}}})
    eventually(lambda: cluster.get("Pod", "p")["spec"].get("nodeName"))


def test_hold_top_requeue_move_and_extend(cluster):
    cluster.create(node("n", cpu=1), queue("other", annotations={MAX_RUN_TIME_CEILING: "3h"}))
    cluster.create(job("a", task("w"), maxRetry=1))
    cluster.expect_placed("a", 1)
    cluster.create(*(job(name, task("w"), annotations={MAX_RUN_TIME: "1h"}) for name in "bcd"))
    assert lahar(cluster, "hold", "b").out == "job/b held by admin\n"
    cluster.patch("Job", "b", {"metadata": {"annotations": {HELD_BY: "user-z"}}})
    eventually(lambda: lahar(cluster, "explain", "b", "-o", "json").json["message"], equals="held by admin")
    assert lahar(cluster, "top", "d").code == 0

    assert "lahar suspend a" in lahar(cluster, "move", "a", "--queue=other").err
    with pytest.raises(Refused, match="no placed pod"):
        cluster.patch("Job", "a", {"spec": {"queue": "other"}})
    # Creation times are whole seconds and ties go by name, so only a later second puts `a` behind the others.
    newest = max(cluster.group_of(name)["metadata"]["creationTimestamp"] for name in "bcd")
    eventually(lambda: time.time() >= datetime.fromisoformat(newest).timestamp() + 1)
    assert lahar(cluster, "requeue", "a") == (0, "job/a requeued\n", "")
    cluster.finish(*cluster.expect_placed("d", 1))
    cluster.expect_placed("c", 1)
    cluster.expect_phase("a", "Pending")

    assert lahar(cluster, "move", "b", "--queue=other").out == "job/b moved to queue other\n"
    assert lahar(cluster, "extend", "b", "--by=90m").out == "job/b extended to 2h30m in all\n"
    assert "above the ceiling of queue other" in lahar(cluster, "extend", "b", "--time=4h").err
    assert lahar(cluster, "release", "-q", "other").out == "job/b released\n"
    cluster.create(node("m"))
    cluster.expect_placed("b", 1)
    assert cluster.pods("b")["b-w-0"]["metadata"]["labels"]["volcano.sh/queue-name"] == "other"


def test_a_selection_asks_first_and_gives_no_right(cluster, monkeypatch, tmp_path):
    with_role(cluster, "edit", "user-a")
    cluster.create(job("other", task("w"), labels={"sweep": "1"}))
    for name in "ab":
        create_as(cluster, "user-a", job(name, task("w"), labels={"sweep": "1"}))
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        asked = lahar(cluster, "delete", "-l", "sweep=1")
        assert (asked.code, asked.out) == (1, "")
        assert "3 jobs of admin, user-a" in asked.err
    assert lahar(cluster, "delete", "--user=", "-l", "sweep=1", "--yes").code == lahar(cluster, "delete").code == 2

    cluster.kubectl("create", "serviceaccount", "viewer")
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", "viewer").stdout.strip()}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    with_role(cluster, "view", f"system:serviceaccount:{cluster.namespace}:viewer")
    for verb in (["hold"], ["top"], ["move", "--queue=root"], ["suspend"], ["delete"]):
        refused = lahar(cluster, *verb, "--user=user-a", "-y", kubeconfig=tmp_path / "config")
        assert (refused.code, refused.out, refused.err.count("you lack a right")) == (1, "", 2)

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert lahar(cluster, "delete", "--user=user-a").out == "job/a deleted\njob/b deleted\n"
