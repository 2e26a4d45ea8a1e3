"""One tenant's objects must not cost the others. The work is counted, not timed."""

from unittest.mock import patch

import pytest

from lahar_api.limits import MAX_POD_RULES
from lahar_api.selectors import LabelSelector
from lahar_scheduler import attempt
from lahar_scheduler.planning import planner
from lahar_scheduler.preemption import attempt as preemption
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.profiles import GPU_CLUSTER
from lahar_scheduler.state import effort
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.signatures import PodTest, Signature
from lahar_scheduler.status.pod_conditions import PodConditions
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, task
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of
from tests.unit.scheduler.world import World
from tests.unit.webhooks.test_size_limits import claims, terms

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def counting(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def nodes(count):
    return (node(f"n{number}") for number in range(count))


def one_on_each_node(name, repeats=1):
    term = {"labelSelector": {"matchLabels": {"volcano.sh/job-name": name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term] * repeats}}}


def test_a_plain_pod_past_a_limit_waits_with_the_reason():
    world = World(*nodes(1), pod_group("g", minMember=1), pod("p", group="g", **terms(1000))).run()
    assert (world.counts, world.waiting("g").cause) == ({}, "PastLimit")
    assert "pod p: spec: 1,000 pod affinity terms" in world.waiting("g").message


def test_a_plain_pod_with_too_many_claims_waits_and_others_like_it_do_not():
    groups = pod_group("g", minMember=1), pod_group("h", minMember=1)
    world = World(*nodes(1), *groups, pod("p", group="g", volumes=claims(300)), pod("q", group="h")).run()
    assert (world.counts, world.waiting("g").cause) == ({"h": 1}, "PastLimit")


def test_a_task_topology_of_very_many_tasks_is_ignored_with_an_event():
    names = [f"t{number}" for number in range(101)]
    notes = {"volcano.sh/task-topology-affinity": ",".join(names)}
    world = World(node("n", cpu=101), job("j", *map(task, names), annotations=notes)).run()
    assert "101 names, which is past the limit of 100" in world.notices("InvalidAnnotation")[0][1]


def test_plain_pods_that_are_past_a_limit_only_together_wait_too():
    pods = (pod(f"p{number}", "1m", group="g", **terms(MAX_POD_RULES)) for number in range(400))
    world = World(*nodes(4), pod_group("g", minMember=400), *pods).run()
    assert (world.counts, world.waiting("g").cause) == ({}, "PastLimit")


def test_a_stored_job_past_a_limit_waits_and_has_no_placeholders():
    world = World(*nodes(1), job("j", task("w", 6000, partitionPolicy={"totalPartitions": 6000, "partitionSize": 1})))
    assert "6,000 partitions are past the limit" in world.run().waiting("j").message
    assert not world.scheduler.cluster.gangs.by_key[world.group("j").key].members


def test_a_stored_job_past_a_limit_that_has_run_gets_its_pods_again():
    policies = [{"exitCode": code, "action": "AbortJob"} for code in range(1, 400)]
    status = {"state": {"phase": "Running"}, "conditions": [{"status": "Running"}]}
    assert World(*nodes(1), job("j", task("w", 2), policies=policies) | {"status": status}).run().counts == {"j": 2}


def test_a_stored_job_that_has_run_gets_pods_that_are_past_a_limit():
    status = {"state": {"phase": "Running"}, "conditions": [{"status": "Running"}]}
    stored = job("j", task("w", 2)) | {"status": status}
    stored["spec"]["tasks"][0]["template"]["spec"] |= terms(100)
    assert World(*nodes(1), stored).run().counts == {"j": 2}


def with_a_running_pod(**spec):
    running = pod("old", group="g", nodeName="n0", labels={"volcano.sh/job-name": "g"})
    replacement = pod("new", group="g", labels={"volcano.sh/job-name": "g"}, **spec)
    return pod_group("g", minMember=2), running, replacement


