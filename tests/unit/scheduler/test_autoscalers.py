"""What an autoscaler sees: the pods with `PodScheduled=False` and the reason `Unschedulable`."""

from collections import Counter

import pytest

from tests.e2e.support.objects import node, pod, pod_group, queue, scheduler_conf
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of
from tests.unit.scheduler.world import owner_of

WITHOUT_ENQUEUE = scheduler_conf("allocate, backfill", ["priority", "gang"], ["predicates", "proportion", "nodeorder"])


def reasons(world):
    conditions = ((owner_of(each), each.condition("PodScheduled")) for each in world.wait(5).all("Pod"))
    return Counter((owner, shown.reason) for owner, shown in conditions if shown and shown.status == "False")


def asking(world):
    return {owner: count for (owner, reason), count in reasons(world).items() if reason == "Unschedulable"}


def test_it_sees_the_pods_of_a_minimum_that_would_fit_too():
    pods = (pod(f"p{number}", group="g") for number in range(4))
    world = world_of(conf(), node("n", 3), node("m", 3), pod("other", 3, nodeName="m"), pod_group("g", minMember=4))
    assert asking(world.run(*pods)) == {"g": 4}


@pytest.mark.parametrize("text", [conf("proportion"), WITHOUT_ENQUEUE], ids=["with enqueue", "without"])
def test_jobs_too_large_for_the_cluster_together_ask_for_no_more_than_any_capability(text):
    queues = cpu_queue("team", capability=16), queue("a", parent="team"), queue("b", parent="team")
    jobs = (gang(f"j{number}", 1, 8, "ab"[number % 2]) for number in range(5))
    world = world_of(text, node("n", 1), *queues, *jobs)
    assert len(first := asking(world)) == 2
    assert asking(world.restart()) == first
    assert len(asking(world.delete("Job", min(first)))) == 2


def test_what_the_queue_already_holds_is_not_asked_for_again():
    world = world_of(conf(), node("n", 4), cpu_queue("q", capability=6), elastic("j", 10, queue="q"))
    assert reasons(world) == {("j", "Unschedulable"): 2, ("j", "QueueLimit"): 4}


def test_without_enqueue_it_sees_jobs_behind_a_full_cluster_whole_and_within_the_capability():
    jobs = gang("running", 4, queue="q"), gang("next", 3, queue="q"), gang("last", 4, queue="q")
    assert asking(world_of(conf("proportion"), node("n", 4), cpu_queue("q", capability=10), *jobs)) == {}
    world = world_of(WITHOUT_ENQUEUE, node("n", 4), cpu_queue("q", capability=10), *jobs)
    assert reasons(world) == {("next", "Unschedulable"): 3, ("last", "QueueLimit"): 4}
    assert asking(world.run(node("bought", 3)).finish("running").run(node("tiny", 1))) == {}
    assert world.counts == {"next": 3, "last": 4}


def test_no_node_is_asked_for_a_closed_queue():
    closed = queue("q") | {"status": {"state": "Closed"}}
    world = world_of(conf(), closed, pod_group("g", minMember=1, queue="q"), pod("p", group="g"))
    assert reasons(world) == {("g", "QueueClosed"): 1}


def test_a_job_too_large_for_the_cluster_gets_no_pods_past_the_limit_on_replicas():
    world = world_of(conf("proportion"), node("n"), gang("j", 2001))
    assert not world.pods()
    assert "no autoscaler is asked, as it has more than 2000 replicas" in world.waiting("j").message


@pytest.mark.parametrize("nodes", [[node("n", 2)], []], ids=["a small cluster", "no nodes"])
def test_a_restart_lets_in_no_more_jobs_that_are_too_large(nodes):
    world = world_of(conf("proportion"), *nodes, queue("q", capability={"cpu": "7"}), gang("z", 4, queue="q"))
    world.run(gang("a", 4, queue="q", priority="high")).restart().run()
    assert (len(world.pods("z")), len(world.pods("a"))) == (4, 0)
