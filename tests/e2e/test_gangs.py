"""Gangs are placed whole or not at all, and say why they wait."""

from collections import Counter

from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, simulated, task
from tests.e2e.support.waiting import eventually


def test_a_job_applied_with_kubectl_runs_to_completed(cluster):
    cluster.create(node("a"))
    cluster.kubectl("apply", "-f", "-", stdin=[job("train", task("w", 3, annotations=simulated(run_time="0.1s")))])
    cluster.expect_phase("train", "Completed")
    assert cluster.status("Job", "train")["succeeded"] == 3


def test_a_gang_waits_with_its_reason_until_all_of_it_fits(cluster):
    cluster.create(node("a", gpu=6), node("b", gpu=6), job("train", task("w", 3, gpu=4)))
    assert "gpu" in cluster.expect_waiting("train")["message"].lower()
    group = cluster.group_of("train")
    [condition] = [c for c in group["status"]["conditions"] if c["type"] == "Unschedulable"]
    assert (condition["status"], "gpu" in condition["message"].lower()) == ("True", True)
    eventually(lambda: cluster.events(group["metadata"]["name"], "Unschedulable"), "an event gives the reason")

    cluster.create(node("c", gpu=4))
    assert sorted(cluster.expect_placed("train", 3).values()) == ["a", "b", "c"]
    eventually(lambda: cluster.group_of("train")["status"].get("waiting"), "the reason is withdrawn", equals=None)


def test_two_gangs_that_each_need_most_of_the_room_take_turns(cluster):
    cluster.create(job("first", task("w", 3)), job("second", task("w", 3)), node("a", cpu=4))
    running = cluster.expect_placed(None, 3)
    assert set(running) == {"first-w-0", "first-w-1", "first-w-2"}
    cluster.expect_waiting("second")
    cluster.finish(*running)
    cluster.expect_placed("second", 3)


def test_freed_room_goes_to_the_higher_priority(cluster):
    cluster.create(node("a", cpu=2), priority_class("urgent", 1000), job("holder", task("w", cpu=2)))
    cluster.expect_placed("holder", 1)
    cluster.create(job("early", task("w", 2)), job("late", task("w", 2), priorityClassName="urgent"))
    cluster.expect_waiting("late")
    cluster.finish("holder-w-0")
    cluster.expect_placed("late", 2)
    assert cluster.placed("early") == {}


def test_each_role_gets_its_minimum_before_any_gets_more(cluster):
    cluster.create(node("a", cpu=3), job("train", task("ps", 4, minAvailable=1), task("w", 4, minAvailable=2)))
    assert Counter(name.split("-")[1] for name in cluster.expect_placed("train", 3)) == {"ps": 1, "w": 2}


def test_a_queue_limit_holds_a_gang_back_until_it_is_raised(cluster):
    cluster.create(node("a", cpu=8), queue("team", capability={"cpu": "2"}), job("train", task("w", 3), queue="team"))
    assert "team" in cluster.expect_waiting("train")["message"]
    cluster.patch("Queue", "team", {"spec": {"capability": {"cpu": "3"}}})
    cluster.expect_placed("train", 3)


def test_cordons_taints_and_selectors_are_obeyed(cluster):
    fast = {"disk": "fast"}
    cluster.create(
        node("cordoned", labels=fast, unschedulable=True),
        node("tainted", labels=fast, taints=[{"key": "reserved", "effect": "NoSchedule"}]),
        node("slow"),
        job("train", task("w", 2, pod={"nodeSelector": fast})),
    )
    cluster.expect_waiting("train")
    cluster.kubectl("uncordon", "cordoned")
    assert set(cluster.expect_placed("train", 2).values()) == {"cordoned"}


def test_plain_pods_wait_for_the_rest_of_their_group(cluster):
    cluster.create(node("a"), pod_group("pair", minMember=2), pod("one", group="pair"))
    eventually(lambda: cluster.status("PodGroup", "pair").get("waiting"), "the group says why it waits")
    assert cluster.placed() == {}
    cluster.create(pod("two", group="pair"))
    cluster.expect_placed(None, 2)


def test_a_restart_forgets_neither_held_room_nor_a_waiting_gang(cluster):
    cluster.create(node("a", cpu=3), job("holder", task("w", 2)))
    holders = cluster.expect_placed("holder", 2)
    uids = cluster.uids("holder")
    cluster.create(job("next", task("w", 2)))
    cluster.restart_lahar()
    cluster.expect_waiting("next")
    assert cluster.uids("holder") == uids
    cluster.finish(*holders)
    cluster.expect_placed("next", 2)
