"""The four actions that evict: whom they take, whom they never take, and what becomes of the capacity."""

import pytest

from lahar_api import keys
from lahar_scheduler.plan import Bind, Evict, Nominate
from tests.e2e.support.objects import (
    GPU,
    amounts,
    container,
    hyper_node,
    job,
    node,
    pod,
    pod_group,
    priority_class,
    queue,
    scheduler_conf,
    task,
)
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of

PREEMPT, RECLAIM = conf("capacity", actions="preempt"), conf(TREE, actions="reclaim")

each_action = pytest.mark.parametrize("action", ["preempt", "reclaim", "gangpreempt", "gangreclaim"])


def contest(action, *objects, **options):
    """A node of 4 CPUs, on which `claim` outranks the default queue's jobs under this action."""
    return world_of(conf("capacity", actions=action), node("n"), cpu_queue("owner", 4), *objects, **options)


def claim(action, replicas=2, cpu=1, name="high", **more):
    return gang(name, replicas, cpu, "owner" if "reclaim" in action else "default", "high", **more)


def budget(allowed, selector=None):
    spec = {"selector": {"matchLabels": {keys.JOB_NAME: "low"}} if selector is None else selector}
    status = {"disruptionsAllowed": allowed}
    return {"kind": "PodDisruptionBudget", "metadata": {"name": "low"}, "spec": spec, "status": status}


def in_namespace(name, document):
    return document | {"metadata": document["metadata"] | {"namespace": name}}


def on(name):
    return {"nodeSelector": {"kubernetes.io/hostname": name}}


# What all four share


@each_action
def test_elastic_pods_go_first_and_only_as_many_as_needed(action):
    world = contest(action, gang("whole", 1), elastic("low", 3)).run(claim(action))
    assert (world.evicted, world.counts) == (["low-w-1", "low-w-2"], {"whole": 1, "low": 1, "high": 2})
    why = "queue default holds more than it deserves" if "reclaim" in action else "its priority, 9, is above"
    for eviction in world.made(Evict):
        assert eviction.message.startswith(f"Pod is evicted, because of {action}: its room goes to job ns/high")
        assert why in eviction.message


@each_action
def test_nothing_is_evicted_for_a_gang_that_would_still_not_fit(action):
    world = contest(action, elastic("low", 3), gang("safe", annotations={keys.PREEMPTABLE: "false"}))
    assert not world.run(claim(action, 4)).evicted
    assert not world.made(Nominate)


@each_action
@pytest.mark.parametrize("restarts", [False, True])
def test_the_capacity_is_held_while_victims_terminate(action, restarts):
    world = contest(action, elastic("low", 4), stop_delay=30).add(claim(action)).settle()
    kinds = [type(each) for each in world.made(Nominate | Evict)]
    assert (kinds, world.waiting("high").cause) == ([Nominate, Nominate, Evict, Evict], "RoomOnItsWay")
    world = world.restart() if restarts else world
    world.wait(10).run(gang("small"))
    assert (len(world.evicted), world.counts) == (2, {"low": 2, "high": 2})


@each_action
def test_capacity_that_is_on_its_way_is_counted(action):
    world = contest(action, elastic("low", 3), gang("leaving"), stop_delay=30).delete("Job", "leaving")
    assert world.run(claim(action)).evicted == ["low-w-2"]


@each_action
def test_a_refused_eviction_is_tried_again_and_takes_no_more(action):
    world = contest(action, elastic("low", 4))
    world.refuse = lambda decision: "webhook says no" if isinstance(decision, Evict) else None
    assert world.run(claim(action)).wait(10).counts == {"low": 4}
    world.refuse, world.decisions = lambda decision: None, []
    assert (world.wait(60).counts, len(world.evicted)) == ({"low": 2, "high": 2}, 2)


def refuse_evictions(world):
    world.refuse = lambda decision: "webhook says no" if isinstance(decision, Evict) else None
    return world


def test_a_refused_eviction_does_not_let_a_queue_pass_its_capability():
    nodes = node("n"), node("m")
    world = world_of(PREEMPT, *nodes, cpu_queue("q", capability=4), elastic("low", 4, 1, "q", pod=on("n")))
    assert refuse_evictions(world).run(gang("high", 2, 1, "q", "high", pod=on("m"))).wait(10).counts == {"low": 4}


@each_action
def test_a_refused_eviction_is_not_charged_to_a_budget(action):
    world = refuse_evictions(contest(action, elastic("low", 4), budget(2))).run(claim(action))
    world.refuse = lambda decision: None
    assert world.wait(60).counts == {"low": 2, "high": 2}


