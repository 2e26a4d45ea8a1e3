"""Devices and gangs: all or none, eviction, kept capacity, topology, restarts, and other schedulers."""

import pytest

from lahar_scheduler import plan
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.devices import claim, claim_template, exactly, from_templates, model_is, resource_slice, sharing
from tests.e2e.support.objects import hyper_node, job, pod, pod_group, queue, reservation, task
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting
from tests.unit.scheduler.sharing import conf

ONE, TWO = claim_template("one", exactly(1)), claim_template("two", exactly(2))
H100 = claim_template("h100", exactly(1, model_is("h100")))
any_configuration = pytest.mark.parametrize("text", [SHIPPED, GPU_CLUSTER], ids=["shipped", "profile"])


def pairs(*names):
    return [each for name in names for each in machine(name, "h100", "h100", labels={"name": name})]


@any_configuration
def test_a_gang_gets_all_its_devices_or_none(text):
    world = DeviceWorld(*pairs("a"), *machine("b", "h100"), TWO, wanting("two", replicas=2), conf=text).run()
    assert not world.made(plan.ReserveDevices)
    assert world.run(*pairs("c")).devices() == ["a/gpu-0", "a/gpu-1", "c/gpu-0", "c/gpu-1"]


def test_pods_that_share_a_claim_go_where_all_of_them_fit():
    world = DeviceWorld(*pairs("a", "b"), claim("c", exactly()), pod("busy", 30, nodeName="b", schedulerName="x"))
    world.run(job("j", task("w", 3, cpu=20, pod=sharing("c")), task("x", 1, cpu=1)))
    assert {node for name, node in world.placed("j").items() if "-w-" in name} == {"a"}
    assert world.get("Queue", "default").status.allocated["deviceclass/gpu"] == "1"


def test_a_task_that_waits_for_another_keeps_its_devices():
    later = task("late", pod=from_templates("h100"), dependsOn={"name": ["early"]})
    world = DeviceWorld(*machine("n", "h100", "a100"), ONE, H100)
    world.makes_claims = False
    world.run(job("j", task("early", pod=from_templates("one")), later)).run(wanting("h100", "behind"))
    assert world.waiting("j").cause == "Devices"
    world.makes_claims = True
    assert world.run().counts == {"j": 2}


def test_a_later_task_is_added_to_the_claim_that_it_shares_with_an_earlier_one():
    later = task("late", pod=sharing("own"), dependsOn={"name": ["early"]})
    world = DeviceWorld(*machine("n", "h100"), claim("own", exactly()))
    assert world.run(job("j", task("early", pod=sharing("own")), later)).counts == {"j": 2}


def test_a_task_that_starts_much_later_has_its_own_time_for_its_writes():
    later = task("late", pod=from_templates("one"), dependsOn={"name": ["early"]})
    world = DeviceWorld(*machine("n", "h100", "h100"), ONE, job("j", task("early", pod=from_templates("one")), later))
    while not world.placed():
        world._play_the_others()
        world.cycle()
    world.now += 600
    assert world.run().counts == {"j": 2}
    assert len(world.made(plan.ReserveDevices)) == 2
    assert not world.made(plan.ReleaseDevices)


def test_a_job_whose_later_task_finds_no_device_does_not_start():
    later = task("late", pod=from_templates("h100"), dependsOn={"name": ["early"]})
    world = DeviceWorld(*machine("n", "a100"), H100, job("j", task("early"), later)).run()
    assert not world.placed()


def test_devices_are_not_kept_for_ever_for_a_claim_that_is_never_made():
    world = DeviceWorld(*machine("n", "h100"), ONE, claim("own", exactly()))
    world.makes_claims = False
    world.run(wanting("one"), job("next", task("w", pod=sharing("own"))))
    assert not world.placed()
    assert world.wait(40).counts == {"next": 1}
    assert "kube-controller-manager has made it no claim" in world.finish("next").wait(2).waiting("j").message


