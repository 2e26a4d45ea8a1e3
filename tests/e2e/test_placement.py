"""Topology and volumes, through the API server and Kubernetes' own volume controller."""

from lahar_api.keys import ANCHOR
from tests.e2e.support.objects import hyper_node, job, node, pod, pod_group, task
from tests.e2e.support.waiting import eventually
from tests.unit.scheduler.placement.builders import busy, claim, fabric, gang, hard, mounts, storage_class, volume


def node_count(cluster, name):
    return cluster.status("HyperNode", name).get("nodeCount")


def anchor(cluster):
    return cluster.group_of("j")["metadata"].get("annotations", {}).get(ANCHOR)


def test_a_hard_job_waits_for_a_rack_and_its_replacement_stays_near(cluster):
    cluster.create(*fabric(), *busy(0, 2, 4, 6))
    cluster.expect_placed(None, 4)
    eventually(lambda: node_count(cluster, "top"), "the network is known", equals=8)
    cluster.create(gang(2, hard(1)))
    assert cluster.expect_waiting("j")["message"] == "needs 8 CPUs in one rack; the best rack, r0, has 4 free"

    cluster.finish("on-n4")
    assert cluster.expect_placed("j", 2) == {"j-w-0": "n4", "j-w-1": "n5"}
    eventually(lambda: anchor(cluster), "the anchor", equals="r2")

    cluster.patch("Node", "n4", {"spec": {"unschedulable": True}})
    cluster.delete("Pod", "j-w-0")
    eventually(lambda: cluster.group_of("j")["status"].get("waiting", {}).get("cause"), equals="NetworkTopology")
    assert cluster.placed("j") == {"j-w-1": "n5"}


def test_a_hyper_nodes_status_shows_its_nodes_and_a_second_parent(cluster):
    def readiness():
        return [(each["status"], each["reason"]) for each in cluster.status("HyperNode", "rack").get("conditions", ())]

    cluster.create(node("a"), hyper_node("rack", 1, "a", "b"), hyper_node("left", 2, "rack"))
    eventually(lambda: node_count(cluster, "left"), "only nodes that exist count", equals=1)
    cluster.create(node("b"), hyper_node("right", 2, "rack"))
    eventually(readiness, equals=[("False", "SecondParent")])
    cluster.delete("HyperNode", "right")
    eventually(readiness, equals=[("True", "Valid")])
    assert node_count(cluster, "rack") == 2


def test_a_gangs_claims_are_bound_before_its_pods(cluster):
    cluster.create(node("n0"), node("n1"), storage_class("local"), storage_class("cloud", "disks.example.com"))
    cluster.create(volume("disk", "local", "n1"), claim("a", "local"), claim("b", "cloud"), pod_group("j", minMember=2))
    cluster.create(pod("p0", 4, group="j", **mounts("a")), pod("p1", 4, group="j", **mounts("b")))

    def selected():
        notes = cluster.get("PersistentVolumeClaim", "b")["metadata"].get("annotations", {})
        return notes.get("volume.kubernetes.io/selected-node")

    eventually(lambda: cluster.status("PersistentVolumeClaim", "a")["phase"], "the local claim", equals="Bound")
    eventually(selected, "the node that the provisioner is given", equals="n0")
    assert cluster.placed() == {}

    made, uid = volume("made", "cloud", "n0"), cluster.get("PersistentVolumeClaim", "b")["metadata"]["uid"]
    made["spec"]["claimRef"] = {"namespace": cluster.namespace, "name": "b", "uid": uid}
    cluster.create(made)
    assert cluster.expect_placed(None, 2) == {"p0": "n1", "p1": "n0"}


def test_a_wrong_annotation_is_an_event_on_the_job(cluster):
    cluster.create(node("n0"), job("j", task("w"), annotations={"volcano.sh/task-topology-affinity": "w,ps"}))
    [event] = eventually(lambda: cluster.events("j", "InvalidAnnotation"))
    assert "names 'ps', but the tasks are: w" in event["message"]
    cluster.expect_placed("j", 1)
