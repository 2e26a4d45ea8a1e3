"""Each cause of waiting is provoked, and `lahar explain` has to name it with the right numbers."""

import pytest
import yaml

from tests.e2e.support.commands import lahar
from tests.e2e.support.objects import (
    GPU,
    amounts,
    command,
    hyper_node,
    job,
    node,
    pod,
    pod_group,
    queue,
    simulated,
    task,
)
from tests.e2e.support.waiting import eventually

HOST = "kubernetes.io/hostname"


def expect(cluster, name, cause, *phrases, kubeconfig=None):
    found = {}

    def look():
        found.update(lahar(cluster, "explain", name, "-o", "json", kubeconfig=kubeconfig).json)
        return found["cause"], "" if all(phrase in found["message"] for phrase in phrases) else found["message"]

    eventually(look, f"{name} says {phrases}", equals=(cause, ""), seconds=10)
    return found


def occupy(cluster, name, replicas=1, *, gpu, on=None, **spec):
    cluster.create(job(name, task("w", replicas, gpu=gpu, pod={"nodeSelector": {HOST: on}} if on else None), **spec))
    cluster.expect_placed(name, replicas)


def gpu_nodes(count):
    return [node(f"n{number}", cpu=8, gpu=8, labels={HOST: f"n{number}"}) for number in range(count)]


NO_ROOM = {
    "too large for any node": (
        gpu_nodes(2),
        job("train", task("worker", cpu=9)),
        ("TooLarge", "task worker", "9 CPUs", "largest has 8"),
    ),
    "selector": (
        gpu_nodes(3),
        job("train", task("worker", pod={"nodeSelector": {"zone": "moon"}})),
        ("NodeSelector", "task worker", "3 nodes"),
    ),
    "taint": (
        [node(name, taints=[{"key": "dedicated", "effect": "NoSchedule"}]) for name in "ab"],
        job("train", task("worker")),
        ("Taint", "2 nodes", "dedicated"),
    ),
    "affinity": (
        gpu_nodes(2),
        job(
            "train",
            task(
                "worker",
                3,
                labels={"app": "train"},
                pod={
                    "affinity": {
                        "podAntiAffinity": {
                            "requiredDuringSchedulingIgnoredDuringExecution": [
                                {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "train"}}}
                            ]
                        }
                    }
                },
            ),
        ),
        ("PodAffinity", "2 of 3"),
    ),
    "gate": (
        gpu_nodes(1),
        job("train", task("worker", 2, pod={"schedulingGates": [{"name": "example.com/approval"}]})),
        ("SchedulingGate", "2 pods", "example.com/approval"),
    ),
    "a pod's claim": (
        gpu_nodes(1),
        job("train", task("worker", pod={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]})),
        ("Volume", "data"),
    ),
    "the job's claim": (
        gpu_nodes(1),
        job("train", task("worker"), volumes=[{"mountPath": "/data", "volumeClaimName": "data"}]),
        ("ClaimMissing", "data does not exist"),
    ),
    "dependency": (
        gpu_nodes(1),
        job(
            "train",
            task("prep", 2, annotations=simulated(start_delay="forever")),
            task("worker", dependsOn={"name": ["prep"]}),
        ),
        ("WaitingForTask", "worker", "2 of task prep"),
    ),
}


@pytest.mark.parametrize(("nodes", "waiting", "finding"), NO_ROOM.values(), ids=NO_ROOM)
def test_a_job_that_waits_in_an_idle_cluster(cluster, nodes, waiting, finding):
    cluster.create(*nodes, waiting)
    found = expect(cluster, "train", *finding)
    assert (found["phase"], found["waiting"], bool(found["remedy"])) == ("Pending", True, True)


def test_node_resources(cluster):
    cluster.create(*gpu_nodes(2))
    occupy(cluster, "first", gpu=6)
    cluster.create(job("train", task("worker", 2, gpu=8)))
    expect(cluster, "train", "NodeResources", "needs 16 GPUs", "10 free of 16")
    text = lahar(cluster, "explain", "train").out
    assert text.startswith("Job train has been Pending for ")
    assert "0 of 2 running; 2 must start together" in text


def test_fragmentation(cluster):
    cluster.create(*gpu_nodes(2))
    occupy(cluster, "first", 2, gpu=5)
    cluster.create(job("train", task("worker", gpu=4)))
    expect(cluster, "train", "Fragmentation", "4 GPUs", "6 free", "2 nodes", "at most 3")


def test_topology(cluster):
    racks = [hyper_node("r0", 1, "n0", "n1", tier_name="rack"), hyper_node("r1", 1, "n2", "n3", tier_name="rack")]
    cluster.create(*gpu_nodes(4), *racks)
    occupy(cluster, "first", gpu=8, on="n0")
    occupy(cluster, "second", gpu=4, on="n2")
    cluster.create(job("train", task("worker", 4, gpu=4), networkTopology={"highestTierAllowed": 1}))
    expect(cluster, "train", "NetworkTopology", "needs 16 GPUs in one rack", "r1, has 12 free")


