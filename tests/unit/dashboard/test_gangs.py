"""What the dashboard says of one job or gang: its standing, pods and events."""

import pytest

from lahar_api.keys import RETRY_COUNT
from lahar_api.kinds import STATEFUL_SET
from lahar_dashboard.gangs import BATCH_JOB
from tests.e2e.support.objects import job, pod, pod_group, task
from tests.unit.dashboard.scene import (
    document,
    ended,
    event,
    in_phase,
    looking_at,
    member,
    owned,
    running,
    store_of,
    with_metadata,
)

J = running("j")


def detail(*documents, of="Job/ns/j"):
    return looking_at(store_of(*documents))(job=of)["job"]


def test_a_finished_job_has_its_phases_and_holds_no_nodes(afternoon):
    found = looking_at(*afternoon)(job="Job/ns/detector-ablation")["job"]
    assert [name for name, _ in found["phases"]] == ["Created", "Pending", "Running", "Failed"]
    assert (found["nodes"], found["podRows"][0]["summary"]) == ({}, "container main exited with code 137 (Error)")


def test_a_job_that_used_up_its_retries_agrees_with_its_pods():
    failed = in_phase(job("j", task("w"), maxRetry=3), "Failed", "RetriesExhausted", retryCount=3)
    found = detail(failed, member(failed, phase="Failed", annotations={RETRY_COUNT: "2"}, state=ended(1)))
    assert (found["restarts"], found["podRows"][0]["attempt"]) == (2, 3)


def test_every_failed_pod_has_its_exit_code():
    pods = [member(J, index, "Failed", state=ended(index + 1)) for index in range(15)]
    codes = [row["containers"][0]["state"] for row in detail(J, *pods)["podRows"]]
    assert codes == [f"Error, exit code {index + 1}" for index in range(15)]


KILLED = {"lastState": ended(137, "OOMKilled"), "restartCount": 4}
PODS = {
    "healthy": ({}, "running", ""),
    "failed": ({"phase": "Failed", "state": ended(2)}, "troubled", "exited with code 2"),
    "in a crash loop": ({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, **KILLED}, "troubled", "OOMKilled"),
    "between two crashes": (KILLED, "troubled", "OOMKilled"),
    "long after a crash": ({"lastState": ended(1, seconds_ago=601), "restartCount": 1}, "running", ""),
    "without its image": (
        {"phase": "Pending", "state": {"waiting": {"reason": "ImagePullBackOff"}}},
        "troubled",
        "Pull",
    ),
}


@pytest.mark.parametrize(("status", "standing", "words"), PODS.values(), ids=PODS)
def test_a_running_job_is_only_as_well_as_its_pods(status, standing, words):
    found = detail(J, member(J, 0), member(J, 1, **status))
    assert (found["phase"], found["standing"], bool(found["message"])) == ("Running", standing, bool(words))
    assert words in found["message"]


def test_a_crash_loop_is_not_hidden_by_spare_pods_that_wait():
    group = pod_group("j-uid-j") | {"status": {"waiting": {"cause": "QueueLimit", "message": "it is full"}}}
    found = detail(J, owned(group, J), member(J, state=ended(3), restartCount=2))
    assert found["standing"] == "troubled"
    assert "exited with code 3" in found["message"]
    assert found["message"].endswith("QueueLimit: it is full")


def test_without_its_pods_a_running_job_still_shows_that_one_has_failed():
    assert detail(in_phase(J, "Running", "PodFailed", "Pod j-w-1 failed"))["standing"] == "troubled"


def batch_job(*conditions):
    true = [{"type": each, "status": "True", "reason": "BackoffLimitExceeded"} for each in conditions]
    return document(BATCH_JOB, "etl", status={"conditions": true})


GROUP = owned(pod_group("podgroup-uid-etl"), batch_job()) | {"status": {"phase": "Completed", "failed": 1}}
BATCH_JOBS = {
    "it has failed": ([batch_job("Failed")], "Failed", "failed"),
    "it will try again": ([batch_job()], "Running", "troubled"),
    "it has completed, with a failure that it allows": ([batch_job("Complete")], "Completed", "completed"),
    "it is suspended": ([batch_job("Suspended")], "Suspended", "stopped"),
    "it may not be read": ([], "Failed", "failed"),
    "it is only a namesake": ([with_metadata(batch_job("Complete"), uid="other")], "Failed", "failed"),
}


@pytest.mark.parametrize(("owners", "phase", "standing"), BATCH_JOBS.values(), ids=BATCH_JOBS)
def test_a_kubernetes_job_is_found_by_its_name_and_stands_as_kubernetes_has_it(owners, phase, standing):
    [row] = looking_at(store_of(GROUP, *owners, running("other")))(search="etl")["jobs"]["rows"]
    assert (row["kind"], row["name"], row["phase"], row["standing"]) == ("batch/v1 Job", "etl", phase, standing)


def test_any_gang_is_listed_under_its_owner_with_its_own_pods():
    group = owned(pod_group("podgroup-1"), document(STATEFUL_SET, "db"))
    found = detail(group, pod("db-0", group="podgroup-1", nodeName="a"), pod("stranger"), of="PodGroup/ns/podgroup-1")
    assert (found["kind"], found["name"], [row["name"] for row in found["podRows"]]) == ("StatefulSet", "db", ["db-0"])


RESTARTED = in_phase(job("j", task("x-w")), "Running", version=1)
RIVAL = running("j-x")  # Its pods are named j-x-w-0 too.
OF_A_POD = event("e", "Pod", "j-x-w-0", "uid-j-x-w-0")
EVENTS = {
    "its own": ([RESTARTED, event("e", "Job", "j", "uid-j")], 1),
    "its PodGroup's": ([RESTARTED, event("e", "PodGroup", "j-uid-j")], 1),
    "that of a Kubernetes Job with its name": ([RESTARTED, event("e", "Job", "j", "other")], 0),
    "that of a pod which is gone": ([RESTARTED, OF_A_POD], 1),
    "that of an earlier namesake's pod": ([RESTARTED, OF_A_POD | {"lastTimestamp": "2020-01-01T00:00:00Z"}], 0),
    "that of another job's pod with the same name": ([RESTARTED, RIVAL, member(RIVAL), OF_A_POD], 0),
    "the same, after that pod has gone": ([RESTARTED, RIVAL, OF_A_POD], 0),
    "that of a plain pod with the same name": ([RESTARTED, pod("j-x-w-0"), OF_A_POD], 0),
    "that of a pod, when it has had none": ([job("j", task("x-w")), OF_A_POD], 0),
}


@pytest.mark.parametrize(("documents", "count"), EVENTS.values(), ids=EVENTS)
def test_the_events_of_a_job(documents, count):
    assert detail(*documents)["eventCount"] == count
