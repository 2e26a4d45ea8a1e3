"""The action consolidate, on a real API server."""

import json

import pytest

from lahar_api.moves import LAST_MOVE, MOVABLE
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import job, node, simulated, task


@pytest.mark.lahar(conf=GPU_CLUSTER)
def test_a_pod_of_8_gpus_starts_where_every_node_held_a_movable_job(cluster):
    names, restarts = "abcd", [{"event": "PodEvicted", "action": "RestartJob"}]
    for name in names:  # Each job finds only its own node open.
        cluster.create(node(name, cpu=64, gpu=8))
        worker = task("w", gpu=2, annotations=simulated(stop_delay="1s"))
        cluster.create(job(name, worker, annotations={MOVABLE: "true"}, policies=restarts, maxRetry=1))
        assert cluster.expect_placed(name, 1) == {f"{name}-w-0": name}
        cluster.kubectl("cordon", name)
    cluster.kubectl("uncordon", *names)
    for name in names:
        cluster.expect_phase(name, "Running")
    big, before = job("big", task("w", gpu=8)), cluster.uids()

    asking = ("plan", "-f", "-", "--profile", "gpu-cluster", "-n", cluster.namespace)
    [victim] = json.loads(cluster.lahar(*asking, "-o", "json", stdin=json.dumps(big)).stdout)[0]["evicts"]
    assert (
        f"moves {victim['pod']} from {victim['node']} to {victim['movedTo']}"
        in cluster.lahar(*asking, stdin=json.dumps(big)).stdout
    )

    cluster.create(big)
    [moved] = cluster.expect_placed("big", 1).values()
    cluster.expect_placed(moved, 1)
    for name in (*names, "big"):
        cluster.expect_phase(name, "Running")
    after = cluster.uids()
    assert [name for name in before if before[name] != after[name]] == [f"{moved}-w-0"]
    record = json.loads(cluster.get("Job", moved)["metadata"]["annotations"][LAST_MOVE])
    assert list(record["place"]) == list(cluster.placed(moved).values())
    assert not cluster.status("Job", moved).get("retryCount")
    said = " ".join(cluster.lahar("explain", moved, "-n", cluster.namespace).stdout.split())
    assert f"its room goes to job {cluster.namespace}/big; it is moved" in said