@pytest.mark.parametrize("action", ["preempt", "reclaim", "gangpreempt", "gangreclaim"])
def test_the_victim_is_the_pod_that_holds_the_device_that_is_needed(action):
    a100 = claim_template("a100", exactly(1, model_is("a100")))
    owner = queue("owner", deserved={"deviceclass/gpu": "2", "cpu": "8"})
    world = DeviceWorld(*machine("n", "a100", "h100", "a100"), H100, a100, owner, conf=conf("capacity", actions=action))
    world.run(wanting("a100", "first")).run(wanting("h100", "holder")).run(wanting("a100", "last"))
    world.run(wanting("h100", "high", priority="high", queue="owner" if "reclaim" in action else "default"))
    assert world.evicted == ["holder-w-0"]
    assert world.devices("high") == ["n/gpu-1"]


def test_nothing_is_evicted_unless_the_devices_would_then_do():
    world = DeviceWorld(*machine("n", "a100", "h100"), ONE, H100, conf=conf("capacity", actions="preempt"))
    world.run(wanting("one", "low", 2, minimum=1)).run(wanting("h100", "high", 2, priority="high"))
    assert not world.evicted


def test_a_shared_claim_is_freed_only_by_evicting_all_its_pods():
    world = DeviceWorld(*machine("n", "h100"), ONE, claim("c", exactly()), conf=conf("capacity", actions="gangpreempt"))
    world.run(*(job(name, task("w", pod=sharing("c")), priorityClassName="low") for name in "ab"))
    world.run(wanting("one", "high", priority="high"))
    assert world.evicted == ["a-w-0", "b-w-0"]
    assert world.counts == {"high": 1}


def test_pods_that_share_a_claim_preempt_for_it_together():
    models = claim("c", exactly(1, model_is("h100"))), H100
    world = DeviceWorld(*machine("n", "h100", "a100"), *models, conf=conf("capacity", actions="gangpreempt"))
    world.run(wanting("h100", "low")).run(job("high", task("w", 2, pod=sharing("c")), priorityClassName="high"))
    assert world.counts == {"high": 2}


def test_a_preemptor_that_comes_while_a_claim_is_being_written_evicts_once_that_pod_is_bound():
    world = DeviceWorld(*machine("n", "h100"), ONE, conf=conf("capacity", actions="gangpreempt"))
    world.delayed = []
    world.run(wanting("one", "low")).run(wanting("one", "high", priority="high"))
    assert len(world.delayed) == 1
    assert world.finish_writes().run().counts == {"high": 1}
    assert world.evicted == ["low-w-0"]


def test_a_preemptor_is_bound_only_once_kubernetes_has_released_the_victims_claim():
    world = DeviceWorld(*machine("n", "h100"), ONE, conf=conf("capacity", actions="preempt"))
    world.run(wanting("one", "low", minimum=0)).releases_claims = False
    world.run(wanting("one", "high", priority="high")).wait(10)
    assert world.evicted == ["low-w-0"]
    assert not world.placed()
    world.releases_claims = True
    assert world.run().counts == {"high": 1}


def test_a_wide_gang_has_devices_kept_for_it():
    world = DeviceWorld(*pairs("a", "b"), ONE, TWO, wanting("one", "old", runningEstimate="1h"), conf=RECOMMENDED).run()
    world.run(wanting("two", "wide", 2)).wait(11 * 60)
    world.run(wanting("one", "long", runningEstimate="9h"), wanting("one", "short", runningEstimate="5m"))
    assert world.counts == {"old": 1, "short": 1}
    assert world.waiting("long").cause == "Reserved"
    assert world.finish("old", "short").run().counts == {"wide": 2}


def test_a_maintenance_window_keeps_a_nodes_devices_idle():
    world = DeviceWorld(*pairs("a", "b"), TWO)
    world.run(reservation("r", 60, "1h", world.now, labels={"name": "a"}))
    assert world.run(wanting("two", "first"), wanting("two", "second")).placed() == {"first-w-0": "b"}
    assert world.waiting("second").cause == "Maintenance"


def test_a_hard_topology_takes_the_rack_that_has_the_right_devices():
    nodes = [
        each
        for name, model in zip("abcd", ("h100", "a100", "h100", "h100"), strict=True)
        for each in machine(name, model)
    ]
    racks = hyper_node("r0", 1, "a", "b"), hyper_node("r1", 1, "c", "d")
    rack = {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}
    world = DeviceWorld(*nodes, *racks, H100, wanting("h100", replicas=2, **rack)).run()
    assert sorted(world.placed().values()) == ["c", "d"]


