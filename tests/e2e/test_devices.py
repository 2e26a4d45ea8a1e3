"""ResourceClaims, with the real API server, kube-controller-manager and kube-scheduler."""

from pathlib import Path

import yaml

from lahar_api.devices import DELETE_PROTECTION
from lahar_sandbox.cluster import LAHAR, Sandbox
from lahar_sandbox.nodes import data_centre
from lahar_sandbox.programs import find_programs
from lahar_sandbox.slices import published
from tests.e2e.support import commands
from tests.e2e.support.devices import DRIVER, claim_template, device_class, exactly, from_templates, resource_slice
from tests.e2e.support.objects import job, node, pod, queue, task
from tests.e2e.support.waiting import eventually

ONE, TWO = claim_template("one", exactly(1)), claim_template("two", exactly(2))


def allocated(cluster):
    given = (each.get("status", {}).get("allocation") for each in cluster.items("ResourceClaim"))
    return sorted(f"{each['pool']}/{each['device']}" for one in given if one for each in one["devices"]["results"])


def wanting(template, name, replicas=1, **spec):
    return job(name, task("w", replicas, cpu=0, pod=from_templates(template)), **spec)


def test_a_gang_with_devices_from_its_wait_to_its_end(cluster, tmp_path):
    team = queue("team", capability={"deviceclass/gpu": "6"})
    cluster.create(device_class(), node("a"), node("b"), resource_slice("a", "h100", "h100"), TWO, team)
    cluster.create(wanting("two", "j", 2, queue="team"))
    cluster.expect_waiting("j")
    # Kinds arrive in any order, so the first reason may be that the class is missing.
    eventually(lambda: "deviceclass/gpu" in commands.lahar(cluster, "explain", "j").out)
    assert not allocated(cluster)

    cluster.create(resource_slice("b", *["h100"] * 4))
    cluster.expect_placed("j", 2)
    assert len(set(allocated(cluster))) == 4
    assert [each["metadata"]["finalizers"] for each in cluster.items("ResourceClaim")] == [[DELETE_PROTECTION]] * 2
    eventually(lambda: cluster.status("Queue", "team").get("allocated", {}).get("deviceclass/gpu"), equals="4")
    assert "deviceclass/gpu" in commands.lahar(cluster, "queues").out
    assert [each["gpus"] for each in commands.lahar(cluster, "jobs", "-o", "json").json["items"]] == [4]

    (asked := tmp_path / "jobs.yaml").write_text(yaml.safe_dump_all([wanting("two", "fits"), wanting("two", "waits")]))
    saved = tmp_path / "cluster.json"
    assert not commands.call("lahar", "snapshot", saved, "--kubeconfig", cluster.kubeconfig).code
    forecasts = commands.lahar(cluster, "plan", "-f", asked, "--snapshot", saved, "-o", "json").json
    assert [each["starts"] for each in forecasts] == [True, False]

    cluster.finish("j-w-0", "j-w-1")
    eventually(lambda: cluster.items("ResourceClaim"), "Kubernetes removes the claims", equals=[])


def test_the_example_gets_the_model_that_its_queue_has_enough_of(cluster):
    cluster.create(*data_centre(0, 0, 4, dra_nodes=4), *published(4))
    cluster.kubectl("apply", "-f", Path(__file__).parents[2] / "examples/devices.yaml")
    assert sorted(cluster.expect_placed("either-model", 2).values()) == ["dra-1", "dra-3"]


def test_devices_that_a_killed_process_left_to_a_waiting_gang_are_released(cluster):
    cluster.create(device_class(), node("a"), resource_slice("a", "h100", "h100"), ONE)
    nowhere = {"nodeSelector": {"no": "such"}}
    cluster.create(pod("p", **nowhere, **from_templates("one")))
    [made] = eventually(lambda: cluster.items("ResourceClaim"), "the claim is made")
    cluster.stop_lahar()
    result = {"request": "gpu", "driver": DRIVER, "pool": "a", "device": "gpu-0"}
    consumer = {"resource": "pods", "name": "p", "uid": cluster.uids()["p"]}
    status = {"allocation": {"devices": {"results": [result]}}, "reservedFor": [consumer]}
    cluster.patch("ResourceClaim", made["metadata"]["name"], {"metadata": {"finalizers": [DELETE_PROTECTION]}})
    cluster.patch("ResourceClaim", f"{made['metadata']['name']}/status", {"status": status})
    cluster.restart_lahar()
    eventually(lambda: allocated(cluster), "the device is released", equals=[])


def test_beside_kube_scheduler_each_device_goes_to_one_pod(cluster):
    count = 8
    cluster.sandbox.start_kube_scheduler()
    cluster.create(device_class(), node("a"), ONE)
    for number in range(count):
        for scheduler in ("volcano", "default-scheduler"):
            cluster.create(pod(f"{scheduler}-{number}", cpu=0, schedulerName=scheduler, **from_templates("one")))
    eventually(lambda: all(each["status"].get("conditions") for each in cluster.pods().values()), "both have tried")
    cluster.create(resource_slice("a", *["h100"] * count))
    devices = sorted(f"a/gpu-{number}" for number in range(count))
    eventually(lambda: (allocated(cluster), len(cluster.placed())), equals=(devices, count), seconds=40)


def test_lahar_starts_on_a_cluster_without_the_api(no_cluster, tmp_path):
    sandbox = Sandbox(tmp_path, find_programs())
    try:
        sandbox.start_control_plane("--runtime-config=resource.k8s.io/v1=false")
        sandbox.start_lahar()
        sandbox.api.create(node("a"), job("j", task("w")))
        eventually(lambda: sandbox.api.get("Pod", "j-w-0").get("spec", {}).get("nodeName"), equals="a")
        [warning] = (line for line in (tmp_path / f"{LAHAR}.log").read_text().splitlines() if "resource.k8s.io" in line)
        assert "pods with resourceClaims wait" in warning
    finally:
        sandbox.processes.stop_all()
