"""What `lahar explain` and the dashboard make of a real kubelet's reports."""

import json

import pytest

from tests.containers.node import IMAGE
from tests.e2e.support.objects import container, job, task
from tests.e2e.support.waiting import eventually
from tests.e2e.test_dashboard import dashboard

SECONDS = 90


def shell(text, **fields):
    return container("10m", image=IMAGE, imagePullPolicy="Never", command=["sh", "-c", text]) | fields


def beside_a_healthy_pod(name, **pod):
    # With no grace its object would go before its container, whose shim then outlasts containerd.
    healthy = task("ok", pod={"containers": [shell("sleep 600")], "terminationGracePeriodSeconds": 1})
    return job(name, healthy, task("bad", minAvailable=0, pod={"containers": [shell("true")]} | pod))


# The buffer is four times the limit. It has an end, so that a kernel that enforces no limit only fails the test.
# The pause is for containerd, which watches for an OOM kill only once the container has started.
TOO_HUNGRY = shell(
    "sleep 1; exec dd if=/dev/zero of=/dev/null bs=128M count=1",
    resources={"limits": {"cpu": "100m", "memory": "32Mi"}},
)

# Each with its cause, and the words for its pod. The registry is a closed port in the test's own network namespace.
CASES = {
    "loop": (
        {"containers": [shell("exit 3")], "restartPolicy": "OnFailure"},
        "PodCrashLooping",
        ("container main", "exited with code 3 (Error); restarts: "),
    ),
    "memory": (
        {"containers": [TOO_HUNGRY], "restartPolicy": "OnFailure"},
        "PodCrashLooping",
        ("container main", "exited with code 137 (OOMKilled); restarts: "),
    ),
    "image": (
        {"containers": [shell("true", image="127.0.0.1:1/absent:1", imagePullPolicy="Always")]},
        "PodCannotStart",
        ("container main is in ImagePullBackOff", "absent:1"),
    ),
    "init": (
        {"initContainers": [shell("exit 9", name="fetch")]},
        "PodFailed",
        ("init container fetch exited with code 9",),
    ),
    "init-loop": (
        {"initContainers": [shell("exit 8", name="fetch")], "restartPolicy": "OnFailure"},
        "PodCrashLooping",
        ("init container fetch", "exited with code 8 (Error); restarts: "),
    ),
}


@pytest.fixture(scope="module")
def look(cluster):
    cluster.create(*(beside_a_healthy_pod(name, **pod) for name, (pod, *_) in CASES.items()))
    with dashboard(cluster.kubeconfig) as look:
        yield look
    for name in CASES:
        cluster.delete("Job", name)


@pytest.mark.parametrize("name", CASES)
def test_a_running_job_says_what_is_wrong_with_its_pod(cluster, look, name):
    _, cause, words = CASES[name]

    def shown():
        detail = look(job=f"Job/default/{name}")["job"]
        told = detail and detail["podRows"] and detail["podRows"][0]["summary"]
        return told and (detail["phase"], detail["standing"], [each for each in words if each in told])

    def explained():
        found = json.loads(cluster.lahar("explain", name, "-o", "json").stdout)
        text = cluster.lahar("explain", name).stdout
        return found["cause"], [each for each in words if each in text]

    eventually(shown, "the dashboard", equals=("Running", "troubled", list(words)), seconds=SECONDS)
    eventually(explained, "explain", equals=(cause, list(words)), seconds=SECONDS)


def test_the_exit_code_outlasts_a_pod_that_a_policy_deletes(cluster):
    crashing = task("w", maxRetry=1, pod={"containers": [shell("exit 5")], "restartPolicy": "OnFailure"})
    cluster.create(job("give-up", crashing, policies=[{"event": "TaskFailed", "action": "TerminateJob"}]))
    cluster.expect_phase("give-up", "Terminated", SECONDS)
    assert "container main of pod give-up-w-0: exit code 5" in cluster.lahar("explain", "give-up").stdout
