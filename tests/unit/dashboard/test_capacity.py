"""Queues, racks, nodes and their GPUs."""

import pytest

from lahar_api.kinds import DAEMON_SET, DEVICE_CLASS, DEVICE_TAINT_RULE, POD, RESOURCE_CLAIM, RESOURCE_SLICE
from lahar_api.shared_gpus import ASSIGNED
from lahar_dashboard.sight import Feed
from lahar_sandbox.nodes import shared_gpu_node
from tests.e2e.support.objects import amounts, hyper_node, node, pod, queue, reservation
from tests.unit.dashboard.scene import document, fill, looking_at, owned, store_of


def states(view):
    return {cell["name"]: cell["state"] for rack in view["map"]["racks"] for cell in rack["nodes"]}


def models(view):
    return [tuple(each.values()) for each in view["map"]["models"]]


def test_the_nodes_add_up_to_what_the_scheduler_gives_the_root_queue(afternoon):
    view = looking_at(*afternoon)()
    assert sum(rack["used"] for rack in view["map"]["racks"]) == view["queues"]["rows"][0]["used"] > 0


def test_the_use_of_a_node_follows_its_pods():
    store = store_of(node("a"), pod("p", 1, nodeName="a"), pod("unplaced"))
    look, used = looking_at(store), []
    for change in pod("q", 2, nodeName="a"), pod("q", 2, nodeName="a") | {"status": {"phase": "Succeeded"}}:
        fill(store, change)
        used.append(look()["map"]["racks"][0]["used"])
    store.remove(POD, store.get(POD, "ns/p"))
    assert (used, states(look())) == ([3000, 1000], {"a": "free"})


def test_each_node_is_in_its_lowest_hyper_node_or_in_none():
    store = store_of(node("n1"), node("n2-a"), node("n10-a"), node("spare"))
    look = looking_at(store)
    assert [rack["name"] for rack in look()["map"]["racks"]] == [""]
    fill(store, hyper_node("r10", 1, "n1"), hyper_node("r2", 1, "n10-a", "n2-a"), hyper_node("s", 2, "r2", "r10"))
    racks = [(r["name"], r["within"], [each["name"] for each in r["nodes"]]) for r in look()["map"]["racks"]]
    assert racks == [("r2", "s", ["n2-a", "n10-a"]), ("r10", "s", ["n1"]), ("", "", ["spare"])]


def test_a_node_is_reserved_from_the_start_of_its_reservation_to_the_end():
    store = store_of(*(node(name, gpu=2) for name in ("down", "idle", "busy")), pod("p", gpu=1, nodeName="busy"))
    look, seen = looking_at(store), []
    for phase in "Pending", "Active", "Completed":
        for name, nodes, queues in ("m", ["down"], []), ("b", ["idle", "busy"], ["q"]):
            fill(store, reservation(name, 0, "1h", queues=queues) | {"status": {"phase": phase, "nodes": nodes}})
        view = look()
        seen.append((*states(view).values(), view["map"]["racks"][0]["reserved"], view["map"]["models"][0]["free"]))
    assert seen[1] == ("partial", "reserved", "reserved", 2, 0)
    assert seen[0] == seen[2] == ("partial", "free", "free", 0, 5)


H100 = {"nvidia.com/gpu.product": "H100"}
MIXED = [
    *(node(name, gpu=2, labels=H100) for name in ("free", "partial", "full")),
    node("cordoned", gpu=2, labels=H100, unschedulable=True),
    node("unready", gpu=2, labels=H100, taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]),
    node("lacking"),
    pod("p", gpu=1, nodeName="partial"),
    pod("q", gpu=2, nodeName="full"),
    owned(pod("agent", nodeName="free"), document(DAEMON_SET, "agent")),
]


def test_a_rack_counts_its_free_and_cordoned_nodes():
    look = looking_at(store_of(*MIXED))
    [rack] = look()["map"]["racks"]
    assert list(states(look())) == list(states(look()).values())
    assert (rack["free"], rack["cordoned"], rack["unready"]) == (1, 1, 1)
    assert models(look()) == [("H100", "whole", 10, 3, 3)]
    assert states(look(resource="cpu"))["free"] == "free"  # A DaemonSet's pod does not make it used.


