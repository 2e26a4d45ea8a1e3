"""Whom a job preempts in its own queue."""

import pytest

from lahar_api import keys
from lahar_scheduler.plan import Bind
from tests.e2e.support.objects import job, node, pod, pod_group, scheduler_conf, task
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of
from tests.unit.scheduler.test_eviction import PREEMPT, claim, contest, each_action, on

CHEAPEST = {  # On one node of 4 CPUs: the jobs, the CPUs wanted, and the victims.
    "the lowest priority": ([gang("a", 2, priority="middle"), gang("b", 2)], 1, ["b-w-1"]),
    "a spare of higher priority before a core": ([elastic("a", 2, priority="middle"), gang("b", 2)], 1, ["a-w-1"]),
    "the youngest": ([gang("a", 1, 2), gang("b", 1, 2)], 1, ["b-w-0"]),
    "the smallest that is enough": ([gang("a", 1, 1), gang("b", 1, 3)], 1, ["a-w-0"]),
    "the gang that loses least": ([gang("a", 1), gang("b", 3)], 1, ["a-w-0"]),
    "one gang rather than two": ([gang("a", 1, 2), gang("b"), gang("c")], 2, ["a-w-0"]),
    "no spare if a gang must break anyway": ([gang("a", 2), elastic("b", 2, priority="middle")], 2, ["a-w-0", "a-w-1"]),
    "never an equal": ([gang("a", 4, priority="high")], 1, []),
}


@pytest.mark.parametrize(("jobs", "cpu", "victims"), CHEAPEST.values(), ids=CHEAPEST)
@pytest.mark.parametrize("as_one_pod", [True, False])
def test_the_cheapest_victims(jobs, cpu, victims, as_one_pod):
    high = claim("preempt", *((1, cpu) if as_one_pod else (cpu, 1)))
    assert contest("preempt", *jobs).run(high).evicted == victims


SMALLEST = {  # The CPUs of the jobs on two nodes of 8, the pod that is wanted, and the victims.
    "one that completes what is free": ({"n": [2, 2, 1], "m": [8]}, 5, ["n1-w-0"]),
    "two that are far smaller than one": ({"n": [1, 1, 6], "m": [8]}, 2, ["n0-w-0", "n1-w-0"]),
}


@each_action
@pytest.mark.parametrize(("jobs", "cpu", "victims"), SMALLEST.values(), ids=SMALLEST)
def test_the_smallest_victims_that_do(action, jobs, cpu, victims):
    running = (gang(f"{at}{i}", 1, size, pod=on(at)) for at, sizes in jobs.items() for i, size in enumerate(sizes))
    world = world_of(conf("capacity", actions=action), node("n", 8), node("m", 8), cpu_queue("owner", 8), *running)
    assert world.run(claim(action, 1, cpu)).evicted == victims


def test_on_a_large_cluster_elastic_pods_are_still_found():
    nodes = [node(f"n{number:03}", 1) for number in range(150)]
    world = world_of(PREEMPT, *nodes, gang("whole", 140), elastic("spare", 10, priority="middle"))
    assert world.run(gang("high", 9, priority="high")).counts == {"whole": 140, "spare": 1, "high": 9}
    assert world.run(gang("wide", 30, priority="high")).counts == {"whole": 110, "spare": 1, "high": 9, "wide": 30}


def test_preempt_stays_in_its_queue():
    assert not contest("preempt", elastic("low", 4, 1, "owner")).run(claim("preempt")).evicted


@pytest.mark.parametrize("limited", ["q", "p"])
def test_a_queue_at_its_limit_preempts(limited):
    queues = [cpu_queue(name, capability=4 if name == limited else None) for name in "pq"]
    queues[1]["spec"]["parent"] = "p"
    world = world_of(PREEMPT, node("n", 16), *queues, elastic("low", 4, 1, "q"))
    world.add(gang("high", 2, 1, "q", "high")).settle()
    assert world.counts == {"low": 2}, "the victims still run, so the limit would be passed"
    assert world.run().counts == {"low": 2, "high": 2}


@pytest.mark.parametrize(("tiers", "placed"), [([["priority", "gang"]], 1), ([["priority"], ["gang"]], 3)])
def test_elastic_pods_preempt_only_with_priority_above_gang(tiers, placed):
    world = world_of(scheduler_conf("enqueue, allocate, preempt", *tiers), node("n"), elastic("low", 4))
    assert world.run(elastic("high", 3, priority="high")).counts == {"low": 4 - placed, "high": placed}


def test_drf_lets_an_equal_take_elastic_pods_up_to_an_equal_share():
    world = world_of(conf("drf", actions="preempt"), node("n"), elastic("wide", 4))
    assert not world.run(gang("large", 3)).evicted
    assert world.run(gang("fair", 2)).counts == {"wide": 2, "fair": 2}


def test_a_gang_gives_up_its_own_elastic_pod_for_one_of_higher_priority():
    workers = [pod(f"w-{index}", group="g", annotations={keys.TASK_NAME: "w"}) for index in range(4)]
    world = world_of(PREEMPT, node("n"), pod_group("g", minMember=2, minTaskMember={"w": 2}), *workers)
    world.add(pod("chief", group="g", annotations={keys.TASK_NAME: "chief"}, priorityClassName="high"))
    world.patch("PodGroup", "g", {"spec": {"minMember": 3, "minTaskMember": {"chief": 1}}}).run()
    assert (world.evicted, "chief" in world.placed()) == (["w-3"], True)


@pytest.mark.parametrize("actions", ["backfill, preempt", "preempt, backfill", "gangpreempt, backfill"])
@pytest.mark.parametrize(
    ("low", "high", "evicts"), [(None, None, True), (None, 1, True), (1, None, False), (1, 1, True)]
)
def test_at_the_pod_limit_a_best_effort_pod_evicts_only_its_like(actions, low, high, evicts):
    text = scheduler_conf(f"enqueue, allocate, {actions}", ["priority", "gang"], ["predicates", "proportion"])
    world = world_of(text, node("n", pods=2), elastic("low", 2, low)).run(gang("high", 1, high, priority="high"))
    assert world.counts == ({"low": 1, "high": 1} if evicts else {"low": 2})


def test_a_best_effort_pod_takes_no_gang_whole_that_has_requests():
    mixed = job("low", task("a", 1, None), task("b"), priorityClassName="low")
    world = world_of(conf(actions="gangpreempt"), node("n", pods=2), mixed)
    assert not world.run(gang("high", 1, None, priority="high")).evicted


def test_best_effort_pods_go_by_priority_and_as_whole_gangs():
    jobs = gang("low", 2, None), gang("wide", 3, None, priority="high"), gang("middle", 2, None, priority="middle")
    world = world_of(PREEMPT, *jobs).run(node("n", pods=2))
    assert (world.counts, len(world.made(Bind))) == ({"middle": 2}, 2)
