from unittest import mock

import msgspec
import pytest

from lahar_api.pod import Pod, PodStatus
from lahar_api.requests import pod_requests, quota_usage, requests_in

GPU = "nvidia.com/gpu"


def cpus(cores, **more):
    return {"resources": {"requests": {"cpu": cores}}, **more}


def sidecar(cores):
    return cpus(cores, restartPolicy="Always")


def pod(*containers, status=None, **spec):
    return msgspec.convert({"metadata": {}, "spec": {"containers": containers, **spec}, "status": status or {}}, Pod)


def resizing(has, wants, *conditions):
    status = {"containerStatuses": [cpus(has, name="main")], "conditions": conditions}
    return pod(cpus(wants, name="main"), status=status)


def resizing_as_a_whole(has, wants, *conditions):
    status = {"conditions": conditions, "allocatedResources": {"cpu": has}, **cpus(has)}
    return pod(status=status, **cpus(wants))


CORES = {
    "containers add up": (pod(cpus(1), cpus(2)), 3),
    "the largest init container counts": (pod(cpus(1), initContainers=[cpus(4), cpus(2)]), 4),
    "a sidecar runs beside the containers": (pod(cpus(2), initContainers=[sidecar(1)]), 3),
    "and beside later init containers": (pod(cpus(1), initContainers=[sidecar(1), cpus(4)]), 5),
    "but not beside earlier ones": (pod(cpus(1), initContainers=[cpus(4), sidecar(1)]), 4),
    "a limit stands in for a request": (pod({"resources": {"limits": {"cpu": 2}}}), 2),
    "but not for a request of 0": (pod({"resources": {"limits": {"cpu": 2}, "requests": {"cpu": 0}}}), 0),
    "overhead comes on top": (pod(cpus(1), initContainers=[cpus(4)], overhead={"cpu": 1}), 5),
    "the pod's own request replaces its containers'": (pod(cpus(1), resources={"requests": {"cpu": 3}}), 3),
    "the pod's limit stands in when no container asks": (pod({}, resources={"limits": {"cpu": 3}}), 3),
    "but not when one does": (pod(cpus(1), resources={"limits": {"cpu": 3}}), 1),
    "a growing pod holds what it asks for": (resizing(1, 3), 3),
    "a shrinking pod holds what it has": (resizing(3, 1), 3),
    "so does one that shrinks as a whole": (resizing_as_a_whole(3, 1), 3),
    "growing as a whole": (resizing_as_a_whole(1, 3), 3),
    "growing as a whole, in vain": (resizing_as_a_whole(1, 9, {"type": "PodResizePending", "reason": "Infeasible"}), 1),
    "a resize that cannot happen holds nothing": (
        resizing(1, 9, {"type": "PodResizePending", "reason": "Infeasible"}),
        1,
    ),
}


@pytest.mark.parametrize(("given", "cores"), CORES.values(), ids=CORES)
def test_requests(given, cores):
    assert pod_requests(given) == ({"cpu": cores * 1000} if cores else {})


def test_a_pod_with_only_limits_counts_as_a_quota_counts_it():
    usage = quota_usage(pod({"resources": {"limits": {"cpu": 1, "memory": "1Ki", GPU: 2}}}))
    assert usage == {
        **dict.fromkeys(["pods", "count/pods"], 1),
        **dict.fromkeys(["cpu", "requests.cpu", "limits.cpu"], 1000),
        **dict.fromkeys(["memory", "requests.memory", "limits.memory"], 1024),
        **dict.fromkeys([GPU, f"requests.{GPU}"], 2),
    }
    assert requests_in(usage) == {"cpu": 1000, "memory": 1024, GPU: 2}


def test_only_what_nodes_offer_is_a_request():
    usage = {f"requests.{GPU}": 1, "requests.storage": 5, "fast.storageclass.storage.k8s.io/requests.storage": 5}
    assert requests_in(usage) == {GPU: 1}


def test_the_statuses_are_gone_through_once_however_many_containers_there_are():
    containers = [cpus("1", name=f"c{number}") for number in range(50)]
    many = pod(*containers, status={"containerStatuses": [*containers[:-1], cpus("3", name="c49")]})
    statuses = mock.PropertyMock(return_value=many.status.all_containers)
    with mock.patch.object(PodStatus, "all_containers", statuses):
        assert (pod_requests(many), statuses.call_count) == ({"cpu": 52_000}, 1)