def test_a_replacement_past_the_limit_is_placed_and_keeps_its_spread_constraint():
    selector = {"matchLabels": {"volcano.sh/job-name": "g"}}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    world = World(*nodes(1), *with_a_running_pod(topologySpreadConstraints=[spread], **terms(100))).run()
    assert world.counts == {"g": 1}
    assert world.run(node("zoned", labels={"zone": "a"})).counts == {"g": 2}


def test_a_replacement_whose_required_terms_cannot_all_be_kept_waits():
    world = World(*nodes(2), *with_a_running_pod(**one_on_each_node("g", 65))).run()
    assert (world.counts, world.waiting("g").cause) == ({"g": 1}, "PastLimit")
    assert "65 required pod affinity terms" in world.waiting("g").message


def test_a_placed_pod_past_the_limit_keeps_its_required_terms():
    spec = terms(1000, namespaceSelector={})
    spec["affinity"]["podAntiAffinity"] |= one_on_each_node("j")["affinity"]["podAntiAffinity"]
    world = World(*nodes(1), pod("theirs", nodeName="n0", schedulerName="other", **spec)).run()
    assert len(world.scheduler.cluster.pods.neighbours.selections) == MAX_POD_RULES
    assert world.run(job("j", task("w"))).waiting("j").cause == "PodAffinity"


def test_rules_about_one_namespace_are_not_tried_on_the_pods_of_another():
    world = World(*nodes(4), job("early", task("w", 4))).run()
    with counting(PodTest, "matches") as tests:
        world.run(pod("theirs", namespace="other", nodeName="n0", **terms(50)), job("late", task("w", 4)))
    assert world.counts["late"] == 4
    assert {call.args[1].metadata.name for call in tests.call_args_list} == {"theirs"}


def test_a_new_selector_or_toleration_is_not_judged_node_by_node():
    tainted = (node(f"n{number}", taints=[{"key": "gpu", "effect": "NoSchedule"}]) for number in range(100))

    def pinned(number):
        tolerations = [{"key": key, "operator": "Exists"} for key in ("gpu", f"k{number}")]
        selector = {"kubernetes.io/hostname": f"n{number}"}
        return task(f"t{number}", pod={"nodeSelector": selector, "tolerations": tolerations})

    world = World(*tainted)
    with counting(Signature, "tolerates") as taints, counting(NodeTable, "derived") as masks:
        assert world.run(job("j", *map(pinned, range(10)))).placed() == {f"j-t{n}-0": f"n{n}" for n in range(10)}
    assert taints.call_count < 10 * 20
    assert len({call.args[1] for call in masks.call_args_list}) < 10


def test_a_gang_of_many_distinct_pods_is_not_chosen_again_for_each_of_them():
    tasks = (task(f"t{number}", cpu=3, memory=f"{number + 1}Mi") for number in range(100))
    world = World(*nodes(99), job("j", *tasks), conf=GPU_CLUSTER)
    with counting(attempt, "choose_minimum") as choices, counting(attempt.Attempt, "_place") as tries:
        assert world.run().counts == {}
    assert choices.call_count < 40 * tries.call_count


def test_a_gang_that_fails_at_great_cost_is_deferred_and_still_starts():
    picky = job("picky", task("w", 41, pod=one_on_each_node("picky", repeats=60)), namespace="other")
    world = World(*nodes(40), picky).run()
    pods = world.scheduler.cluster.pods

    def steps_for_a_neighbour(name):
        before = pods.steps
        assert world.run(job(name, task("w"))).counts[name] == 1
        world.finish(name).settle()
        return pods.steps - before

    assert steps_for_a_neighbour("first") > 4000
    world.scheduler.cluster.effort.charge("other", 200_000, world.now)  # As its other gangs would.
    steps_for_a_neighbour("last")
    assert steps_for_a_neighbour("spared") < 50
    reason = world.waiting("other/picky")
    assert (reason.cause, world.wait(5).waiting("other/picky")) == ("PodAffinity", reason)
    assert world.run(node("more")).wait(60).counts["picky"] == 41


