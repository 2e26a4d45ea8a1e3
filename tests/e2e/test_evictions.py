"""A job that loses pods and nodes, as its user sees it. The causes and the policies are in the unit tests."""

import json

from tests.e2e.support.objects import job, node, simulated, task
from tests.e2e.support.waiting import eventually


def expect_new_pod(c, before):
    eventually(lambda: c.uids("j") not in ({}, before), "the pod is made again")
    c.expect_placed("j", 1)
    c.expect_phase("j", "Running")
    return c.uids("j")


def test_a_shutdown_a_refusal_a_drain_and_a_dead_node_cost_no_retry(cluster):
    c = cluster
    c.create(node("n1"))
    c.create(
        job(
            "j",
            task("w", pod={"terminationGracePeriodSeconds": 600}),
            maxRetry=1,
            policies=[{"event": "PodEvicted", "action": "RestartJob"}],
        )
    )
    uids = expect_new_pod(c, {})
    shutdown = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    for status in ({"phase": "Succeeded", "conditions": [shutdown]}, {"phase": "Failed", "reason": "OutOfcpu"}):
        c.kubectl("patch", "pod", "j-w-0", "--subresource=status", "--patch", json.dumps({"status": status}))
        uids = expect_new_pod(c, uids)
    c.kubectl("drain", "n1", f"--pod-selector=volcano.sh/job-namespace={c.namespace}")
    c.kubectl("uncordon", "n1")
    uids = expect_new_pod(c, uids)
    assert "EvictionByEvictionAPI" in c.status("Job", "j")["lastRestart"]

    # Its kubelet would take ten minutes to confirm the deletion.
    slow = {"annotations": simulated(stop_delay="10m")}
    c.patch("Pod", "j-w-0", {"metadata": slow})
    c.create(node("n2"))
    c.kubectl("taint", "node", "n1", "node.kubernetes.io/unreachable:NoExecute")
    c.kubectl("delete", "pod", "j-w-0", "--grace-period=1", "--wait=false")
    eventually(lambda: "on n1" in c.status("Job", "j")["state"]["message"], "the job names the node")
    assert "kubectl taint node n1" in c.lahar("explain", "j", f"--namespace={c.namespace}").stdout
    assert c.get("Pod", "j-w-0")["metadata"]["uid"] == uids["j-w-0"]

    c.restart_lahar("--force-delete-after=1s")
    expect_new_pod(c, uids)
    eventually(lambda: c.events("j", "ForceDeleted"), "the force deletion is told")
    status = c.status("Job", "j")
    assert (status.get("retryCount", 0), status["evictions"]["count"], status["failedNodes"]) == (0, 4, ["n1"])
    assert c.placed("j") == {"j-w-0": "n2"}