@pytest.mark.parametrize("feed", [Feed(POD, "loading"), Feed(POD, "forbidden"), Feed(POD, only_in="ns")])
def test_no_node_is_called_free_unless_all_pods_are_known(feed):
    view = looking_at(store_of(*MIXED), feeds=[feed])()
    assert (states(view)["free"], view["map"]["racks"][0]["free"], models(view)[0][-1]) == ("unknown", None, None)
    assert view["map"]["notes"]


def test_shared_cards():
    given = {"p": "GPU-s-0,NVIDIA,4000,30:", "q": "GPU-s-0,NVIDIA,2000,10:", "damaged": "?"}
    pods = (pod(name, annotations={ASSIGNED: shares}, nodeName="s") for name, shares in given.items())
    view = looking_at(store_of(shared_gpu_node("s", {}), *pods))(node="s")
    assert models(view) == [("NVIDIA-NVIDIA L4", "shared", 4, 1, 3)]
    cards = [(card["containers"], card["usedMemory"], card["usedCores"]) for card in view["node"]["cards"]]
    assert cards == [(2, 6000, 40), *[(0, 0, 0)] * 3]


def resource_slice(name, driver, generation, count):
    devices = [{"name": f"d{n}", "attributes": {"productName": {"string": "B200"}}} for n in range(count)]
    spec = {"driver": driver, "nodeName": "a", "pool": {"name": "a", "generation": generation}, "devices": devices}
    return document(RESOURCE_SLICE, name, spec=spec)


def test_the_devices_of_dra_drivers():
    claimed = {"request": "r", "driver": "gpu.nvidia.com", "pool": "a", "device": "d1"}
    store = store_of(
        node("a"),
        resource_slice("new", "gpu.nvidia.com", 2, 4),
        resource_slice("outdated", "gpu.nvidia.com", 1, 8),
        resource_slice("nics", "net.example.com", 1, 2),
        document(
            DEVICE_CLASS, "gpu", spec={"selectors": [{"cel": {"expression": 'device.driver == "gpu.nvidia.com"'}}]}
        ),
        document(RESOURCE_CLAIM, "c", status={"allocation": {"devices": {"results": [claimed]}}}),
    )
    view = looking_at(store)(node="a")
    assert (view["resource"], models(view)) == ("deviceclass/gpu", [("B200", "claimed", 4, 1, 3)])
    assert view["map"]["racks"][0]["nodes"] == [{"name": "a", "state": "partial", "used": 1, "capacity": 4}]
    assert (len(view["node"]["devices"]), sum(each["claims"] for each in view["node"]["devices"])) == (6, 1)


def test_a_device_is_not_free_once_a_rule_taints_it():
    store = store_of(node("a"), resource_slice("s", "gpu.nvidia.com", 1, 2))
    look = looking_at(store)
    assert models(look()) == [("B200", "claimed", 2, 0, 2)]
    spec = {"deviceSelector": {"device": "d1"}, "taint": {"key": "worn", "effect": "NoSchedule"}}
    fill(store, document(DEVICE_TAINT_RULE, "r", spec=spec))
    view = look(node="a")
    assert models(view) == [("B200", "claimed", 2, 0, 1)]
    assert [each["tainted"] for each in view["node"]["devices"]] == [False, True]


QUEUES = {
    "within its share": (4, 1, [], []),
    "over its share": (9, 0, ["cpu"], []),
    "it waits below its guarantee": (3, 1, [], ["cpu"]),
    "it asks for no more": (3, 0, [], []),
}


@pytest.mark.parametrize(("used", "waiting", "over", "below"), QUEUES.values(), ids=QUEUES)
def test_the_marks_of_a_queue(used, waiting, over, below):
    status = {"allocated": amounts(used), "pending": waiting}
    lab = queue("lab", deserved=amounts(8), guarantee={"resource": amounts(4)}) | {"status": status}
    [row] = looking_at(store_of(lab))(resource="memory")["queues"]["rows"]
    assert (row["overShare"], row["belowGuarantee"]) == (over, below)


def test_queues_sort_by_their_numbers():
    rows = looking_at(store_of(queue("team-10"), queue("team-2")))()["queues"]["rows"]
    assert [row["name"] for row in rows] == ["team-2", "team-10"]