def test_a_costly_search_for_a_plan_is_deferred_too():
    picky = job("picky", task("w", 41, pod=one_on_each_node("picky", repeats=60)), namespace="other")
    world = World(*nodes(40), picky, conf=GPU_CLUSTER).run().wait(600)
    world.scheduler.cluster.effort.charge("other", 200_000, world.now)  # As its other gangs would.
    with counting(planner, "earliest_start") as searches:
        for number in range(8):
            world.run(job(f"j{number}", task("w"))).finish(f"j{number}").wait(1)
        assert searches.call_count == 1
        world.wait(60)
        assert searches.call_count > 1


def test_a_search_that_may_take_none_of_many_pods_is_deferred_too():
    kept = (gang(f"j{number}", annotations={"volcano.sh/preemptable": "false"}) for number in range(30))
    world = world_of(conf("capacity", actions="preempt"), node("a", cpu=31), node("b", cpu=1.5), *kept)
    with patch.object(effort, "_LEAST_STEPS", 100):
        world.run(gang("high", cpu=2, priority="high"))
        world.scheduler.cluster.effort.charge("ns", 200_000, world.now)  # As its other gangs would.
        with counting(preemption._Search, "run") as searches:
            for number in range(8):
                world.run(gang(f"small{number}", cpu="100m")).finish(f"small{number}").settle()
        assert searches.call_count == 1
        assert world.run(node("more")).wait(60).counts["high"] == 1


def test_a_queue_within_its_share_is_not_searched_for_victims():
    small = (gang(f"j{number}", cpu="100m") for number in range(30))
    world = world_of(GPU_CLUSTER, *(node(name, cpu=9) for name in "abc"), cpu_queue("other"), *small)
    with counting(Victims, "may_take") as judged:
        assert world.run(elastic("wide", 5, cpu=5, queue="other")).wait(30).counts["wide"] == 3
    assert judged.call_count == 0


def attempts_when_a_pod_ends(world):
    world.run(job("neighbour", task("w"))).wait(30)
    with counting(attempt.Attempt, "run") as attempts:
        world.finish("neighbour").cycle()
    return attempts.call_count


def test_gangs_that_ask_for_resources_which_no_node_has_are_not_all_tried_again():
    def asking(number):
        containers = [{"name": "c", "resources": {"limits": {f"example.com/r{number}": "1"}}}]
        return job(f"j{number}", task("w", pod={"containers": containers}))

    world = World(*nodes(1), *map(asking, range(60)), conf=GPU_CLUSTER)
    assert attempts_when_a_pod_ends(world) < 35
    world.patch("Node", "n0", {"status": {"allocatable": {"example.com/r59": "1"}}})
    assert world.settle().counts.get("j59") == 1


def test_running_gangs_whose_spare_pods_cannot_start_are_not_all_tried_again():
    jobs = (elastic(f"j{number}", 2, queue="full") for number in range(60))
    world = world_of(conf("capacity", actions="preempt"), node("n", cpu=100), cpu_queue("full", capability=60), *jobs)
    assert attempts_when_a_pod_ends(world) < 25
    world.patch("Queue", "full", {"spec": {"capability": {"cpu": "90"}}})
    assert sum(world.settle().counts[f"j{number}"] for number in range(60)) == 90


def test_very_many_waiting_pods_make_an_attempt_costly():
    with patch.object(effort, "_LEAST_STEPS", 100):
        world = World(*nodes(1), elastic("wide", 400), priority_class("low", 1)).run()
    assert world.scheduler.cluster.effort.charge("ns", 1000, world.now) > effort.Effort().charge("ns", 1000, world.now)


def test_terms_that_share_a_label_are_filed_under_the_one_in_which_they_differ():
    spec = one_on_each_node("j")
    spec["affinity"]["podAntiAffinity"][REQUIRED][0]["matchLabelKeys"] = ["volcano.sh/task-index"]
    with counting(PodTest, "matches") as tests:
        assert World(node("n", cpu=100), job("j", task("w", 100, pod=spec))).run().counts == {"j": 100}
    assert tests.call_count < 100 * 10


