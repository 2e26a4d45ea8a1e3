"""What each queue may hold, and which goes first."""

import pytest
from msgspec.structs import replace

from lahar_api import keys
from lahar_api.meta import timestamp
from lahar_scheduler.plan import Bind
from lahar_scheduler.shares.sizing import share
from tests.e2e.support.objects import amounts, node, pod, pod_group, queue
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of
from tests.unit.scheduler.world import owner_of

SHARE_PLUGINS = {"none": [], "proportion": ["proportion"], "capacity": ["capacity"], "tree": [TREE]}
each_share_plugin = pytest.mark.parametrize("plugins", SHARE_PLUGINS.values(), ids=SHARE_PLUGINS)


def cpus(world, field):
    found = {name: getattr(each, field).get("cpu") for name, each in world.scheduler.cluster.queues.by_name.items()}
    return {name: amount / 1000 for name, amount in found.items() if amount and name not in ("root", "default")}


def order_of_binds(world):
    return [owner_of(bind.pod) for bind in world.made(Bind)]


BY_WEIGHT = {  # On 100 CPUs: the queues, what each asks for, and what each gets.
    "what one cannot use goes to the others": (
        [cpu_queue("a"), cpu_queue("b"), cpu_queue("c", capability=40, weight=2)],
        {"a": 10, "b": 80, "c": 80},
        {"a": 10, "b": 50, "c": 40},
    ),
    "weights": ([cpu_queue("a"), cpu_queue("b", weight=4)], {"a": 100, "b": 100}, {"a": 20, "b": 80}),
    "an idle queue takes no part": ([cpu_queue("a"), cpu_queue("b", weight=4)], {"a": 100}, {"a": 100}),
    "but its guarantee stays free": ([cpu_queue("a"), cpu_queue("b", guarantee=30)], {"a": 100}, {"a": 70}),
    "the others share what a guarantee leaves": (
        [cpu_queue("a", guarantee=60), cpu_queue("b"), cpu_queue("c")],
        {"a": 100, "b": 100, "c": 100},
        {"a": 60, "b": 20, "c": 20},
    ),
    "what a parent's limit keeps from its children goes to the others": (
        [cpu_queue("p", capability=30), cpu_queue("a", parent="p"), cpu_queue("b", parent="p"), cpu_queue("c")],
        {"a": 10, "b": 100, "c": 100},
        {"a": 10, "b": 20, "c": 70},
    ),
}


