"""What a waiting gang is told, word for word."""

import pytest

from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import GPU, container, job, node, pod, pod_group, queue, reservation, task
from tests.unit.scheduler.placement.builders import (
    HOST,
    ZONE,
    apart,
    bound,
    busy,
    claim,
    fabric,
    gang,
    hard,
    mounts,
    near,
    partitions,
    plugins,
    spread,
    storage_class,
    volume,
)
from tests.unit.scheduler.world import World

OURS = {"app": "ours"}
TWO = [node("n0", labels={ZONE: "a"}), node("n1", labels={ZONE: "b"})]
IN_A = {"nodeSelector": {ZONE: "a"}}
PORT = {"containers": [container(1, ports=[{"containerPort": 80, "hostPort": 80}])]}


def tainted(name, key="gpu"):
    return node(name, taints=[{"key": key, "effect": "NoSchedule"}])


SITUATIONS = {
    "no nodes": ([gang(1)], "NoNodes: the cluster has no nodes"),
    "a pod larger than any node": (
        [node("n0", 8), gang(1, cpu=9)],
        "TooLarge: no node can ever fit task w: it asks for 9 CPUs and the largest has 8 (Insufficient cpu)",
    ),
    "a pod larger than its nodes": (
        [*TWO, node("n2", 5), gang(1, cpu=6, pod=IN_A)],
        "TooLarge: no node that it may use can ever fit task w: it asks for 6 CPUs and the largest has 4 "
        "(Insufficient cpu)",
    ),
    "a device that no node has": (
        [*TWO, gang(1, cpu=9, gpu=1)],
        "TooLarge: no node can ever fit task w: it asks for 1 GPU and the largest has 0 (Insufficient nvidia.com/gpu)",
    ),
    "no node has both": (
        [node("n0", 8), node("n1", 2, gpu=1), gang(1, gpu=1)],
        "TooLarge: no node can ever fit task w: none has 1 GPU and 4 CPUs together",
    ),
    "a gang larger than the cluster": (
        [*TWO, gang(3)],
        "TooLarge: needs 12 CPUs; the cluster has 8 in all (Insufficient cpu)",
    ),
    "tasks that together are larger": (
        [*TWO, job("j", task("a", 1, 4), task("b", 2, 3))],
        "TooLarge: needs 10 CPUs; the cluster has 8 in all (Insufficient cpu)",
    ),
    "a full cluster": (
        [*TWO, *busy(0), gang(2)],
        "NodeResources: needs 8 CPUs; the cluster has 4 free of 8 (Insufficient cpu)",
    ),
    "its own nodes are full": (
        [*TWO, *busy(0, cpu=2), gang(1, pod=IN_A)],
        "NodeResources: needs 4 CPUs; the one node that it may use has 2 free of 4 (Insufficient cpu)",
    ),
    "one task's nodes are full": (
        [*TWO, *busy(0, cpu=3), job("j", task("a", 1, 1), task("b", 1, 2, pod=IN_A))],
        "NodeResources: task b needs 2 CPUs; the one node that it may use has 1 free of 4 (Insufficient cpu)",
    ),
    "no pod slot": (
        [node("n0", pods=1), *busy(0, cpu=1), gang(1, cpu=1)],
        "NodeResources: needs 1 pod slot; the cluster has 0 free of 1 (Insufficient pods)",
    ),
    "room in pieces": (
        [*TWO, *busy(0, 1, cpu=2), gang(1, cpu=3)],
        "Fragmentation: no node takes task w: it asks for 3 CPUs, and the 4 free are spread over 2 nodes, at most"
        " 2 on one (Insufficient cpu)",
    ),
    "nodes that divide badly": (
        [*TWO, node("n2"), gang(4, cpu=3)],
        "Fragmentation: only 3 of 4 pods of task w fit: each asks for 3 CPUs, and the 12 that exist are spread "
        "over 3 nodes, at most 4 on one (Insufficient cpu)",
    ),
    "free CPUs here and free memory there": (
        [*TWO, *busy(0), *busy(1, cpu=None, memory="256Gi"), gang(1, memory="1Gi")],
        "Fragmentation: no node takes task w: it asks for 4 CPUs and 1Gi of memory, and nodes with enough of one "
        "lack another",
    ),
    "tasks that fit only alone": (
        [*TWO, job("j", task("a", 2, 3), task("b", 1, 2))],
        "Fragmentation: no node takes task b beside the gang's other pods: it asks for 2 CPUs, and the 8 free are"
        " spread over 2 nodes, at most 4 on one (Insufficient cpu)",
    ),
    "a selector": (
        [*TWO, gang(1, pod={"nodeSelector": {ZONE: "c"}})],
        "NodeSelector: no node takes task w; of 2 nodes, 2 didn't match Pod's node affinity/selector "
        "topology.kubernetes.io/zone=c (no node has that label; the nearest is topology.kubernetes.io/zone=b)",
    ),
    "a selector that leaves too few": (
        [*TWO, gang(2, pod=IN_A)],
        "NodeSelector: only 1 of 2 pods of task w fits; of 2 nodes, 1 didn't match Pod's node affinity/selector "
        "topology.kubernetes.io/zone=a, and the rest lack the room",
    ),
    "a taint": (
        [tainted("n0"), tainted("n1"), gang(1)],
        "Taint: no node takes task w; of 2 nodes, 2 had untolerated taint gpu:NoSchedule",
    ),
    "several taints": (
        [tainted("n0"), tainted("n1", "spot"), gang(1)],
        "Taint: no node takes task w; of 2 nodes, 2 had untolerated taint gpu:NoSchedule or spot:NoSchedule",
    ),
    "a taint on the free node": (
        [node("n0"), tainted("n1"), *busy(0), gang(1)],
        "Taint: no node takes task w; of 2 nodes, 1 had untolerated taint gpu:NoSchedule, and the rest lack the room",
    ),
    "a cordon on the selected node": (
        [*TWO, node("n0", labels={ZONE: "a"}, unschedulable=True), gang(1, pod=IN_A)],
        "Cordon: no node takes task w; of 2 nodes, 1 didn't match Pod's node affinity/selector "
        "topology.kubernetes.io/zone=a, 1 was unschedulable",
    ),
    "a ResourceClaim": (
        [*TWO, gang(1, pod={"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]})],
        "Devices: task w cannot start: ResourceClaim gpu does not exist;"
        " the cluster has no DeviceClass either, so it may lack the DRA API or a driver",
    ),
    "a port": (
        [*TWO, gang(3, pod=PORT)],
        "HostPorts: only 2 of 3 pods of task w fit; of 2 nodes with room, 2 didn't have free ports for the "
        "requested pod ports (80/TCP)",
    ),
    "anti-affinity": (
        [*TWO, gang(3, cpu=1, labels=OURS, pod=apart(HOST, **OURS))],
        "PodAffinity: only 2 of 3 pods of task w fit; of 2 nodes with room, 2 didn't match pod anti-affinity rules "
        "(pods with app=ours, by kubernetes.io/hostname)",
    ),
    "affinity": (
        [*TWO, gang(1, pod=near(HOST, **OURS))],
        "PodAffinity: no node takes task w; of 2 nodes with room, 2 didn't match pod affinity rules "
        "(pods with app=ours, by kubernetes.io/hostname)",
    ),
    "two rules": (
        [*TWO, *busy(0, **PORT), *busy(1, cpu=1, **apart(HOST, **OURS)), gang(1, labels=OURS, pod=PORT)],
        "HostPorts: no node takes task w; of 2 nodes with room, 1 didn't have free ports for the requested pod "
        "ports (80/TCP), 1 didn't satisfy existing pods anti-affinity rules (by kubernetes.io/hostname)",
    ),
    "spread": (
        [*TWO, *busy(1), gang(2, cpu=1, labels=OURS, pod=spread(ZONE, **OURS))],
        "TopologySpread: only 1 of 2 pods of task w fits; of 1 node with room, 1 didn't match pod topology spread"
        " constraints (pods with app=ours, by topology.kubernetes.io/zone)",
    ),
    "a missing claim": (
        [*TWO, pod_group("j", minMember=1), pod("p", group="j", **mounts("data"))],
        'Volume: pod p cannot start: persistentvolumeclaim "data" not found',
    ),
    "an unbound claim": (
        [*TWO, claim("data", "none"), gang(1, pod=mounts("data"))],
        'Volume: pod j-w-0 cannot start: persistentvolumeclaim "data" is not bound yet',
    ),
    "no volume for a claim": (
        [*TWO, storage_class("local"), claim("data", "local"), gang(1, pod=mounts("data"))],
        "Volume: no node takes task w; of 2 nodes with room, 2 didn't find available persistent volumes to bind "
        "for claim data",
    ),
    "a volume on a full node": (
        [*TWO, *busy(0), volume("v", "x", "n0"), bound(claim("data", "x"), "v"), gang(1, pod=mounts("data"))],
        "Volume: no node takes task w; of 1 node with room, 1 didn't match the node affinity of claim data's volume",
    ),
    "no rack has the room": (
        [*fabric(gpu=8), *busy(0, 2, 4, cpu=1, gpu=8), *busy(6, cpu=1, gpu=4), gang(2, hard(1), cpu=1, gpu=8)],
        "NetworkTopology: needs 16 GPUs in one rack; the best rack, r3, has 12 free",
    ),
    "no rack is large enough": (
        [*fabric(), gang(3, hard(1))],
        "NetworkTopology: needs 12 CPUs in one rack; the largest rack, r0, has 8 in all",
    ),
    "a rack's room is cordoned": (
        [*fabric(), *busy(2, 3, 4, 5), *busy(6), node("n1", unschedulable=True), *busy(7, cpu=1), gang(2, hard(1))],
        "NetworkTopology: needs 8 CPUs in one rack; the best rack, r0, has 4 free on the nodes that it may use",
    ),
    "a rack's room is in pieces": (
        [*fabric(), *busy(0, 2, 4, 6, cpu=2), gang(2, hard(1), cpu=3)],
        "NetworkTopology: fits in no single rack. In hyperNode r0: only 1 of 2 pods of task w fits: each asks for"
        " 3 CPUs, and the 6 free are spread over 2 nodes, at most 4 on one (Insufficient cpu)",
    ),
    "a rule inside each rack": (
        [*fabric(), gang(3, hard(1), cpu=1, labels=OURS, pod=apart(HOST, **OURS))],
        "PodAffinity: fits in no single rack. In hyperNode r0: only 2 of 3 pods of task w fit; of 2 nodes with "
        "room, 2 didn't match pod anti-affinity rules (pods with app=ours, by kubernetes.io/hostname)",
    ),
    "an unknown tier name": (
        [*fabric(), gang(1, hard("rack"))],
        "NetworkTopology: no HyperNode has the tier name rack; the names are: example.com/rack, spine",
    ),
    "no HyperNodes": ([*TWO, gang(1, hard(2))], "NetworkTopology: no HyperNode of tier 2 or lower has any nodes"),
    "no rack for a partition": (
        [*fabric(), *busy(0, 2, 4, 6), gang(4, **partitions(2, 2, 2, hard(1)))],
        "NetworkTopology: partition 0 of task w needs 8 CPUs in one rack; the best rack, r0, has 4 free",
    ),
    "too few racks for the partitions": (
        [*fabric(), *busy(0, 2, 4), gang(4, **partitions(2, 2, 2, hard(1)))],
        "NetworkTopology: only 1 of 2 partitions fits; partition 1 of task w needs 8 CPUs in one rack, and the "
        "gang's other pods leave no such room",
    ),
    "too few in one spine": (
        [*fabric(), *busy(0, 4, cpu=2), gang(4, hard(2), cpu=3, **partitions(2, 2, 2, hard(1)))],
        "NetworkTopology: fits in no single spine. In hyperNode s0: only 1 of 2 partitions fits; partition 1 of "
        "task w fits in no single rack. In hyperNode r0: only 1 of 2 pods of task w fits: each asks for 3 CPUs, "
        "and the 6 free are spread over 2 nodes, at most 4 on one (Insufficient cpu)",
    ),
}


@pytest.mark.parametrize(("objects", "expected"), SITUATIONS.values(), ids=SITUATIONS)
def test_the_reason(objects, expected):
    world = World(*objects, conf=plugins()).run()
    wait = world.waiting("j")
    assert (f"{wait.cause}: {wait.message}", world.placed("j")) == (expected, {})
    assert wait.remedy


def asking(resource):
    return gang(1, pod={"containers": [container(resources={"limits": {resource: 1}})]})


@pytest.mark.parametrize(
    "asker", [asking(f"{GPU}s"), pod_group("j", minMember=1, minResources={f"{GPU}s": 1})], ids=["Job", "PodGroup"]
)
def test_a_misspelt_resource_is_told_the_name_that_nodes_have(asker):
    wait = World(node("n0", gpu=8), asker, conf=GPU_CLUSTER).run().waiting("j")
    assert wait.message.endswith(f"(Insufficient {GPU}s); did you mean {GPU}?")
    assert wait.remedy == f"Correct the name, or add a node that has {GPU}s."


def test_a_resource_that_no_node_has_is_not_a_matter_of_size():
    wait = World(node("n0", gpu=8), asking("example.com/fpga"), conf=GPU_CLUSTER).run().waiting("j")
    assert wait.message.endswith("(Insufficient example.com/fpga)")
    assert wait.remedy == "Add a node that has example.com/fpga."


@pytest.mark.parametrize(
    ("asker", "ending"),
    [
        (gang(1, hard("rak")), "the names are: example.com/rack, spine"),
        (gang(2, **partitions(1, 2, 1, hard("rak"))), "the names are: example.com/rack, spine"),
        (gang(3, hard(1)), "the largest rack, r0, has 8 in all"),
    ],
    ids=["a tier's name", "a partition's", "too large for a rack"],
)
def test_shares_and_reservations_are_not_blamed_where_no_room_would_help(asker, ending):
    due = queue("default", guarantee={"resource": {"cpu": 16}})
    world = World(*fabric(), due, conf=GPU_CLUSTER)
    wait = world.run(reservation("repair", 0, "2h", now=world.now, labels={HOST: "n7"}), asker).waiting("j")
    assert wait.message.endswith(ending)


def test_capacity_that_is_kept_for_devices_is_named():
    conf = plugins(resource_strategy_fit={"proportional": {"enable": True, "resources": GPU}})
    wait = World(node("n0", gpu=4), gang(1, cpu=1), conf=conf).run().waiting("j")
    assert wait.message == f"no node takes task w: the free room is kept for pods that ask for {GPU}"
