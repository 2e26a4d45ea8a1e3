"""Pods in trouble, with the statuses that tests/containers sees a real kubelet write."""

import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.meta import timestamp
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_cli.jobs.wording import explanation_rows
from lahar_client.views.explanations import explain_group, explain_job
from lahar_client.views.ordering import natural_order
from lahar_client.views.troubles import trouble_in_words
from lahar_simulator.snapshots import redacted


def make(model, name="train", **fields):
    return msgspec.convert({"metadata": {"name": name, "namespace": "ns"}, **fields}, model)


def ended(code, reason="Error", at=1):
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": timestamp(at)}}


def waits(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def pod(phase, main, init=None, name="p"):
    status = {"phase": phase, "containerStatuses": [{"name": "main", **main}]}
    status["initContainerStatuses"] = [{"name": "fetch", **init}] if init else []
    return make(Pod, name, spec={"nodeName": "n"}, status=status)


def job(phase="Running", **status):
    return make(Job, spec={"maxRetry": 3}, status={"state": {"phase": phase}, **status})


KILLED = {"lastState": ended(137, "OOMKilled"), "restartCount": 2}
NOT_YET = {"state": waits("PodInitializing")}
TROUBLES = {
    "a crash loop": (
        pod("Running", {"state": waits("CrashLoopBackOff", "back-off 20s"), **KILLED}),
        "PodCrashLooping",
        "container main is in CrashLoopBackOff after it exited with code 137 (OOMKilled); restarts: 2",
    ),
    "a crash loop, just after a crash": (
        pod("Running", {"state": ended(3), **KILLED}),
        "PodCrashLooping",
        "container main exited with code 3 (Error); restarts: 2",
    ),
    "a container that runs again": (
        pod("Running", {"state": {"running": {}}, **KILLED}),
        "",
        "container main was started again after it exited with code 137 (OOMKilled); restarts: 2",
    ),
    "a missing image": (
        pod("Pending", {"state": waits("ImagePullBackOff", 'Back-off pulling image "x"')}),
        "PodCannotStart",
        'container main is in ImagePullBackOff: Back-off pulling image "x"',
    ),
    "an init container that has failed": (
        pod("Pending", NOT_YET, {"state": ended(9)}),
        "PodFailed",
        "init container fetch exited with code 9 (Error)",
    ),
    "a failure goes before a sidecar's old one": (
        pod("Running", {"state": ended(1)}, {"state": {"running": {}}, **KILLED}),
        "PodFailed",
        "container main exited with code 1 (Error)",
    ),
}


@pytest.mark.parametrize(("troubled", "cause", "words"), TROUBLES.values(), ids=TROUBLES)
def test_a_running_job_tells_of_a_pod_in_trouble(troubled, cause, words):
    found = explain_job(job(), None, [troubled])
    assert (found.cause, found.waiting) == (cause, False)
    assert list(map(trouble_in_words, found.troubles)) == [f"p on node n: {words}"]


def test_what_has_come_right_is_no_trouble():
    init_passed = pod("Running", {"state": {"running": {}}}, {"state": ended(0, "Completed"), **KILLED})
    sidecar_killed = pod("Succeeded", {"state": ended(0, "Completed")}, {"state": ended(143)})
    assert explain_job(job(), None, [init_passed, sidecar_killed, pod("Pending", NOT_YET)]).troubles == ()


def test_a_job_that_an_init_container_holds_up_says_how_to_read_its_log():
    found = explain_job(job("Pending"), None, [pod("Pending", NOT_YET, {"state": waits("CrashLoopBackOff"), **KILLED})])
    assert (found.cause, found.remedy) == ("PodCannotStart", "For its output: kubectl logs p -n ns -c fetch")


def test_troubles_past_the_tenth_are_counted():
    pods = [pod("Failed", {"state": ended(1)}, name=f"p{number}") for number in range(12)]
    assert explanation_rows(explain_job(job("Failed"), None, pods), now=0)[-1][1] == "and 2 more"


@pytest.mark.parametrize(("count", "restarts"), [(0, 0), (2, 2), (3, 2)])
def test_the_retry_that_was_refused_is_no_restart(count, restarts):
    found = explain_job(job(retryCount=count), None)
    assert (found.retries, found.restarts) == (count, restarts)


@pytest.mark.parametrize(("codes", "phase"), [((1, 1), "Failed"), ((0, 1), "Failed"), ((1, 0), "Completed")])
def test_a_gang_has_failed_if_its_last_pod_has(codes, phase):
    pods = [pod("Failed" if code else "Succeeded", {"state": ended(code, at=at)}) for at, code in enumerate(codes, 1)]
    found = explain_group(make(PodGroup, status={"phase": "Completed"}), pods)
    assert (found.phase, found.cause) == (phase, "PodFailed" * (phase == "Failed"))


def test_numbers_anywhere_in_a_name_sort_as_numbers():
    names = ["r2-n9", "r2-n10", "r10-n1", "r10-n1-a"]
    assert sorted(names, key=natural_order) == names != sorted(names)


def test_a_snapshot_leaves_out_the_kubelets_words():
    told = {"state": waits("ErrImagePull", "private words")}
    kept = msgspec.json.encode(redacted(pod("Pending", told, told)))
    assert (kept.count(b"ErrImagePull"), b"private" in kept) == (2, False)
