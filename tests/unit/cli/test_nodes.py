import msgspec
import pytest

from lahar_api.devices import DeviceTaintRule, ResourceClaim, ResourceSlice
from lahar_api.errors import UserError
from lahar_api.hypernode import HyperNode
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.reservation import Reservation
from lahar_api.shared_gpus import ASSIGNED, REGISTER
from lahar_cli.nodes.listing import chosen, node_rows, total_rows
from lahar_cli.nodes.views import node_views
from lahar_cli.printing import print_table
from tests.e2e.support.devices import cel, device, resource_slice, taint_rule
from tests.e2e.support.objects import hyper_node, node, pod, reservation


def gpu_node(name, model, **spec):
    return node(name, cpu=64, gpu=8, labels={"nvidia.com/gpu.product": model}, **spec)


def placed(name, on, owner=None, phase="Running", namespace="team", **fields):
    made = pod(name, namespace=namespace, nodeName=on, **fields) | {"status": {"phase": phase}}
    if owner:
        made["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": owner, "name": "db", "uid": "u"}]
    return msgspec.convert(made, Pod)


DOWN = [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
NODES = msgspec.convert(
    [
        node("plain"),
        gpu_node("g10", "H100"),
        gpu_node("g2", "H100"),
        gpu_node("g3", "A100"),
        gpu_node("g4", "H100", unschedulable=True),
        gpu_node("g5", "H100", taints=DOWN),
    ],
    list[Node],
)
RACKS = msgspec.convert([hyper_node("r1", 1, "g2", "g3", "g10"), hyper_node("r2", 1, "g4", "g5")], list[HyperNode])
PODS = [
    placed("train-0", "g2", gpu=8, memory="1536Mi", group="g", labels={"volcano.sh/job-name": "train"}),
    placed("db-0", "g10", "StatefulSet", gpu=2, group="g", namespace="other"),
    placed("done", "g3", phase="Succeeded", gpu=8, group="g"),
    placed("agent", "g3", "DaemonSet", cpu="100m"),
]


def test_the_table(capsys):
    views = node_views(NODES, RACKS, PODS)
    print_table(node_rows(views, "team"))
    assert capsys.readouterr().out.splitlines() == [
        "RACK   GPU-MODEL   NODE    STATE      GPUS   CPUS     MEMORY      JOBS",
        "r1     A100        g3      Idle       0/8    0.1/64   0/256Gi",
        "r1     H100        g2      Full       8/8    1/64     1.5/256Gi   train",
        "r1     H100        g10     InUse      2/8    1/64     0/256Gi     other/statefulset/db",
        "r2     H100        g4      Cordoned   0/8    0/64     0/256Gi",
        "r2     H100        g5      NotReady   0/8    0/64     0/256Gi",
        "-      -           plain   Idle       -      0/4      0/256Gi",
    ]
    assert total_rows(views) == [
        ("r1", "A100", "1", "8", "8"),
        ("r1", "H100", "2", "16", "6"),
        ("r2", "H100", "2", "16", "0"),
    ]


def test_the_nodes_of_a_reservation_in_progress_are_not_free():
    def has(phase, *nodes, **spec):
        return reservation("r", 0, "1h", **spec) | {"status": {"phase": phase, "nodes": nodes}}

    windows = [has("Active", "g3", "g4"), has("Active", "g10", queues=["q"]), has("Pending", "g2")]
    views = node_views(NODES, RACKS, PODS, reservations=msgspec.convert(windows, list[Reservation]))
    assert [view.state for view in views[:4]] == ["Maintenance", "Full", "Booked", "Cordoned"]
    assert [row[-1] for row in total_rows(views)] == ["0", "0", "0"]


def test_use_that_cannot_be_seen_is_not_shown_as_none():
    views = node_views(NODES, RACKS, None)
    assert (views[1].state, node_rows(views, "team")[2][4], total_rows(views)[0][-1]) == ("Ready", "?/8", "?")


def test_shared_cards_count_as_gpus():
    shared = node("s")
    shared["metadata"]["annotations"] = {REGISTER: "a,10,40960,A100,true:b,10,40960,A100,true:c,10,40960,A100,false:"}
    user = pod("p", nodeName="s")
    user["metadata"]["annotations"] = {ASSIGNED: "a,NVIDIA,1024,10:"}
    views = node_views([msgspec.convert(shared, Node)], [], [msgspec.convert(user, Pod)])
    assert (views[0].state, node_rows(views, "team")[1][4]) == ("InUse", "1/3")
    assert total_rows(views) == [("-", "A100", "1", "3", "1")]


@pytest.mark.parametrize(
    ("claimed", "state", "use", "free"),
    [("a", "InUse", "1/2", "1"), ("ab", "Full", "2/2", "0"), ("", "InUse", "?/2", "?")],
)
def test_devices_count_as_gpus(claimed, state, use, free):
    driver = "gpu.nvidia.com"
    devices = [{"name": name, "attributes": {"productName": {"string": "H200"}}} for name in "ab"]
    pool = {"name": "plain", "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": "plain", "pool": pool, "devices": devices}
    results = [{"request": "gpu", "driver": driver, "pool": "plain", "device": name} for name in claimed]
    claim = {"metadata": {"name": "c"}, "spec": {}, "status": {"allocation": {"devices": {"results": results}}}}
    slices = [msgspec.convert({"metadata": {"name": "s"}, "spec": spec}, ResourceSlice)]
    claims = [msgspec.convert(claim, ResourceClaim)] if claimed else None
    views = node_views(NODES[:1], [], [placed("p", "plain")], slices, claims)
    assert (views[0].state, node_rows(views, "team")[1][4]) == (state, use)
    assert total_rows(views) == [("-", "H200", "1", "2", free)]


@pytest.mark.parametrize(
    ("selector", "effect", "free"),
    [
        (None, "NoSchedule", 2),
        ({}, "NoExecute", 0),
        ({}, "None", 2),
        ({"pool": "plain", "device": "gpu-0"}, "NoSchedule", 1),
        ({"device": "worn"}, "NoSchedule", 2),
        ({"pool": "other"}, "NoSchedule", 2),
        ({"selectors": cel("false")}, "NoSchedule", 2),
    ],
)
def test_a_tainted_device_is_not_free(selector, effect, free):
    worn = device("worn", taints=[{"key": "k", "effect": "NoSchedule"}])
    slices = [msgspec.convert(resource_slice("plain", "h100", "h100", worn), ResourceSlice)]
    rules = [msgspec.convert(taint_rule("r", selector, effect), DeviceTaintRule)]
    [view] = node_views(NODES[:1], [], [], slices, taint_rules=rules)
    assert (view.gpus.total, view.gpus.used, view.gpus.free) == (3, 0, free)


def test_choosing_by_node_rack_or_model():
    views = node_views(NODES, RACKS, PODS)
    assert [view.name for view in chosen(views, ["plain", "r2", "A100"])] == ["g3", "g4", "g5", "plain"]
    with pytest.raises(UserError, match="did you mean H100"):
        chosen(views, ["h100"])
