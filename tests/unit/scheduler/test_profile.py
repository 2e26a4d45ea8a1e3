"""The profile gpu-cluster, on 64 nodes of 8 GPUs that four teams share."""

import pytest

from lahar_api import keys
from lahar_scheduler.plan import Evict
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import GPU, amounts, job, node, pod_group, queue, task
from tests.unit.scheduler.sharing import world_of

MARKED = {keys.PREEMPTABLE: "false"}
BY_AMOUNTS = {"guarantee": {"resource": {GPU: "64"}}, "deserved": {GPU: "128"}}

each_way_to_share = pytest.mark.parametrize("spec", [BY_AMOUNTS, {}], ids=["amounts", "weights alone"])


def cluster(*objects, nodes=64):
    return world_of(GPU_CLUSTER, *(node(f"gpu-{number:02}", 64, "512Gi", 8) for number in range(nodes)), *objects)


def teams(**spec):
    return [queue(name, **spec) for name in "abcd"]


def training(name, pods=1, gpu=8, team="default", annotations=None, **more):
    return job(name, task("w", pods, 4 * gpu, f"{16 * gpu}Gi", gpu, **more), queue=team, annotations=annotations)


def test_small_jobs_are_packed_so_a_whole_node_is_left():
    world = cluster(*(training(f"small-{number}", gpu=1) for number in range(64)))
    assert len(set(world.placed().values())) == 8
    assert world.run(training("whole")).counts["whole"] == 1


def test_pods_without_gpus_go_to_gpu_nodes_last():
    world = cluster(node("cpu", 8), training("busy", gpu=7), nodes=2).run(job("etl", task("w", 3, 4)))
    assert sorted(world.placed("etl").values()) == ["cpu", "cpu", "gpu-00"]


@each_way_to_share
def test_two_teams_borrow_everything_and_a_third_gets_its_own_back(spec):
    world = cluster(*teams(**spec), *(training(f"{team}{n}", 8, team=team) for team in "ab" for n in range(4)))
    assert sum(world.counts.values()) == 64
    assert world.run(training("third", 8, team="c")).wait(60).counts["third"] == 8
    assert len(world.evicted) == 8


@pytest.mark.parametrize("spec", [{"deserved": {GPU: "128"}}, {}], ids=["amounts", "weights alone"])
def test_a_gang_is_evicted_whole_and_is_told_for_whom(spec):
    world = cluster(*teams(**spec), training("wide", 64, team="a")).run(training("tiny", gpu=1, team="b")).wait(60)
    assert (world.counts, len(world.evicted)) == ({"tiny": 1}, 64)
    assert all("its room goes to job ns/tiny of queue b" in each.message for each in world.made(Evict))
    assert world.finish("tiny").run().counts == {"wide": 64}


def budget():
    spec = {"selector": {"matchLabels": {}}}
    return {"kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": spec, "status": {}}


PROTECTIONS = {  # Of the borrowers' jobs, of their queues, and other objects.
    "the mark": ({"annotations": MARKED}, {}, []),
    "a cooldown": ({"labels": {keys.COOLDOWN_TIME: "9999h"}}, {}, []),
    "a budget": ({}, {}, [budget()]),
    "not reclaimable": ({}, {"reclaimable": False}, []),
}


@each_way_to_share
@pytest.mark.parametrize(("of_jobs", "of_queues", "others"), PROTECTIONS.values(), ids=PROTECTIONS)
def test_a_borrower_cannot_protect_what_it_has_borrowed(spec, of_jobs, of_queues, others):
    borrowed = (training(f"{team}{n}", 8, team=team, **of_jobs) for team in "ab" for n in range(4))
    world = cluster(*teams(**spec, **of_queues), *others, *borrowed)
    assert sum(world.counts.values()) == 64
    assert world.run(training("lender", 16, team="c")).wait(60).counts["lender"] == 16
    assert len(world.evicted) == 16


def test_marked_jobs_go_last_and_are_safe_within_what_their_queue_deserves():
    queues = queue("a", deserved={GPU: "8"}), queue("b", deserved={GPU: "24"})
    jobs = training("plain", team="a"), *(training(f"marked{n}", team="a", annotations=MARKED) for n in range(2))
    world = cluster(*queues, *jobs, nodes=3)
    assert world.run(training("b0", team="b")).evicted == ["plain-w-0"]
    assert world.run(training("b1", team="b"), training("b2", team="b")).counts.keys() == {"marked0", "b0", "b1"}


def test_a_guarantee_does_not_shelter_a_gang_that_is_mostly_borrowed():
    world = cluster(*teams(**BY_AMOUNTS), training("wide", 40, team="a"), training("fair", 16, team="b"))
    assert world.run(training("third", 16, team="c")).wait(60).counts == {"fair": 16, "third": 16}


def test_weights_divide_what_stated_amounts_leave_at_each_level():
    queues = queue("fixed", deserved={GPU: "16"}), queue("org"), queue("solo")
    below = queue("x", parent="org"), queue("y", parent="org", weight=3)
    jobs = (training(name, 10, team=name, minAvailable=1) for name in ("x", "y", "solo", "fixed"))
    world = cluster(*queues, *below, nodes=10)
    for each in jobs:
        world.run(each)
    assert world.counts == {"fixed": 2, "solo": 4, "x": 1, "y": 3}
    assert world.get("Queue", "y").status.deserved[GPU] == "24"


def test_a_queue_that_deserves_no_gpus_reclaims_none():
    queues = queue("a", deserved=amounts(64, gpu=8)), queue("b", deserved={GPU: "8"})
    world = cluster(*queues, training("a", 2, team="a"), nodes=2).run(training("other", gpu=1)).wait(60)
    assert (world.evicted, world.counts) == ([], {"a": 2})


def test_a_group_whose_pods_come_after_admission_is_admitted_on_its_share():
    world = cluster(*teams(), *(training(f"a{n}", team="a") for n in range(2)), nodes=2)
    assert world.run(pod_group("late", queue="b", minMember=1, minResources={GPU: "8"})).phase("late") == "Inqueue"


@each_way_to_share
def test_small_jobs_are_evicted_before_one_that_is_far_larger(spec):
    spec = {"deserved": {GPU: "8"}} if spec else {}
    small = (training(f"small{n}", gpu=4, team="a") for n in range(2))
    world = cluster(*teams(**spec), training("wide", 7, team="a"), *small, nodes=8)
    assert world.run(training("node", team="b")).evicted == ["small0-w-0", "small1-w-0"]


def test_unused_cpus_are_no_claim_to_gpus():
    queues = queue("a", deserved=amounts(4, gpu=8)), queue("b", deserved=amounts(64, gpu=4))
    world = cluster(*queues, training("a", team="a"), nodes=1).run(training("b", team="b")).wait(60)
    assert (world.evicted, world.counts) == ([], {"a": 1})


def test_a_lender_is_told_that_the_borrower_waited_in_line():
    world = cluster(*teams(deserved={GPU: "8"}), training("first", team="b"), nodes=2)
    world.run(training("wide", 2, team="a")).wait(5000).finish("first").run().run(training("next", team="b")).wait(10)
    assert "waited in line to pass its share" in world.waiting("next").message
