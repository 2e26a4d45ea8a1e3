"""The fixtures that all other tests stand on."""

from tests.e2e.support.cleanup import Baseline
from tests.e2e.support.objects import command, hyper_node, job, node, pod, priority_class, queue, task
from tests.e2e.support.waiting import eventually


def test_all_that_a_test_leaves_is_removed(cluster):
    c = cluster

    def contents():
        kinds = ("Node", "HyperNode", "Queue", "PriorityClass")
        return {(kind, o["metadata"]["name"]): o.get("spec") for kind in kinds for o in c.items(kind)}

    before, baseline = contents(), Baseline(c)
    other = c.add_namespace("other")
    stuck = pod("stuck", namespace=other)
    stuck["metadata"]["finalizers"] = ["example.com/hold"]
    c.create(node("a"), hyper_node("rack", 1, "a"), priority_class("high", 1), stuck)
    c.create(queue("parent"), queue("child", parent="parent"), job("j", task("w"), queue="child", namespace=other))
    c.create(command("CloseQueue", c.patch("Queue", "default", {"spec": {"weight": 7}})))
    eventually(lambda: c.queue_state("default") != "Open", "the default queue closes")

    baseline.restore()
    assert contents() == before
    assert c.queue_state("default") == "Open"
    assert [o for kind in ("Job", "PodGroup", "Pod") for o in c.items(kind, namespace=other)] == []