def test_a_nomination_follows_a_pod_that_moves_to_a_free_node():
    world = world_of(PREEMPT, node("n"), cpu_queue("q", capability=4), elastic("low", 4, 1, "q"), stop_delay=30)
    world.add(gang("high", 1, 1, "q", "high")).settle().add(node("m")).settle()
    assert world.get("Pod", "high-w-0").status.nominated_node_name == "m"


def test_a_higher_priority_of_the_same_queue_takes_over_what_was_reclaimed():
    world = contest("reclaim, preempt", elastic("low", 4), stop_delay=30).add(gang("first", 4, 1, "owner")).settle()
    assert (world.run(gang("urgent", 4, 1, "owner", "high")).counts, len(world.evicted)) == ({"urgent": 4}, 4)


@each_action
def test_a_gang_evicts_again_if_its_node_is_lost(action):
    world = contest(action, elastic("low", 4), stop_delay=30).run(node("m"), elastic("other", 4))
    world.add(claim(action)).settle()
    [lost] = {each.node for each in world.made(Nominate)}
    assert world.delete("Node", lost).run().counts["high"] == 2


PROTECTED = {
    "kube-system": [in_namespace("kube-system", elastic("low", 4))],
    "a critical class": [
        priority_class("system-node-critical", 0),
        elastic("low", 4, pod={"priorityClassName": "system-node-critical"}),
    ],
    "not preemptable": [elastic("low", 4, annotations={keys.PREEMPTABLE: "false"})],
    "not preemptable, by a pod's label": [elastic("low", 4, labels={keys.PREEMPTABLE: "false"})],
    "not preemptable, as it cannot be read": [elastic("low", 4, labels={keys.PREEMPTABLE: "perhaps"})],
    "a cooldown": [elastic("low", 4, labels={keys.COOLDOWN_TIME: "1h"})],
    "a budget that allows too few": [elastic("low", 4), budget(1)],
    "another scheduler's": [pod_group("low"), pod("p", 4, group="low", nodeName="n", schedulerName="other")],
    "in no group": [pod("p", 4, nodeName="n")],
}


@each_action
@pytest.mark.parametrize("objects", PROTECTED.values(), ids=PROTECTED)
def test_protected_pods_stay(action, objects):
    world = contest(action, *objects).run(claim(action))
    assert (world.evicted, sum(world.counts.values()) > 0, "high" in world.counts) == ([], True, False)


@each_action
def test_a_cooldown_ends(action):
    world = contest(action, elastic("low", 4, labels={keys.COOLDOWN_TIME: "1m"})).run(claim(action))
    assert not world.wait(55).evicted
    assert world.wait(10).counts == {"low": 2, "high": 2}


@each_action
def test_a_budget_counts_victims_that_its_status_does_not_show_yet(action):
    world = contest(action, elastic("low", 4), budget(1)).run(claim(action, 1), claim(action, 1, name="second"))
    assert world.counts == {"low": 3, "high": 1}
    world.patch("PodDisruptionBudget", "low", {"status": {"disruptionsAllowed": 2}})
    assert world.run().counts == {"low": 2, "high": 1, "second": 1}


@each_action
@pytest.mark.parametrize("spec", [{}, {"selector": {"matchLabels": {"app": "other"}}}], ids=["absent", "other"])
def test_a_budget_protects_only_what_it_selects(action, spec):
    assert contest(action, elastic("low", 4), budget(0) | {"spec": spec}).run(claim(action)).counts["high"] == 2


@each_action
@pytest.mark.parametrize("where", ["pod", "class"])
def test_preemption_policy_never(action, where):
    world = contest(action, elastic("low", 4))
    if where == "class":
        world.add(priority_class("high", 9, preemptionPolicy="Never"))
    assert not world.run(claim(action, pod={"preemptionPolicy": "Never"} if where == "pod" else {})).evicted


@each_action
def test_a_conflict_over_a_host_port_is_cured(action):
    port = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    world = contest(action, gang("bystander"), gang("web", pod=port)).run(claim(action, 1, pod=port))
    assert world.evicted == ["web-w-0"]


@each_action
def test_anti_affinity_is_cured(action):
    term = {"labelSelector": {"matchLabels": {keys.JOB_NAME: "noisy"}}, "topologyKey": "kubernetes.io/hostname"}
    apart = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    world = contest(action, gang("bystander"), gang("noisy")).run(claim(action, 1, pod=apart))
    assert (world.evicted, world.counts) == (["noisy-w-0"], {"bystander": 1, "high": 1})


