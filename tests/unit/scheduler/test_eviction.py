"""What the four actions that evict share: whom they take, whom they never take, and what becomes of the capacity."""

import pytest

from lahar_api import keys
from lahar_scheduler.plan import Bind, Evict, Nominate
from tests.e2e.support.objects import container, hyper_node, job, node, pod, pod_group, priority_class, task
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of

PREEMPT = conf("capacity", actions="preempt")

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
