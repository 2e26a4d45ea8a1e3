"""Lahar's own image, installed by its chart, with real work under it."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lahar_api.quantities import parse_quantity
from manifests.render import NAMESPACE
from tests.containers.node import NODE, ctr
from tests.containers.test_real_processes import read, script
from tests.deployed.images import EXAMPLE, REPOSITORY, TAG, example, example_image
from tests.e2e.support.objects import job, task
from tests.e2e.support.waiting import eventually

SECONDS = 150
MASTER, WORKER = "resumable-master-0", "resumable-worker-0"


def test_the_chart_runs_as_four_pods_that_admit_jobs(cluster, release):
    pods = release.pods()
    accounts = sorted(pod["spec"]["serviceAccountName"] for pod in pods.values())
    assert accounts == ["lahar-operator"] * 2 + ["lahar-webhooks"] * 2
    assert [release.container(name)["restartCount"] for name in pods] == [0] * 4
    assert release.leader().startswith("lahar-operator-")
    # The API server reaches the webhooks through their Service, and trusts the certificate that they issued.
    assert cluster.create(job("fine", task("w")), dryRun="All")["spec"]["minAvailable"] == 1
    refusal = cluster.kubectl("create", "-f-", stdin=[job("lost", task("w"), queue="nowhere")], check=False).stderr
    assert "denied the request" in refusal
    assert "nowhere" in refusal


@pytest.fixture
def disk(cluster, tmp_path):
    """A default StorageClass with one local disk. It binds once a pod has its node, so Lahar must bind it."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    storage_class = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local", "annotations": default},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
    local = {
        "storageClassName": "local",
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": str(tmp_path)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": local}
    cluster.create(storage_class, volume)
    yield tmp_path
    cluster.kubectl("delete", "vcjob,pvc,pv,storageclass,configmap", "--all")


def losses(logs, pod):
    return {int(step): float(loss) for step, loss in re.findall(rf"{pod}\W+step (\d+): loss (\S+)", logs)}


def logs_at_the_end(cluster, name):
    eventually(lambda: cluster.phase(name) in ("Completed", "Failed"), "the job ends", seconds=SECONDS)
    logs = cluster.lahar("logs", name).stdout
    print(logs, cluster.status("Job", name))
    assert cluster.phase(name) == "Completed"
    return logs


def expect_the_same_weights(logs):
    """The ranks saw different data, so only shared gradients leave them with the same weights."""
    [ours, theirs] = re.findall(r"weights that sum to (\S+)", logs)
    assert ours == theirs


def test_a_training_resumes_after_an_eviction_while_the_leader_is_dead(cluster, release, disk):
    def first_attempt():
        return losses(cluster.lahar("logs", "resumable", check=False).stdout, MASTER)

    assert cluster.kubectl("apply", "-f", str(EXAMPLE)).stderr == ""
    cluster.expect_phase("resumable", "Running", SECONDS)
    eventually((disk / "latest.pt").exists, "there is a checkpoint", seconds=SECONDS)
    before, uids = first_attempt(), cluster.uids("resumable")

    leader, holder = release.leader(), release.lease_holder()
    release.kill(leader)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": WORKER}}
    cluster.call("POST", cluster.path("Pod", f"{WORKER}/eviction"), eviction)

    logs = logs_at_the_end(cluster, "resumable")
    status = cluster.status("Job", "resumable")
    assert release.lease_holder() != holder
    assert release.container(leader)["lastState"]["terminated"]["exitCode"] == 137
    assert cluster.uids("resumable").keys() == {MASTER, WORKER}
    assert not set(uids.values()) & set(cluster.uids("resumable").values())

    saved = int(re.search(rf"{MASTER}\W+rank 0 of 2 resumes after step (\d+)", logs)[1])
    assert f"rank 1 of 2 resumes after step {saved}\n" in logs
    after = losses(logs, MASTER)
    assert (min(after), max(after)) == (saved + 1, 400)
    assert after[saved + 1] < before[1] / 2, "it did not get its weights back"
    assert after[400] < after[saved + 1] / 2
    expect_the_same_weights(logs)
    assert WORKER in status["lastRestart"]
    assert status.get("retryCount", 0) == 0


def test_one_line_submits_the_same_training_under_torchrun(cluster, release, disk):
    cluster.create(example("ConfigMap"), example("PersistentVolumeClaim"))
    flags = "--name=line", "--nodes=2", "--cpus=250m", f"--image={example_image()}", "--workdir=/program"
    volumes = "--volume=configmap/resumable-program:/program", "--volume=resumable-checkpoints:/checkpoints"
    cluster.lahar("submit", *flags, *volumes, "--", "torchrun", "train.py")

    logs = logs_at_the_end(cluster, "line")
    assert cluster.status("Job", "line").get("retryCount", 0) == 0
    for rank in 0, 1:
        assert re.search(rf"line-worker-{rank}\W+rank {rank} of 2 starts afresh", logs)
    seen = losses(logs, "line-worker-0")
    assert seen[400] < seen[1] / 10
    expect_the_same_weights(logs)


def free_millicores(cluster, release):
    asked = [pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] for pod in release.pods().values()]
    return int(
        1000 * (parse_quantity(cluster.status("Node", NODE)["allocatable"]["cpu"]) - sum(map(parse_quantity, asked)))
    )


def test_an_upgrade_on_a_full_cluster_disturbs_no_pod(cluster, release, tmp_path):
    work = """
        trap 'echo sigterm >> /notes/$(hostname); exit 143' TERM; echo started >> /notes/$(hostname)
        until [ -e /notes/finish ]; do sleep 0.5; done
    """
    half = f"{free_millicores(cluster, release) // 2}m"
    policies = [{"events": ["PodFailed", "PodEvicted"], "action": "RestartJob"}]
    cluster.create(job("busy", script("w", 2, work, tmp_path, half), plugins={"svc": []}, policies=policies))
    undisturbed = {"busy-w-0": ["started"], "busy-w-1": ["started"]}
    eventually(lambda: read(tmp_path), "both run", equals=undisturbed, seconds=SECONDS)
    uids, old_pods = cluster.uids("busy"), release.pods().keys()
    certificate = cluster.get("Secret", "lahar-webhooks-tls", NAMESPACE)["data"]

    # These are the steps of docs/operate/install.md.
    ctr("images", "tag", f"{REPOSITORY}:{TAG}", f"{REPOSITORY}:next")
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(EXAMPLE.parents[1] / "crds"))
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(release.helm, "upgrade", "--reset-then-reuse-values", "--set=image.tag=next")

        def admits_until_replaced():
            assert cluster.create(job("probe", task("w")), dryRun="All")["spec"]["minAvailable"] == 1
            assert read(tmp_path) == undisturbed
            return upgrade.done() and (upgrade.result() or not old_pods & release.pods().keys())

        eventually(admits_until_replaced, "Lahar's pods are replaced", seconds=2 * SECONDS)

    assert [pod["spec"]["containers"][0]["image"] for pod in release.pods().values()] == [f"{REPOSITORY}:next"] * 4
    assert cluster.get("Secret", "lahar-webhooks-tls", NAMESPACE)["data"] == certificate
    # Only the new leader can complete the job.
    (tmp_path / "finish").touch()
    cluster.expect_phase("busy", "Completed", SECONDS)
    assert cluster.uids("busy") == uids
    assert read(tmp_path) == undisturbed | {"finish": []}