@pytest.mark.parametrize(("queues", "requests", "shares"), BY_WEIGHT.values(), ids=BY_WEIGHT)
def test_proportion(queues, requests, shares):
    jobs = (elastic(name, cpu // 10, 10, name) for name, cpu in requests.items())
    world = world_of(conf("proportion"), *queues, *jobs).run(node("n", 100))
    assert cpus(world, "deserved") == shares
    assert world.counts == {name: cpu // 10 for name, cpu in shares.items()}


def test_gangs_that_are_each_larger_than_their_share_do_not_leave_the_cluster_idle():
    world = world_of(conf("proportion"), queue("a"), queue("b"), gang("a", 6, 1, "a"), gang("b", 6, 1, "b"))
    assert world.run(node("n", 8)).counts == {"a": 6}
    assert world.finish("a").run().counts == {"b": 6}


def test_a_job_that_can_never_run_takes_no_share():
    world = world_of(conf("proportion"), node("n", 8), queue("a"), queue("b"), gang("huge", 1, 9, "b"))
    assert world.run(elastic("a", 8, 1, "a")).counts == {"a": 8}


def test_a_job_starts_at_once_when_a_node_makes_it_possible():
    world = world_of(conf("proportion"), node("small", 2), gang("running"), gang("wide", 1, 4))
    assert world.run(node("large", 4)).counts == {"running": 1, "wide": 1}


def tree_of_the_manual(actions=""):
    queues = [
        cpu_queue("root", capability=100),
        cpu_queue("a", 60, 20, 65),
        cpu_queue("a1", 40, 10, parent="a"),
        cpu_queue("a2", 20, 5, parent="a"),
        cpu_queue("b", 40, 30),
    ]
    jobs = elastic("a1", 1, 10, "a1"), elastic("a2", 4, 10, "a2"), elastic("b", 5, 10, "b")
    return world_of(conf(TREE, actions=actions), node("n", 100), *queues, *jobs)


def test_capacity_sizes_a_tree():
    world = tree_of_the_manual()
    assert cpus(world, "real_capability") == {"a": 65, "a1": 60, "a2": 55, "b": 80}
    shares = [round(share(world.scheduler.cluster.queues.by_name[name]), 2) for name in ("a", "a1", "a2", "b")]
    assert shares == [0.83, 0.25, 2, 1.25]


def test_a_leaf_is_ordered_by_the_share_of_its_branch():
    world = tree_of_the_manual()
    world.run(*(gang(f"next-{name}", 1, 1, name) for name in ("b", "a2", "a1")))
    world.delete("Pod", "b-w-4").run()
    assert order_of_binds(world)[10:13] == ["next-a1", "next-a2", "next-b"]


def test_a_leaf_reclaims_from_its_sibling_first_and_up_to_what_it_deserves():
    world = tree_of_the_manual("reclaim").run(elastic("more", 5, 10, "a1"))
    assert world.counts == {"a1": 1, "more": 3, "a2": 2, "b": 4}


FIRST_QUEUE = {
    "the higher priority": ([cpu_queue("a", 4), cpu_queue("b", 1, priority=1)], "b"),
    "the lower share": ([cpu_queue("a", 2), cpu_queue("b", 4)], "b"),
    "one that deserves something, at equal shares": ([cpu_queue("a"), cpu_queue("b", 1)], "b"),
    "the older": ([cpu_queue("b", 2), cpu_queue("a", 2)], "b"),
}


@pytest.mark.parametrize(("queues", "first"), FIRST_QUEUE.values(), ids=FIRST_QUEUE)
def test_which_queue_goes_first(queues, first):
    world = world_of(conf("capacity"), node("n", 2), *queues, gang("old-a", 1, 1, "a"), gang("old-b", 1, 1, "b"))
    world.run(gang("a", 1, 1, "a"), gang("b", 1, 1, "b")).run(node("m", 1))
    assert world.counts.keys() == {"old-a", "old-b", first}


@each_share_plugin
def test_a_capability_holds_at_every_level(plugins):
    queues = cpu_queue("top", capability=5), cpu_queue("mid", parent="top"), cpu_queue("a", parent="mid")
    world = world_of(conf(*plugins), node("n", 16), *queues, cpu_queue("b", parent="top"), gang("a", 3, 1, "a"))
    assert world.run(elastic("b", 4, 1, "b")).counts == {"a": 3, "b": 2}


@each_share_plugin
def test_a_limit_on_one_resource_leaves_the_others_alone(plugins):
    world = world_of(conf(*plugins), cpu_queue("root", capability=2), node("n"), elastic("j", 4, memory="1Gi"))
    assert world.counts == {"j": 2}
    assert world.waiting("j").message.startswith("queue root is at its limit of 2 CPUs, with 2 in use and 1 more")


def test_a_capability_of_zero_forbids_gpus_and_says_nothing_of_cpus():
    world = world_of(conf("capacity"), node("n", gpu=4), queue("q", capability=amounts(0, gpu=0)))
    assert world.run(gang("cpu", queue="q"), gang("gpu", queue="q", gpu=1)).counts == {"cpu": 1}


def test_terminating_pods_count_against_a_capability():
    world = world_of(conf("capacity"), node("n", 8), cpu_queue("q", capability=2), gang("old", 2, 1, "q"))
    world.stop_delay = 30
    assert world.delete("Job", "old").add(gang("new", 2, 1, "q")).settle().counts == {}
    assert world.run().counts == {"new": 2}


def test_a_pod_that_never_ends_terminating_goes_on_counting_against_a_capability():
    world = world_of(conf("capacity"), node("n", 2), cpu_queue("q", capability=2), gang("old", 2, 1, "q"))
    world.stop_delay = 600
    world.add(node("m", 2)).delete("Job", "old").add(gang("new", 2, 1, "q"))
    for each in world.pods("old").values():  # Their grace period ends now, but the scheduler is not told that they go.
        world.scheduler.observe(replace(each, metadata=replace(each.metadata, deletion_timestamp=timestamp(world.now))))
    assert world.wait(100).counts == {}
    assert world.run().counts == {"new": 2}


def test_a_guarantee_at_the_top_of_a_tree_is_kept_out_of_the_cluster():
    world = world_of(conf(TREE), node("n", 8), cpu_queue("a", guarantee=3), queue("b"), elastic("b", 8, 1, "b"))
    assert world.counts == {"b": 5}
    assert "the rest is guaranteed to other queues" in world.waiting("b").message


def test_drf_evens_out_dominant_shares():
    jobs = elastic("memory", 9, 1, memory="4Gi"), elastic("cpu", 9, 3, memory="1Gi")
    assert world_of(conf("drf"), *jobs).run(node("n", 9, "18Gi")).counts == {"memory": 3, "cpu": 2}


def drf_queues():
    paths = {"sci": ("root/sci", "1/1"), "dev": ("root/eng/dev", "1/1/1"), "prod": ("root/eng/prod", "1/1/3")}
    return [
        queue(name, annotations={keys.HIERARCHY: path, keys.HIERARCHY_WEIGHTS: weights})
        for name, (path, weights) in paths.items()
    ]


def test_hierarchical_drf_shares_by_weight_at_each_level():
    jobs = (elastic(name, 16, 1, name) for name in ("sci", "dev", "prod"))
    world = world_of(conf({"name": "drf", "enableHierarchy": True}), *drf_queues(), *jobs).run(node("n", 16))
    assert world.counts == {"sci": 8, "dev": 2, "prod": 6}


def test_hierarchical_drf_reclaims_while_that_leaves_it_behind():
    text = conf({"name": "drf", "enableHierarchy": True}, actions="reclaim")
    world = world_of(text, node("n", 9), *drf_queues(), elastic("sci", 9, 1, "sci"))
    assert world.run(elastic("dev", 9, 1, "dev")).counts == {"sci": 5, "dev": 4}


def test_hierarchical_drf_lets_no_two_gangs_take_a_node_from_each_other_for_ever():
    """With a CPU left free nobody is saturated, so a small job's first pod lowers its queue's evened-out share."""
    text = conf({"name": "drf", "enableHierarchy": True}, actions="reclaim")
    pinned = (elastic(name, 9, 2, name, annotations={keys.PREEMPTABLE: "false"}) for name in ("sci", "dev"))
    world = world_of(text, *drf_queues(), *pinned).run(node("n", 25))
    world.patch("Node", "n", {"spec": {"unschedulable": True}})
    world.run(elastic("first", 2, 2, "sci"), elastic("second", 2, 2, "dev"), node("m", 2))
    assert world.counts == {"sci": 6, "dev": 6, "first": 1}
    assert not world.evicted


def grouped_node(group):
    return node(group, labels={"volcano.sh/nodegroup-name": group})


def affinity(required=(), preferred=(), shunned=()):
    near = {"requiredDuringSchedulingIgnoredDuringExecution": required}
    near["preferredDuringSchedulingIgnoredDuringExecution"] = preferred
    return {
        "nodeGroupAffinity": near,
        "nodeGroupAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": shunned},
    }


NODE_GROUPS = {
    "required": ({}, [queue("q", affinity=affinity(["x"]))], {"x"}),
    "required and preferred": ({}, [queue("q", affinity=affinity(["x"], ["y"]))], {"x", "y"}),
    "shunned": ({}, [queue("q", affinity=affinity(["x", "y"], shunned=["x"]))], {"y"}),
    "no affinity": ({}, [queue("q")], set()),
    "no affinity, not strict": ({"arguments": {"strict": False}}, [queue("q")], {"plain"}),
    "inherited": ({"enableHierarchy": True}, [queue("p", affinity=affinity(["y"])), queue("q", parent="p")], {"y"}),
    "not inherited": ({}, [queue("p", affinity=affinity(["y"])), queue("q", parent="p")], set()),
}


@pytest.mark.parametrize(("settings", "queues", "used"), NODE_GROUPS.values(), ids=NODE_GROUPS)
def test_node_groups(settings, queues, used):
    nodes = grouped_node("x"), grouped_node("y"), node("plain")
    world = world_of(conf({"name": "nodegroup", **settings}), *nodes, *queues, elastic("j", 12, 1, "q"))
    assert set(world.placed().values()) == used


def limited_queue():
    limits = {"volcano.sh/nodegroup-resource-limits": '{"x": {"cpu": "2"}}'}
    return queue("q", annotations=limits, affinity=affinity(["x"]))


def test_a_queue_has_a_limit_in_a_node_group():
    assert world_of(conf("nodegroup"), grouped_node("x"), limited_queue(), elastic("j", 4, 1, "q")).counts == {"j": 2}


def test_a_queue_at_its_limit_in_a_node_group_preempts():
    world = world_of(conf("nodegroup", actions="preempt"), grouped_node("x"), limited_queue(), elastic("j", 2, 1, "q"))
    assert world.run(gang("high", 1, 1, "q", "high")).counts == {"j": 1, "high": 1}


INVALID_TREES = {
    "a missing parent": ([queue("q", parent="gone")], "queue gone, the parent of queue q, does not exist"),
    "a missing grandparent": ([queue("p", parent="gone"), queue("q", parent="p")], "the parent of queue p"),
    "a cycle": ([queue("p", parent="q"), queue("q", parent="p")], "is its own ancestor"),
    "a job in a parent": ([queue("q"), queue("child", parent="q")], "queue q has child queues"),
    "a missing queue": ([], "queue q does not exist"),
}


@each_share_plugin
@pytest.mark.parametrize(("queues", "words"), INVALID_TREES.values(), ids=INVALID_TREES)
def test_a_validation_error_stops_only_its_own_queue(plugins, queues, words):
    world = world_of(conf(*plugins), node("n"), *queues, gang("stuck", queue="q"), elastic("fine", 4))
    assert world.counts == {"fine": 4}
    assert [words in message for _, message in world.notices("Unschedulable")] == [True]


def test_an_orphan_gets_one_event_and_runs_once_it_has_its_parent():
    world = world_of(conf(TREE), node("n"), queue("q", parent="p"), gang("j", queue="q")).run(node("m"))
    assert [name for name, _ in world.notices("InvalidQueue")] == ["q"]
    assert world.run(queue("p")).counts == {"j": 1}


@pytest.mark.parametrize("plugin", ["proportion", "capacity", TREE], ids=["proportion", "capacity", "tree"])
def test_a_guarantee_beyond_the_cluster_takes_nothing_from_the_others(plugin):
    world = world_of(conf(plugin), node("n", 8), cpu_queue("modest", guarantee=2), cpu_queue("vast", guarantee=100))
    assert [name for name, _ in world.notices("GuaranteeNotHonoured")] == ["vast"]
    assert world.run(gang("plain", 6)).counts == {"plain": 6}
    world.finish("plain").run(elastic("vast", 8, 1, "vast")).run(gang("modest", 2, 1, "modest"))
    assert world.counts == {"vast": 6, "modest": 2}


@each_share_plugin
def test_losing_nodes_never_stops_scheduling(plugins):
    queues = cpu_queue("a", 4, 4), cpu_queue("b", 4, 4)
    world = world_of(conf(*plugins), node("n"), node("m"), node("o", 2), *queues).delete("Node", "m")
    assert world.run(gang("a", 2, 1, "a"), gang("b", 2, 1, "b")).counts == {"a": 2, "b": 2}


def test_best_effort_pods_do_not_slip_into_a_closed_queue():
    world = world_of(conf(), node("n"), queue("q")).patch("Queue", "q", {"status": {"state": "Closed"}})
    world.run(pod_group("g", minMember=1, queue="q"), pod("p", None, group="g"))
    assert (world.counts, world.waiting("g").cause) == ({}, "QueueClosed")


def test_a_new_configuration_takes_effect_on_waiting_jobs():
    world = world_of(conf(), node("n"), elastic("low", 4)).run(gang("high", 2, priority="high"))
    assert world.counts == {"low": 4}
    assert world.configure(conf(actions="preempt")).run().counts == {"low": 2, "high": 2}
