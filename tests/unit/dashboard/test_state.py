"""What the page is sent."""

import pytest

from lahar_api.kinds import POD
from lahar_dashboard.jobs import PAGE_SIZE, Choice
from lahar_dashboard.state import Sight, State
from lahar_kube.store import Store
from tests.e2e.support.objects import GPU, hyper_node, job, node, pod, pod_group, task
from tests.unit.dashboard.scene import busy_afternoon, event, fill


def looking_at(store):
    state = State(store, Sight("cluster"))
    return lambda **choice: state.view(Choice(**choice))


@pytest.fixture(scope="module")
def afternoon():
    return looking_at(busy_afternoon()[0])


FILTERS = {
    "by standing": ({"standing": "waiting"}, ["video-diffusion", "finetune-13b"]),
    "by a queue, the finished last": ({"queue": "vision"}, ["video-diffusion", "segmenter", "detector-ablation"]),
    "a queue takes in those below it": ({"queue": "research", "standing": "failed"}, ["detector-ablation"]),
    "by words of the reason, in any case and order": ({"search": "RACK needs"}, ["finetune-13b"]),
    "a search is not a pattern": ({"search": ".*"}, []),
    "a page past the end is the last one": ({"search": "embed", "page": 9}, ["embeddings"]),
}


@pytest.mark.parametrize(("choice", "names"), FILTERS.values(), ids=FILTERS)
def test_filters(afternoon, choice, names):
    assert [row["name"] for row in afternoon(**choice)["jobs"]["rows"]] == names


def test_the_nodes_add_up_to_what_the_scheduler_gives_the_root_queue(afternoon):
    view = afternoon()
    assert sum(use[GPU] for use in view["use"].values()) == view["queues"][0].used[GPU] > 0


def test_a_finished_job_has_its_timeline_and_holds_no_nodes(afternoon):
    detail = afternoon(job="Job/ns/detector-ablation")["job"]
    assert [name for name, _ in detail["timeline"]] == ["Created", "Pending", "Running", "Failed"]
    assert (detail["nodes"], detail["troubles"][0]["exitCode"]) == ({}, 137)


def test_pages_hold_each_job_once():
    names = [f"j{number:03}" for number in range(2 * PAGE_SIZE + 1)]
    look = looking_at(fill(Store(), *(job(name, task("w")) for name in names)))
    assert [row["name"] for page in range(3) for row in look(page=page)["jobs"]["rows"]] == names


def test_the_gang_of_another_workload_is_listed_with_its_pods():
    look = looking_at(fill(Store(), pod_group("spark"), pod("driver", group="spark", nodeName="a"), pod("stranger")))
    [row] = look()["jobs"]["rows"]
    assert [each["name"] for each in look(job=row["id"])["job"]["podRows"]] == ["driver"]


def test_the_use_of_a_node_follows_its_pods():
    store = fill(Store(), pod("p", 1, nodeName="a"), pod("unplaced"))
    look = looking_at(store)
    fill(store, pod("q", 2, nodeName="a"))
    assert look()["use"] == {"a": {"cpu": 3000, "pods": 2}}
    fill(store, pod("q", 2, nodeName="a") | {"status": {"phase": "Succeeded"}})
    assert look()["use"] == {"a": {"cpu": 1000, "pods": 1}}
    store.remove(POD, store.get(POD, "ns/p"))
    assert look()["use"] == {}


def test_each_node_is_in_its_lowest_hyper_node_or_in_none():
    store = fill(Store(), node("n1"), node("n2"), node("n10"), node("spare"))
    look = looking_at(store)
    assert [rack.name for rack in look()["racks"]] == [""]
    fill(store, hyper_node("r10", 1, "n1"), hyper_node("r2", 1, "n10", "n2"), hyper_node("s", 2, "r2", "r10"))
    racks = [(rack.name, rack.within, [each.name for each in rack.nodes]) for rack in look()["racks"]]
    assert racks == [("r2", "s", ["n2", "n10"]), ("r10", "s", ["n1"]), ("", "", ["spare"])]


EVENTS = {
    "its own": (event("e", "Job", "j", "uid-j"), True),
    "its PodGroup's": (event("e", "PodGroup", "j-uid-j"), True),
    "that of a pod which is gone": (event("e", "Pod", "j-w-3"), True),
    "that of an earlier namesake's pod": (event("e", "Pod", "j-w-0", lastTimestamp="2020-01-01T00:00:00Z"), False),
    "that of a Kubernetes Job with its name": (event("e", "Job", "j", "other"), False),
    "that of another job's pod": (event("e", "Pod", "j-2-w-0"), False),
}


@pytest.mark.parametrize(("told", "shown"), EVENTS.values(), ids=EVENTS)
def test_the_events_of_a_job(told, shown):
    look = looking_at(fill(Store(), job("j", task("w")), told))
    assert look(job="Job/ns/j")["job"]["eventCount"] == shown