@each_action
def test_the_minimum_of_a_role_is_not_elastic(action):
    low = job("low", task("w", 3, minAvailable=1), task("chief"), priorityClassName="low")
    assert contest(action, low).run(claim(action)).evicted == ["low-w-1", "low-w-2"]


@each_action
def test_the_gang_actions_take_a_broken_gang_whole(action):
    world = contest(action, gang("low", 4)).run(claim(action, 1))
    assert len(world.evicted) == (4 if action.startswith("gang") else 1)


@pytest.mark.parametrize("action", ["gangpreempt", "gangreclaim"])
def test_a_gang_is_not_taken_whole_past_its_budget_or_against_the_configuration(action):
    assert not contest(action, gang("low", 4), budget(3)).run(claim(action, 1)).evicted
    arguments = [{"name": action, "arguments": {"allowWholeBundle": False}}]
    world = contest(action, gang("low", 4)).configure(conf("capacity", actions=action, configurations=arguments))
    assert not world.run(claim(action, 1)).evicted


@each_action
def test_under_a_topology_limit_victims_are_in_one_domain(action):
    racks = node("m"), hyper_node("left", 1, "n"), hyper_node("right", 1, "m")
    world = contest(action, *racks, gang("whole", 4, pod=on("n")), elastic("low", 4, pod=on("m")))
    high = claim(action, 3)
    high["spec"]["networkTopology"] = {"mode": "hard", "highestTierAllowed": 1}
    assert world.run(high).counts == {"whole": 4, "low": 1, "high": 3}


# Preempt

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


# Reclaim

RECLAIMS = {  # On 8 CPUs, all held by job `a`: the queues, the job that arrives, and what `a` keeps.
    "up to what it deserves": ([cpu_queue("a", 4), cpu_queue("b", 4)], elastic("b", 8, 1, "b"), 4),
    "down to what the other deserves": ([cpu_queue("a", 6), cpu_queue("b", 4)], elastic("b", 8, 1, "b"), 6),
    "all, from a queue that deserves nothing": ([cpu_queue("a"), cpu_queue("b", 8)], gang("b", 8, 1, "b"), 0),
    "not for a gang beyond what it deserves": ([cpu_queue("a", 2), cpu_queue("b", 4)], gang("b", 5, 1, "b"), 8),
    "not for a queue that deserves nothing": ([cpu_queue("a", 2), cpu_queue("b")], gang("b", 1, 1, "b"), 8),
    "not below a guarantee": ([cpu_queue("a", 6, 6), cpu_queue("b", 4)], gang("b", 1, 3, "b"), 8),
    "down to the last pod": ([cpu_queue("a"), cpu_queue("b", 8)], elastic("b", 8, 1, "b"), 0),
    "not from a queue that is not reclaimable": (
        [cpu_queue("a", reclaimable=False), cpu_queue("b", 4)],
        gang("b", 1, 1, "b"),
        8,
    ),
    "not below a parent's guarantee": (
        [cpu_queue("p", 6, 6), cpu_queue("a", parent="p"), cpu_queue("b", 4)],
        elastic("b", 4, 1, "b"),
        6,
    ),
}


@pytest.mark.parametrize(("queues", "arrival", "kept"), RECLAIMS.values(), ids=RECLAIMS)
@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_reclaim(action, queues, arrival, kept):
    world = world_of(conf(TREE, actions=action), node("n", 8), *queues, elastic("a", 8, 1, "a", priority="high"))
    assert world.run(arrival).wait(30).counts.get("a", 0) == kept
    assert len(world.evicted) == 8 - kept


