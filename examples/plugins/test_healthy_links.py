from healthy_links import HealthyLinks

from lahar.plugins import Node, Pod

DEGRADED = Node(labels={"example.com/link": "degraded"})


def test_several_gpus_need_a_healthy_link():
    pod = Pod(requests={"nvidia.com/gpu": 8})
    assert HealthyLinks().allows(pod, Node())
    assert not HealthyLinks().allows(pod, DEGRADED)


def test_one_gpu_does_not():
    assert HealthyLinks().allows(Pod(requests={"nvidia.com/gpu": 1}), DEGRADED)
