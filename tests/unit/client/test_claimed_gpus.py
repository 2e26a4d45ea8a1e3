"""The GPUs that `lahar jobs` shows for work that gets them by ResourceClaims."""

import pytest

from lahar_api.kinds import DEVICE_CLASS, JOB, POD, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE
from lahar_client.views.claimed_gpus import ClaimedGpus
from lahar_client.views.explanations import explain_job, explain_pod
from lahar_kube.decoding import convert
from tests.e2e.support.devices import (
    claim,
    claim_template,
    device_class,
    exactly,
    first_available,
    from_templates,
    sharing,
)
from tests.e2e.support.objects import job, pod, task

CLASSES = [
    device_class("gpu"),
    device_class("nic", 'device.driver == "dra.net"'),
    device_class("mig", "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'mig'"),
]


def stored(kind, document, **metadata):
    return convert(kind, document | {"metadata": document["metadata"] | {"namespace": "ns"} | metadata})


def claimed(*requests, claims=(), classes=CLASSES):
    template = stored(RESOURCE_CLAIM_TEMPLATE, claim_template("t", *requests))
    return ClaimedGpus([template], claims, [convert(DEVICE_CLASS, each) for each in classes])


def gpus(counted, *tasks):
    return explain_job(stored(JOB, job("j", *tasks)), None, claimed=counted).gpus


def made_for(pod_name, devices):
    results = [{"request": "gpu", "driver": "d", "pool": "n", "device": f"gpu-{number}"} for number in range(devices)]
    document = claim(f"{pod_name}-t", exactly("All")) | {"status": {"allocation": {"devices": {"results": results}}}}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod_name, "uid": pod_name, "controller": True}
    return stored(RESOURCE_CLAIM, document, ownerReferences=[owner])


@pytest.mark.parametrize(
    ("requests", "each"),
    [
        ([exactly(8)], 8),
        ([exactly(2), exactly(4, name="net", of="nic")], 2),
        ([exactly(of="mig")], 0),
        ([exactly(adminAccess=True)], 0),
        ([first_available(exactly(2, name="a"), exactly(4, name="b"))], 2),
    ],
)
def test_each_pod_counts_the_gpus_of_its_template(requests, each):
    assert gpus(claimed(*requests), task("w", 3, pod=from_templates("t")), task("plain", gpu=1)) == 3 * each + 1


def test_a_claim_with_devices_counts_what_it_was_given():
    counted = claimed(exactly("All"), claims=[made_for("j-w-0", 8), made_for("other-w-1", 4)])
    assert gpus(counted, task("w", 2, pod=from_templates("t"))) == 8 + 1
    status = {"resourceClaimStatuses": [{"name": "t", "resourceClaimName": "j-w-0-t"}]}
    assert explain_pod(stored(POD, pod("j-w-0", **from_templates("t")) | {"status": status}), None, counted).gpus == 8


def test_a_shared_claim_counts_once():
    counted = claimed(claims=[stored(RESOURCE_CLAIM, claim("c", exactly(2)))])
    assert gpus(counted, task("a", 3, pod=sharing("c")), task("b", pod=sharing("c"))) == 2
    assert counted.of_pods([stored(POD, pod(name, **sharing("c"))) for name in "ab"]) == 2


def test_without_the_right_to_read_classes_their_names_decide():
    counted = claimed(exactly(2, of="gpu.nvidia.com"), exactly(name="part", of="mig.nvidia.com"), classes=())
    assert gpus(counted, task("w", pod=from_templates("t"))) == 2


def test_a_part_of_a_shared_card_counts_as_one():
    limits = {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 8000}
    assert gpus(claimed(), task("w", 3, pod={"containers": [{"name": "c", "resources": {"limits": limits}}]})) == 3
