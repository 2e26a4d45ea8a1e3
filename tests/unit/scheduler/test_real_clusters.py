"""What admission, kubelets and other schedulers do to pods, and input that is legal but extreme."""

import pytest
from msgspec.structs import replace

from lahar_api.node import Toleration
from lahar_api.pod import pod_from_template
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from tests.e2e.support.objects import hyper_node, job, node, pod, priority_class, task
from tests.unit.scheduler.sharing import conf, gang, world_of
from tests.unit.scheduler.world import World


def admit(world, name, **changes):
    """Tell the scheduler that admission changes these fields of each of the job's pods."""
    found = world.get("Job", name)
    pods = {each.name: pod_from_template(each.template) for each in found.spec.tasks}
    admitted = {role: replace(each, spec=replace(each.spec, **changes)) for role, each in pods.items()}
    world.scheduler.observe_admitted(found.metadata.uid, admitted)
    return world.run()


def launched(name):
    return job(name, task("worker", 2), task("launcher", dependsOn={"name": ["worker"]}))


def test_placeholders_have_the_tolerations_that_admission_adds():
    tolerating = task("worker", 2, pod={"tolerations": [{"operator": "Exists"}]})
    document = job("j", tolerating, task("launcher", dependsOn={"name": ["worker"]}))
    world = World(node("n", taints=[{"key": "gpu", "effect": "NoSchedule"}]), document).run()
    assert (world.counts, world.waiting("j").cause) == ({}, "Taint")
    assert admit(world, "j", tolerations=(Toleration(operator="Exists"),)).counts == {"j": 2}


def test_placeholders_have_the_overhead_that_admission_adds():
    world = World(node("n", 3)).add(launched("j"))
    assert admit(world, "j", overhead={"cpu": "1"}).counts == {}
    assert world.waiting("j").cause == "TooLarge"


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_replica_that_its_node_ended_keeps_its_place_and_is_not_counted(phase):
    world = World(node("n", 1), job("j", task("w"))).run().run(job("other", task("w")))
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    world.patch("Pod", "j-w-0", {"status": {"phase": phase, "conditions": [condition]}}).cycle()
    status = world.group("j").status
    assert (status.succeeded, status.failed, status.phase) == (0, 0, "Inqueue")


def failed_on(document, *nodes):
    return document | {"status": {"failedNodes": nodes}}


def test_a_retry_prefers_other_nodes_but_takes_the_same_if_it_must():
    assert World(node("a"), node("b"), failed_on(job("j", task("w")), "a")).run().placed() == {"j-w-0": "b"}
    assert World(node("a"), failed_on(job("j", task("w")), "a")).run().placed() == {"j-w-0": "a"}


def test_a_retry_prefers_a_rack_where_it_needs_no_failed_node():
    racks = hyper_node("r1", 1, "a", "b"), hyper_node("r2", 1, "c", "d")
    retry = failed_on(job("j", task("w", 2, 4), networkTopology={"highestTierAllowed": 1}), "a")
    assert set(World(*map(node, "abcd"), *racks, retry).run().placed().values()) == {"c", "d"}


def test_estimates_of_centuries_give_no_estimated_start():
    jobs = (job(f"j{number}", task("w", 4), runningEstimate="2500000h") for number in range(40))
    world = World(node("n"), *jobs, conf=RECOMMENDED).run().wait(5)
    assert world.counts == {"j0": 4}
    assert world.waiting("j39").estimated_start is None


@pytest.mark.parametrize(("first", "second"), [(SHIPPED, RECOMMENDED), (RECOMMENDED, SHIPPED)], ids=["on", "off"])
def test_equal_waiting_jobs_keep_their_order_across_a_reload(first, second):
    world = World(node("n"), *(job(name, task("w", 4)) for name in "abcd"), conf=first).run()
    assert world.configure(second).run().finish("a").run().counts == {"b": 4}


def test_a_budget_with_an_empty_selector_protects_every_pod_of_its_namespace():
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": {"selector": {}}}
    world = world_of(conf(actions="preempt"), node("n"), budget, gang("low", 4))
    assert world.run(gang("high", 4, priority="high")).counts == {"low": 4}
    assert world.delete("PodDisruptionBudget", "all").run().counts == {"high": 4}


def nominated(priority):
    urgent = pod("urgent", 4, schedulerName="default-scheduler", priority=priority)
    return urgent | {"status": {"nominatedNodeName": "n"}}


def test_capacity_nominated_by_another_scheduler_is_left_alone():
    world = World(node("n"), nominated(1000), job("j", task("w"))).run()
    assert world.counts == {}
    assert world.restart().run().counts == {}
    assert world.delete("Pod", "urgent").run().counts == {"j": 1}


def test_but_not_by_a_pod_of_higher_priority():
    world = World(node("n"), priority_class("top", 2000), nominated(1000))
    assert world.run(job("j", task("w"), priorityClassName="top")).counts == {"j": 1}