def test_under_proportion_reclaim_goes_by_weight():
    queues = queue("a"), queue("b", weight=3)
    world = world_of(conf("proportion", actions="reclaim"), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts == {"a": 2, "b": 6}


def test_a_full_parent_is_freed_although_nodes_have_capacity():
    queues = cpu_queue("p", 4, capability=4), cpu_queue("a", 2, parent="p"), cpu_queue("b", 2, parent="p")
    world = world_of(RECLAIM, node("n", 16), *queues, elastic("a", 4, 1, "a"), elastic("stranger", 4))
    assert world.run(gang("b", 2, 1, "b")).counts == {"a": 2, "b": 2, "stranger": 4}


def test_the_queue_of_lowest_priority_loses_first():
    queues = cpu_queue("a"), cpu_queue("b", priority=1), cpu_queue("c", 2)
    world = world_of(RECLAIM, node("n", 6), *queues, elastic("a", 3, 1, "a"), elastic("b", 3, 1, "b"))
    assert world.run(gang("c", 2, 1, "c")).counts == {"a": 1, "b": 3, "c": 2}


def test_one_large_pod_makes_capacity_for_a_gang_and_does_not_win_it_back():
    queues = queue("a", deserved={GPU: "2"}), queue("b", deserved={GPU: "2"})
    world = world_of(RECLAIM, node("n", gpu=4), *queues, gang("a", 1, None, "a", gpu=4))
    world.run(gang("b", 2, None, "b", gpu=1)).wait(60)
    assert (world.evicted, world.counts) == (["a-w-0"], {"b": 2})


def ancestor_level(level):
    return conf(TREE | {"arguments": {"ancestorReclaimLevel": level}}, actions="reclaim")


@pytest.mark.parametrize(("level", "placed"), [(0, 0), (1, 4)])
def test_a_leaf_may_reclaim_on_what_its_parent_deserves(level, placed):
    queues = cpu_queue("a", 4), cpu_queue("p", 4), cpu_queue("b", parent="p")
    world = world_of(ancestor_level(level), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts.get("b", 0) == placed


@pytest.mark.parametrize(("level", "placed"), [(0, 4), (1, 2)])
def test_a_leaf_is_shielded_by_what_its_parent_deserves(level, placed):
    queues = cpu_queue("p", 6), cpu_queue("a", 1, parent="p"), cpu_queue("b", 4)
    world = world_of(ancestor_level(level), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert world.run(elastic("b", 8, 1, "b")).counts["b"] == placed


def test_siblings_do_not_reclaim_from_each_other_on_what_their_parent_deserves():
    queues = cpu_queue("p", 16), cpu_queue("a", parent="p"), cpu_queue("b", parent="p")
    world = world_of(ancestor_level(1), node("n", 8), *queues, elastic("a", 8, 1, "a"))
    assert not world.run(gang("b", 1, 1, "b")).evicted


@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_gangs_within_what_their_queues_deserve_do_not_take_each_others_launchers(action):
    def training(name):
        return job(name, task("launcher", 1, 3), task("w", 2, None, gpu=1), queue=name)

    queues = (queue(name, deserved={GPU: "2"}) for name in "ab")
    world = world_of(conf(TREE, actions=action), node("n", gpu=4), *queues, training("a")).run(training("b"))
    assert (world.evicted, world.counts) == ([], {"a": 3})


def test_two_queues_do_not_pass_the_last_pod_slot_back_and_forth():
    world = world_of(conf("proportion", actions="reclaim"), node("n", 16, pods=5), queue("a"), queue("b"))
    world.run(elastic("a", 5, 1, "a")).run(elastic("b", 5, 1, "b"))
    assert (len(world.evicted), world.counts) == (2, {"a": 3, "b": 2})


def test_a_job_that_can_never_run_causes_no_reclaim_when_it_comes_or_after_a_restart():
    nodes, queues = [node(name, 3) for name in "nm"], [queue(name) for name in "abc"]
    held = gang("a", 2, 2, "a"), gang("b", 1, 2, "b")
    world = world_of(conf("proportion", actions="reclaim"), *nodes, *queues, held[0]).run(held[1])
    assert not world.run(gang("huge", 1, 7, "c")).restart().run().evicted


def test_a_gang_that_was_evicted_does_not_reclaim_gpus_on_its_queues_cpus():
    queues = queue("a", deserved=amounts(8, gpu=1)), queue("b", deserved=amounts(1, gpu=2))
    world = world_of(conf("capacity", actions="reclaim"), node("n", 16, gpu=2), *queues, gang("a", 1, 1, "a", gpu=2))
    assert world.run(gang("b", 1, 1, "b", gpu=2)).counts == {"b": 1}
    # Queue b is now further over in CPUs than queue a would be in GPUs.
    assert world.run(gang("more", 1, 4, "b")).wait(60).evicted == ["a-w-0"]


def test_a_victim_whose_eviction_is_refused_keeps_its_node_even_if_its_bind_does_not_show_yet():
    world = world_of(conf(actions="preempt"), node("n", cpu=1))
    scheduler = world.scheduler

    def decided(*objects):
        world.add(*objects)
        return [each for step in scheduler.decide(world.now) for each in step if isinstance(each, Bind | Evict)]

    [bind] = decided(pod_group("low", minMember=1, priorityClassName="low"), pod("low-0", 1, group="low"))
    [eviction] = decided(pod_group("high", minMember=1, priorityClassName="high"), pod("high-0", 1, group="high"))
    scheduler.refused(eviction.pod, "refused", of_an_eviction=True)
    assert (bind.pod.key, decided()) == (eviction.pod.key, [])
