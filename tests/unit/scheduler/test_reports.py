"""What the scheduler writes about gangs, pods and queues, and how little."""

import pytest

from lahar_scheduler import plan
from lahar_scheduler.attempt import Attempt
from tests.e2e.support.objects import job, node, pod, pod_group, queue, task
from tests.unit.scheduler.world import World


def conditions(world, name):
    return {each.type: (each.status, each.reason) for each in world.group(name).status.conditions}


def closed(document):
    return document | {"status": {"state": "Closed"}}


REASONS = {
    "no queue": ([pod_group("j", queue="q")], "QueueInvalid", "queue q does not exist"),
    "closed queue": ([closed(queue("q")), job("j", task("w"), queue="q")], "QueueClosed", "queue q is Closed"),
    "queue limit": (
        [queue("q", capability={"cpu": "2"}), *(job(name, task("w", 2), queue="q") for name in "abj")],
        "QueueLimit",
        "queue q is at its limit of 2 CPUs, with 2 in use and 2 more needed; 1 job is ahead",
    ),
    "full cluster": (
        [job("a", task("w", 3)), job("j", task("w", 2))],
        "NodeResources",
        "needs 2 CPUs; the cluster has 1 free of 4",
    ),
    "too large": (
        [job("j", task("w", cpu=9))],
        "TooLarge",
        "no node can ever fit task w: it asks for 9 CPUs and the largest has 4",
    ),
    "too few pods": (
        [pod_group("j", minMember=2), pod("p", group="j")],
        "MissingPods",
        "has 1 of the 2 pods that it needs",
    ),
    "too few of a role": (
        [pod_group("j", minMember=1, minTaskMember={"m": 1}), pod("p", group="j")],
        "MissingTaskPods",
        "has 0 of the 1 pod of task m",
    ),
    "gates": (
        [job("j", task("w", pod={"schedulingGates": [{"name": "x/y"}]}))],
        "SchedulingGate",
        "hold back 1 pod: x/y",
    ),
}


@pytest.mark.parametrize(("given", "cause", "words"), REASONS.values(), ids=REASONS)
def test_a_waiting_gang_has_its_reason_in_its_status_and_in_an_event(given, cause, words):
    world = World(node("n"), *given).run().wait(2)
    (condition,) = world.group("j").status.conditions
    assert (world.waiting("j").cause, condition.type, condition.status) == (cause, "Unschedulable", "True")
    assert words in condition.message
    assert any(name.startswith("j") and words in message for name, message in world.notices("Unschedulable"))


def test_phases_and_conditions_follow_the_gang():
    world = World(job("j", task("w", 2))).run()
    assert (world.phase("j"), conditions(world, "j")) == ("Inqueue", {"Unschedulable": ("True", "NotEnoughResources")})
    status = world.run(node("n")).group("j").status
    assert (status.phase, status.running, status.waiting) == ("Running", 2, None)
    assert [each for each, _ in conditions(world, "j").values()] == ["False", "True"]
    status = world.finish("j-w-0").finish("j-w-1", phase="Failed").run().group("j").status
    assert (status.phase, status.succeeded, status.failed) == ("Completed", 1, 1)


def test_an_empty_group_is_not_completed():
    assert World(node("n"), pod_group("g")).run().phase("g") == "Inqueue"


def test_a_completed_group_stays_so_when_its_pods_are_cleaned_up():
    world = World(node("n"), pod_group("g", minMember=1), pod("p", group="g")).run().finish("p").run()
    assert world.delete("Pod", "p").run().restart().run().phase("g") == "Completed"
    assert world.run(pod("next", group="g")).phase("g") == "Running"


def test_the_numbers_in_a_reason_follow_the_cluster():
    world = World(node("n"), job("a", task("w")), job("j", task("w", 4))).run().run(job("b", task("w", 2))).wait(2)
    assert "has 1 free of 4" in world.waiting("j").message


def test_a_pod_is_marked_once_and_only_after_a_second():
    world = World(node("n"), job("j", task("w", cpu=9))).run()
    assert not world.made(plan.MarkUnschedulable)
    world.wait(2).run(node("m", cpu=5)).wait(5).restart().wait(5)
    assert [each.reason for each in world.made(plan.MarkUnschedulable)] == ["Unschedulable"]


def test_a_status_that_another_client_replaced_is_written_again():
    world = World(node("n"), job("j", task("w"))).run()
    world.patch("PodGroup", world.group("j").key, {"status": None})
    assert world.wait(15).phase("j") == "Running"


def test_allocated_sums_upwards_and_returns_to_zero():
    world = World(node("n", gpu=2), queue("p"), queue("c", parent="p"), job("j", task("w", 2, gpu=1), queue="c")).run()
    for name in ("c", "p", "root"):
        assert world.get("Queue", name).status.allocated == {
            "cpu": "2",
            "memory": "0",
            "nvidia.com/gpu": "2",
            "pods": "2",
        }
    assert world.finish("j").run().get("Queue", "p").status.allocated == {"cpu": "0", "memory": "0"}


def test_a_malformed_object_gets_an_event_and_the_others_carry_on():
    world = World(node("n"), pod_group("bad", minResources={"cpu": "1e1.5"}), job("j", task("w"))).run()
    assert [name for name, _ in world.notices("Malformed")] == ["bad"]
    assert world.counts == {"j": 1}


@pytest.fixture
def backlog():
    blocked = (job(f"b{i:03}", task("w"), queue="full") for i in range(100))
    return World(node("n"), queue("full", capability={"cpu": "1"}), *blocked).run().wait(60)


def test_a_backlog_causes_no_work_and_no_writes_even_after_a_restart(backlog):
    backlog.decisions.clear()
    assert backlog.scheduler.next_deadline() is None
    assert backlog.restart().wait(60).decisions == []


def test_equal_waiting_gangs_are_judged_once(backlog, monkeypatch):
    tried, run = [], Attempt.run
    monkeypatch.setattr(Attempt, "run", lambda attempt: (tried.append(attempt.gang.key), run(attempt)))
    backlog.run(node("more"))
    assert len(tried) == 1
