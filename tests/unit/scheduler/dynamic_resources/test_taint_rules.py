"""Which devices a DeviceTaintRule keeps from pods, and what follows when a rule comes, changes or goes."""

import pytest

from tests.e2e.support.devices import DRIVER, cel, claim_template, device, device_class, exactly, model_is, taint_rule
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting

ALL = {"a/gpu-0", "a/gpu-1", "b/gpu-0", "b/gpu-1"}
ONE = claim_template("t", exactly())

TAINTED = {
    "no selector": (None, set()),
    "an empty selector": ({}, ALL),
    "the driver": ({"driver": DRIVER}, ALL),
    "another driver": ({"driver": "other.example.com", "pool": "a"}, set()),
    "a pool": ({"pool": "b"}, {"b/gpu-0", "b/gpu-1"}),
    "a name in any pool": ({"device": "gpu-1"}, {"a/gpu-1", "b/gpu-1"}),
    "one device": ({"driver": DRIVER, "pool": "a", "device": "gpu-1"}, {"a/gpu-1"}),
    "a class": ({"deviceClassName": "h100"}, {"a/gpu-0", "b/gpu-1"}),
    "a class that does not exist": ({"deviceClassName": "fpga"}, set()),
    "CEL": ({"selectors": cel(model_is("a100"))}, {"a/gpu-1", "b/gpu-0"}),
    "all criteria together": ({"pool": "b", "deviceClassName": "h100", "selectors": cel("true")}, {"b/gpu-1"}),
}


def given(*objects, template=ONE):
    nodes = (*machine("a", "h100", "a100"), *machine("b", "a100", "h100"))
    world = DeviceWorld(*nodes, device_class("h100", model_is("h100")), template, *objects)
    return set(world.run(wanting("t", replicas=4, minimum=1)).devices())


@pytest.mark.parametrize(("selector", "tainted"), TAINTED.values(), ids=TAINTED)
def test_what_a_rule_taints(selector, tainted):
    assert given(taint_rule("r", selector)) == ALL - tainted


@pytest.mark.parametrize(("effect", "devices"), [("NoExecute", set()), ("None", ALL)])
def test_only_some_effects_bar_a_device(effect, devices):
    assert given(taint_rule("r", {}, effect)) == devices


def test_a_request_must_tolerate_each_taint_and_is_told_which_it_does_not():
    tolerant = claim_template("t", exactly(tolerations=[{"key": "worn", "operator": "Exists"}]))
    worn = device("gpu-0", taints=[{"key": "worn", "effect": "NoSchedule"}])
    assert given(taint_rule("r", {}), template=tolerant) == ALL
    world = DeviceWorld(*machine("n", worn), tolerant, taint_rule("cooling", {}, key="hot"), wanting("t")).run()
    assert "1 more with the taint hot of DeviceTaintRule cooling" in world.waiting("j").message


def test_a_job_that_waits_for_devices_in_use_is_told_of_the_tainted_ones_while_they_are():
    world = DeviceWorld(*machine("a", "h100", "h100"), ONE, taint_rule("r", {"device": "gpu-1"}))
    world.run(wanting("t", "first")).run(wanting("t"))
    told = "taints bar 1 suitable device: gpu-1 of pool a has the taint worn of DeviceTaintRule r"
    assert told in world.waiting("j").message
    world.delete("DeviceTaintRule", "r").run().run(wanting("t", "third"))
    assert "taint" not in world.waiting("third").message


def test_a_job_starts_when_the_rule_moves_on_or_is_deleted():
    world = DeviceWorld(*machine("a", "h100"), *machine("b", "h100"), ONE).run()
    assert not world.run(taint_rule("r", {})).run(wanting("t", replicas=2, minimum=1)).devices()
    assert world.run(taint_rule("r", {"pool": "a"})).devices() == ["b/gpu-0"]
    assert world.delete("DeviceTaintRule", "r").run().devices() == ["a/gpu-0", "b/gpu-0"]


def test_a_rule_taints_the_slices_and_the_class_that_come_after_it():
    world = DeviceWorld(ONE, taint_rule("r", {"deviceClassName": "late"})).run()
    world.run(*machine("n", "h100", "a100")).run(device_class("late", model_is("h100")))
    assert world.run(wanting("t", replicas=2, minimum=1)).devices() == ["n/gpu-1"]


def test_devices_that_were_chosen_and_then_tainted_are_chosen_again():
    world = DeviceWorld(*machine("n", "h100", "h100"), ONE)
    world.makes_claims = False
    world.run(wanting("t")).run(taint_rule("r", {"device": "gpu-0"}))
    world.makes_claims = True
    assert world.run().devices() == ["n/gpu-1"]


@pytest.mark.parametrize(
    "selector", ["device.((", "[0, 1, 2, 3, 4].all(a, [0, 1, 2, 3, 4].all(b, device.all(c, true)))"]
)
def test_a_bad_or_costly_rule_holds_up_neither_pods_nor_other_rules(selector):
    assert given(taint_rule("a", {"selectors": cel(selector)}), taint_rule("b", {"pool": "b"})) == {
        "a/gpu-0",
        "a/gpu-1",
    }


def test_a_device_on_which_a_selector_fails_is_not_tainted_and_the_rule_is_told():
    rule = taint_rule("r", {"selectors": cel(f'device.attributes["{DRIVER}"].numa == 0')})
    world = DeviceWorld(*machine("n", "h100", device("gpu-1", attributes={"numa": 0})), ONE, rule)
    assert world.run(wanting("t", replicas=2, minimum=1)).devices() == ["n/gpu-0"]
    [(name, message)] = world.notices("SelectorFailed")
    assert name == "r"
    assert "device gpu-0 of pool n: CEL runtime error" in message