def test_queue_limit_for_someone_who_reads_only_their_namespace(cluster, tmp_path):
    cluster.create(*gpu_nodes(4), queue("team", capability=amounts(gpu=16)))
    other = cluster.add_namespace("other")
    cluster.create(job("secret-a", task("w", 2, gpu=8), queue="team", namespace=other))
    eventually(lambda: cluster.status("Queue", "team").get("allocated", {}).get(GPU), "the queue is full", equals="16")
    cluster.create(job("secret-b", task("w", gpu=8), queue="team", namespace=other))
    eventually(lambda: len(cluster.items("PodGroup", namespace=other)), "both have a group", equals=2)
    cluster.create(job("train", task("worker", gpu=4), queue="team"))

    reader = reader_of_the_namespace(cluster, tmp_path)
    eventually(lambda: not lahar(cluster, "explain", "train", kubeconfig=reader).code, "the role holds")
    phrases = "queue team", "limit of 16 GPUs", "16 in use", "4 more", "1 job is ahead"
    assert "secret" not in str(expect(cluster, "train", "QueueLimit", *phrases, kubeconfig=reader))
    assert "limit of 16 GPUs" in lahar(cluster, "jobs", kubeconfig=reader).out
    for arguments, right in ((["queues"], 'list resource "queues"'), (["delete", "train"], 'delete resource "jobs"')):
        code, out, err = lahar(cluster, *arguments, kubeconfig=reader)
        assert (code, out, err.count("\n")) == (1, "", 1)
        assert err.startswith("lahar: you lack a right: ")
        assert right in err


def reader_of_the_namespace(cluster, folder):
    rbac, metadata = "rbac.authorization.k8s.io", {"name": "reader"}
    rules = [{"apiGroups": ["*"], "resources": ["jobs", "podgroups", "pods"], "verbs": ["get", "list"]}]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": cluster.namespace}],
    }
    cluster.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": metadata, "rules": rules},
        {"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", "metadata": metadata, **binding},
    )
    token = cluster.call("POST", cluster.path("ServiceAccount", "reader/token"), {"spec": {}})["status"]["token"]
    config = yaml.safe_load(cluster.kubectl("config", "view", "--minify", "--flatten").stdout)
    config["users"][0]["user"] = {"token": token}
    (folder / "reader").write_text(yaml.safe_dump(config))
    return folder / "reader"


def test_closed_queue(cluster):
    team = cluster.create(*gpu_nodes(1), queue("team", capability=amounts(gpu=4)))
    cluster.create(job("train", task("worker", gpu=8), queue="team"))
    expect(cluster, "train", "QueueLimit", "needs 8 GPUs", "limit of 4 GPUs")
    cluster.create(command("CloseQueue", team))
    expect(cluster, "train", "QueueClosed", "queue team is Closed")


def test_fair_share(cluster):
    cluster.create(*gpu_nodes(2), queue("small", weight=1), queue("large", weight=3))
    occupy(cluster, "first", gpu=4, queue="small")
    occupy(cluster, "rival", gpu=6, queue="large")
    # It fits in the rest of its queue's share, so that is not lent. It fits on neither node.
    cluster.create(job("next-rival", task("w", gpu=6), queue="large"))
    cluster.expect_waiting("next-rival")
    cluster.create(job("train", task("worker", gpu=2), queue="small"))
    expect(cluster, "train", "FairShare", "queue small", "share of 4 GPUs", "4 in use", "2 more")

    def shares():
        items = lahar(cluster, "queues", "-o", "json").json["items"]
        return {each["name"]: (each["used"].get(GPU), each["deserved"].get(GPU)) for each in items}

    expected = {"root": ("10", None), "default": (None, None), "large": ("6", "12"), "small": ("4", "4")}
    eventually(shares, "`queues` shows the same numbers", equals=expected)


def test_quota(cluster):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "small"}}
    cluster.create(*gpu_nodes(1), quota | {"spec": {"hard": {"requests.cpu": "2"}}})
    eventually(lambda: cluster.status("ResourceQuota", "small").get("used"), "the quota is counted")
    cluster.create(job("train", task("worker", cpu=3)))
    expect(cluster, "train", "QuotaExceeded", "small", "requested: requests.cpu=3", "limited: requests.cpu=2")


def test_a_failed_job_names_the_pod_and_the_cause(cluster):
    cluster.create(*gpu_nodes(1), job("train", task("worker", 2)))
    cluster.finish("train-worker-1", exit_code=42)
    cluster.finish("train-worker-0")
    cluster.expect_phase("train", "Failed")
    found = expect(cluster, "train", "TooFewSucceeded", "1 of 2 pods", "train-worker-1", "42")
    assert [(each["pod"], each["node"], each["exitCode"]) for each in found["troubles"]] == [
        ("train-worker-1", "n0", 42)
    ]
    assert "train-worker-1 on node n0: container main exited with code 42" in lahar(cluster, "explain", "train").out


def test_pod_groups_and_plain_pods(cluster):
    cluster.create(*gpu_nodes(1), pod_group("gang", minMember=3), pod("member", group="gang"), pod("alone", cpu=9))
    for name in ("gang", "podgroup/gang", "member"):
        expect(cluster, name, "MissingPods", "1 of the 3 pods")
    expect(cluster, "pod/alone", "TooLarge", "9 CPUs", "largest has 8")