# Failures


def killed_after_writes(count, *objects):
    """The process dies once so many of a gang's claims are written."""
    world, written = DeviceWorld(*objects), []

    def write(decision):
        if len(written) == count:
            raise KeyboardInterrupt
        written.append(decision)

    def bind(decision):
        raise KeyboardInterrupt

    world.before_write, world.refuse = write, bind
    with pytest.raises(KeyboardInterrupt):
        world.run()
    world.before_write = world.refuse = lambda decision: None
    assert len(world.devices()) == 2 * count
    assert not world.placed()
    return world


@pytest.mark.parametrize("written", [1, 2])
def test_after_a_kill_the_gang_goes_on_with_the_devices_that_it_has(written):
    world = killed_after_writes(written, *pairs("a", "b"), TWO, wanting("two", replicas=2))
    assert world.restart().run().counts == {"j": 2}
    assert world.devices() == ["a/gpu-0", "a/gpu-1", "b/gpu-0", "b/gpu-1"]


def test_after_a_kill_a_gang_that_no_longer_fits_gives_its_devices_back():
    world = killed_after_writes(1, *pairs("a", "b"), TWO, wanting("two", replicas=2))
    world.delete("Node", "b").restart().run()
    assert not world.devices()
    assert world.run(wanting("two", "next")).counts == {"next": 1}


def test_after_a_kill_a_pod_whose_node_is_gone_gets_other_devices():
    world = killed_after_writes(1, *pairs("a", "b"), TWO, wanting("two"))
    assert world.delete("Node", "a").restart().run().placed() == {"j-w-0": "b"}


def test_a_refused_write_leaves_the_gang_without_any_device():
    world = DeviceWorld(*pairs("a", "b"), TWO)
    world.before_write = lambda decision: "denied by a policy" if "w-1" in decision.claim.key else None
    world.run(wanting("two", replicas=2))
    assert not world.placed()
    assert not world.devices()
    assert "denied by a policy" in world.waiting("j").message
    world.before_write = lambda decision: None
    assert world.wait(120).counts == {"j": 2}


def test_a_device_that_is_withdrawn_before_the_write_is_replaced():
    world = DeviceWorld(*pairs("a"), ONE)
    world.makes_claims = False
    world.run(wanting("one"))
    world.makes_claims = True
    other = resource_slice("a", "h100", "h100")
    del other["spec"]["devices"][0]
    assert world.run(other).devices() == ["a/gpu-1"]


# Other schedulers


def test_what_another_scheduler_has_allocated_is_respected():
    world = DeviceWorld(*pairs("a"), ONE, claim("theirs", exactly())).allocate_for_another("theirs", "a", "gpu-0")
    assert world.run(wanting("one", replicas=2, minimum=1)).devices("j") == ["a/gpu-1"]
    assert world.delete("ResourceClaim", "theirs").run().counts == {"j": 2}


def test_if_another_scheduler_writes_first_the_pod_gets_another_device():
    world = DeviceWorld(*pairs("a"), ONE, claim("theirs", exactly()))

    def race(decision):
        world.allocate_for_another("theirs", "a", "gpu-0")

    world.before_write = race
    world.run(wanting("one")).wait(5)
    assert world.devices() == ["a/gpu-0", "a/gpu-1"]
    assert world.counts == {"j": 1}
    assert not world.evicted


def test_if_another_scheduler_writes_just_after_the_bind_lahars_pod_yields():
    world = DeviceWorld(*pairs("a"), ONE, claim("theirs", exactly()), wanting("one")).run()
    world.allocate_for_another("theirs", "a", "gpu-0").run()
    assert world.evicted == ["j-w-0"]
    assert world.devices("j") == ["a/gpu-1"]


def test_a_shared_claim_that_another_scheduler_allocates_first_is_used_where_it_is():
    world = DeviceWorld(*pairs("a"), claim("c", exactly()), pod_group("g", minMember=1))

    def race(decision):
        if decision.allocation:
            world.allocate_for_another("c", "a", "gpu-1")

    world.before_write = race
    world.run(pod("p", group="g", **sharing("c"))).wait(60)
    assert world.placed() == {"p": "a"}
    assert world.devices() == ["a/gpu-1"]
