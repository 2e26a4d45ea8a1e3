"""Each example is applied as written, gets what its framework needs, and completes."""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from tests.e2e.support.objects import job, node, task
from tests.e2e.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples/frameworks"


def variable(pod, name):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}[name]


def sweep(cluster, pods):
    assert [variable(pod, "VC_TASK_INDEX") for pod in pods.values()] == list("0123")


def pytorch(cluster, pods):
    assert [variable(pod, "RANK") for pod in pods.values()] == list("0123")
    master = pods["pytorch-master-0"]["spec"]
    assert variable(pods["pytorch-worker-2"], "MASTER_ADDR") == f"{master['hostname']}.{master['subdomain']}"
    assert cluster.get("Service", master["subdomain"])["spec"]["clusterIP"] == "None"


def tensorflow(cluster, pods):
    config = json.loads(variable(pods["tensorflow-worker-1"], "TF_CONFIG"))
    assert (list(config["cluster"]), config["task"]) == (["worker", "chief"], {"type": "worker", "index": 1})


def mpi(cluster, pods):
    hosts = cluster.get("ConfigMap", "mpi-svc")["data"]["VC_WORKER_HOSTS"]
    assert variable(pods["mpi-launcher-0"], "MPI_HOST") == hosts == "mpi-worker-0.mpi,mpi-worker-1.mpi"
    assert set(cluster.get("Secret", "mpi-ssh")["data"]) == {"id_rsa", "id_rsa.pub", "authorized_keys", "config"}


def ray(cluster, pods):
    selector = cluster.get("Service", "ray-head-svc")["spec"]["selector"]
    assert [name for name, pod in pods.items() if selector.items() <= pod["metadata"]["labels"].items()] == [
        "ray-head-0"
    ]
    assert cluster.get("NetworkPolicy", "ray-head-svc")


def hccl(cluster, pods):
    assert [pod["metadata"]["annotations"]["hccl/rankIndex"] for pod in pods.values()] == list("012")


# The check, the number of pods, and the pod whose end completes the job, if one does.
CASES = {
    "sweep": (sweep, 4, None),
    "pytorch": (pytorch, 4, None),
    "tensorflow": (tensorflow, 3, None),
    "mpi": (mpi, 3, "mpi-launcher-0"),
    "ray": (ray, 5, "ray-driver-0"),
    "hccl": (hccl, 3, None),
}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_example(cluster, file):
    check, count, last = CASES[file.stem]
    cluster.create(node("n1", cpu=16, gpu=8))
    assert cluster.kubectl("apply", "-f", str(file)).stderr == ""
    cluster.expect_placed(file.stem, count)
    pods = cluster.pods(file.stem)
    check(cluster, pods)
    cluster.finish(*([last] if last else pods))
    cluster.expect_phase(file.stem, "Completed")


def test_scaling_rewrites_the_host_lists_and_keeps_the_keys(cluster):
    def secret():
        return {name: b64decode(text).decode() for name, text in cluster.get("Secret", "j-ssh")["data"].items()}

    cluster.create(node("n1"), job("j", task("w"), plugins={"svc": [], "ssh": []}))
    cluster.expect_placed("j", 1)
    key = secret()["id_rsa"]
    cluster.patch("Job", "j", [{"op": "replace", "path": "/spec/tasks/0/replicas", "value": 2}])
    eventually(lambda: "Host j-w-1\n" in secret()["config"], "ssh knows the new host")
    eventually(lambda: cluster.get("ConfigMap", "j-svc")["data"]["VC_W_NUM"], "the host count", equals="2")
    assert secret()["id_rsa"] == key
