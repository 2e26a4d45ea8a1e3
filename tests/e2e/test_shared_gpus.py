"""Shared cards, with the sandbox's stand-in for the device plugin."""

from collections import Counter
from pathlib import Path

import pytest

from lahar_api.shared_gpus import ASSIGNED, BIND_PHASE, TO_ALLOCATE
from lahar_sandbox.nodes import shared_gpu_node
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import container, pod
from tests.e2e.support.shared_gpus import shared_job, sharing
from tests.e2e.support.waiting import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/shared-gpus.yaml"


def notes(cluster, job, key):
    return [each["metadata"]["annotations"][key] for each in cluster.pods(job).values()]


@pytest.mark.lahar(conf=GPU_CLUSTER)
def test_the_device_plugin_serves_each_pod_its_own_cards(cluster):
    def explained(job):
        return cluster.lahar("explain", job, "-n", cluster.namespace, "-o", "json").stdout

    cluster.create(shared_gpu_node("n", {}))
    cluster.kubectl("apply", "-f", str(EXAMPLE))
    cluster.expect_placed("serve", 6)
    assert Counter(notes(cluster, "serve", ASSIGNED)) == {"GPU-n-0,NVIDIA,8000,30:": 3, "GPU-n-1,NVIDIA,8000,30:": 3}

    # The device plugin fails a pod whose number of cards it takes from another pod's annotation.
    cluster.restart_lahar(conf=GPU_CLUSTER)
    mixed = shared_job("mixed", 3, container(name="proxy"), sharing(percentage=10, cards=2), sharing(1000, name="b"))
    mixed["spec"]["tasks"] += [shared_job("", 3, sharing(1000))["spec"]["tasks"][0] | {"name": "single"}]
    cluster.create(mixed)
    cluster.expect_placed("mixed", 6)
    assert not any("GPU-n-0" in each or "GPU-n-1" in each for each in notes(cluster, "mixed", ASSIGNED))
    assert (set(notes(cluster, "mixed", BIND_PHASE)), set(notes(cluster, "mixed", TO_ALLOCATE))) == ({"success"}, {""})

    cluster.create(shared_job("large", 1, sharing(20000)))
    eventually(lambda: "too little free on single cards for 20000 MiB" in explained("large"))

    cluster.create(pod("unassigned", containers=[sharing(1000)], nodeName="n", schedulerName="none"))
    eventually(lambda: cluster.status("Pod", "unassigned").get("reason"), equals="UnexpectedAdmissionError")