@pytest.mark.parametrize("budgets", ["one for all", "one for each"])
def test_a_victim_is_compared_neither_with_every_budget_nor_with_every_earlier_victim(budgets):
    def budget(name, **labels):
        parts = {"spec": {"selector": {"matchLabels": labels}}, "status": {"disruptionsAllowed": 60}}
        return {"kind": "PodDisruptionBudget", "metadata": {"name": name}} | parts

    names = [f"j{number}" for number in range(60)]
    each = [budget(name, app="x", own=name) for name in names] if budgets == "one for each" else [budget("b", app="x")]
    jobs = (gang(name, labels={"app": "x", "own": name}) for name in names)
    world = world_of(conf("capacity", actions="gangpreempt"), node("n", cpu=60), *jobs, *each)
    with counting(LabelSelector, "matches") as tests, counting(Victims, "take") as takes:
        assert len(world.run(gang("high", cpu=60, priority="high")).evicted) == 60
    assert tests.call_count < 10 * takes.call_count


def test_admission_does_not_try_to_evict_every_gang_of_a_full_cluster():
    jobs = (gang(f"j{number}") for number in range(60))
    world = world_of(conf("overcommit", "capacity", actions="gangpreempt"), node("n", cpu=60), *jobs)
    with counting(Victims, "take") as takes:
        assert len(world.run(gang("high", cpu=2, priority="high")).evicted) == 2
    assert takes.call_count < 40


def test_admitted_groups_without_pods_are_not_tried_again_until_their_pods_come():
    world = World(*nodes(1), *(pod_group(f"g{size}", minMember=size) for size in range(1, 61)))
    assert attempts_when_a_pod_ends(world) < 15
    assert world.run(pod("p", group="g1")).counts["g1"] == 1


def test_groups_without_pods_that_wait_for_admission_are_tried_only_if_they_may_get_it():
    def asking(name, cpu, memory):
        return pod_group(name, minMember=1, queue="full", minResources={"cpu": str(cpu), "memory": f"{memory}Mi"})

    world = world_of(conf("capacity"), node("n", cpu=100), cpu_queue("full", capability=3))
    world.run(gang("one", queue="full"), gang("two", cpu=2, queue="full"))
    world.run(*(asking(f"g{number}", 3, number + 1) for number in range(60)), asking("small", 1, 1))
    assert attempts_when_a_pod_ends(world) < 25
    assert world.finish("one").settle().phase("small") == "Inqueue"


def test_the_waiting_pods_of_a_deferred_gang_are_marked_at_its_next_attempt_and_not_before():
    with patch.object(attempt, "PENDING_PODS_PER_STEP", 1), patch.object(effort, "_LEAST_STEPS", 10):
        world = World(*nodes(1))
        world.scheduler.cluster.effort.charge("other", 200_000, world.now)  # As its other gangs would.
        world.run(job("wide", task("w", 30), minAvailable=1, namespace="other"))
        with counting(PodConditions, "mark") as marks:
            world.run(job("neighbour", task("w", cpu="0"))).finish("neighbour").wait(5)
        assert marks.call_count == 0
        waiting = [each for each in world.wait(60).pods("wide").values() if not each.spec.node_name]
    assert {each.condition("PodScheduled").reason for each in waiting} == {"Unschedulable"}


def test_a_search_that_must_break_many_gangs_is_made_once():
    jobs = (gang(f"j{number}") for number in range(20))
    world = world_of(conf("capacity", actions="gangpreempt"), *(node(name, cpu=10) for name in "ab"), *jobs)
    with counting(preemption._Search, "_search") as searches:
        assert len(world.run(job("high", task("w", 2, cpu=10), priorityClassName="high")).evicted) == 20
    assert searches.call_count == 1


def test_nothing_stays_of_resources_that_no_node_has_and_no_pod_holds():
    table = NodeTable()
    table.take(row := table.row("n"), {"example.com/held": 1}, future=1)
    for number in range(2000):
        table.column(f"example.com/r{number}")
    assert len(table._columns) < 300
    assert table.column("example.com/held").future[row] == -1
