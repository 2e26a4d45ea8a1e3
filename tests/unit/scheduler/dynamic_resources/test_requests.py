"""Which devices one pod gets for each field of a claim, and what it is told if it gets none."""

import pytest
from msgspec.structs import replace

from lahar_api.meta import to_json
from tests.e2e.support.devices import (
    DRIVER,
    claim,
    claim_template,
    device,
    device_class,
    exactly,
    first_available,
    from_templates,
    model_is,
    resource_slice,
    sharing,
)
from tests.e2e.support.objects import job, node, scheduler_conf, task
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting

H100, A100 = model_is("h100"), model_is("a100")
BROKEN = [{"key": "broken", "effect": "NoSchedule"}]
SAME_NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]


def numa(*numbers):
    return [device(f"gpu-{index}", attributes={"numa": number}) for index, number in enumerate(numbers)]


def tried(devices, *requests, **fields):
    return DeviceWorld(*machine("n", *devices), claim_template("t", *requests, **fields), wanting("t")).run()


def memory(amount):
    return {"capacity": {"requests": {"memory": amount}}}


def shareable(**policy):
    capacity = {"memory": {"value": "80Gi"} | ({"requestPolicy": policy} if policy else {})}
    return device("gpu-0", allowMultipleAllocations=True, capacity=capacity)


GIVEN = {
    "a count": (["h100"] * 3, [exactly(2)], {}, [0, 1]),
    "a selector": (["a100", "h100"], [exactly(1, H100)], {}, [1]),
    "all": (["h100", "a100", "h100"], [exactly("All", H100)], {}, [0, 2]),
    "the first available": (
        ["a100", "h100"],
        [first_available(exactly(1, H100, name="a"), exactly(name="b"))],
        {},
        [1],
    ),
    "the second": (["a100", "a100"], [first_available(exactly(1, H100, name="a"), exactly(2, name="b"))], {}, [0, 1]),
    "a later request's only device": (["h100", "a100"], [exactly(name="a"), exactly(1, H100, name="b")], {}, [0, 1]),
    "matchAttribute": (numa(0, 1, 1), [exactly(name="a"), exactly(name="b")], {"constraints": SAME_NUMA}, [1, 2]),
    "distinctAttribute": (
        numa(0, 0, 1),
        [exactly(2)],
        {"constraints": [{"distinctAttribute": f"{DRIVER}/numa"}]},
        [0, 2],
    ),
    "no tainted device": ([device("gpu-0", taints=BROKEN), "h100"], [exactly()], {}, [1]),
    "a toleration": (
        [device("gpu-0", taints=BROKEN)],
        [exactly(tolerations=[{"key": "broken", "operator": "Exists"}])],
        {},
        [0],
    ),
}


@pytest.mark.parametrize(("devices", "requests", "fields", "numbers"), GIVEN.values(), ids=GIVEN)
def test_what_a_claim_gets(devices, requests, fields, numbers):
    world = tried(devices, *requests, **fields)
    assert world.placed() == {"j-w-0": "n"}
    assert world.devices() == [f"n/gpu-{number}" for number in numbers]


REFUSED = {
    "too few": (
        ["h100", "a100"],
        [exactly(2, H100)],
        {},
        "needs 2 devices of class gpu with its selectors, and the best has 1",
    ),
    "all of none": (["a100"], [exactly("All", H100)], {}, "needs all devices of class gpu"),
    "a taint": ([device("gpu-0", taints=BROKEN)], [exactly()], {}, "1 more with the taint broken"),
    "a constraint": (numa(0, 1), [exactly(2)], {"constraints": SAME_NUMA}, "cannot all be met together"),
    "no class": (["h100"], [exactly(of="fpga")], {}, "DeviceClass fpga, which"),
    "binding conditions": ([device("gpu-0", bindingConditions=["ready"])], [exactly()], {}, "bindingConditions"),
    "an unknown mode": (["h100"], [exactly(allocationMode="Most")], {}, "has the allocationMode Most"),
    "an unknown request": (["h100"], [{"name": "gpu"}], {}, "has neither exactly nor firstAvailable"),
    "an unknown constraint": (["h100"], [exactly()], {"constraints": [{}]}, "neither matchAttribute nor distinct"),
    "more than a claim holds": (["h100"] * 40, [exactly(33)], {}, "Kubernetes allows a claim 32"),
    "a missing attribute": (
        ["h100"],
        [exactly(1, f'device.attributes["{DRIVER}"].cores > 1')],
        {},
        "CEL runtime error",
    ),
    "bad CEL": (["h100"], [exactly(1, "device.")], {}, "CEL compile error"),
}


@pytest.mark.parametrize(("devices", "requests", "fields", "reason"), REFUSED.values(), ids=REFUSED)
def test_why_a_claim_gets_nothing_while_others_go_on(devices, requests, fields, reason):
    world = tried(devices, *requests, **fields)
    assert not world.placed()
    assert not world.devices()
    assert world.waiting("j").cause == "Devices"
    assert reason in world.waiting("j").message
    other = (
        node("other"),
        resource_slice("other", "fpga", driver="other"),
        device_class("other", 'device.driver == "other"'),
    )
    world.run(*other, claim_template("fine", exactly(of="other")), wanting("fine", "next"))
    assert world.placed("next")


def partition(name, **fields):
    return device(name, consumesCounters=[{"counterSet": "card", "counters": {"cores": {"value": "1"}}}], **fields)


def sized(name, amount, **fields):
    return device(name, capacity={"memory": {"value": amount}}, **fields)


ONE_CORE = [{"name": "card", "counters": {"cores": {"value": "1"}}}]
DISTINCT_NUMA = [{"distinctAttribute": f"{DRIVER}/numa"}]
# The devices, the requests, the constraints, and the numbers of the devices that the claim gets.
WHERE_KUBE_SCHEDULER_1_34_ERRS = {
    "capacity behind a smaller device": (
        [sized("gpu-0", "40Gi"), sized("gpu-1", "80Gi")],
        [exactly(**memory("50Gi"))],
        [],
        [1],
    ),
    "more shares than devices": ([shareable()], [exactly(2, **memory("40Gi"))], [], [0, 0]),
    "all, after a share that leaves too little": (
        [shareable(), sized("gpu-1", "80Gi", allowMultipleAllocations=True)],
        [exactly(name="a", **memory("50Gi")), exactly("All", name="b", **memory("50Gi"))],
        [],
        [],
    ),
    "counters after a taint": ([partition("gpu-0", taints=BROKEN), partition("gpu-1")], [exactly()], [], [1]),
    "counters after a constraint": (
        [partition("gpu-0"), partition("gpu-1", attributes={"numa": 0})],
        [exactly()],
        SAME_NUMA,
        [1],
    ),
    "counters of a shared partition": ([partition("gpu-0", allowMultipleAllocations=True)], [exactly(2)], [], [0, 0]),
    "equal values in two requests": (numa(0, 0), [exactly(name="a"), exactly(name="b")], DISTINCT_NUMA, []),
    "equal values within a request": (numa(0, 1, 0), [exactly(3)], DISTINCT_NUMA, []),
    "falling back on all": (
        ["a100", "a100"],
        [first_available(exactly(2, H100, name="a"), exactly("All", name="b"))],
        [],
        [0, 1],
    ),
}


@pytest.mark.parametrize("case", WHERE_KUBE_SCHEDULER_1_34_ERRS)
def test_what_the_differential_test_cannot_compare(case):
    devices, requests, constraints, numbers = WHERE_KUBE_SCHEDULER_1_34_ERRS[case]
    template = claim_template("t", *requests, constraints=constraints)
    world = DeviceWorld(*machine("n", *devices, sharedCounters=ONE_CORE), template, wanting("t")).run()
    assert world.devices() == [f"n/gpu-{number}" for number in numbers]


def test_all_under_a_constraint_rules_out_only_the_nodes_whose_devices_break_it():
    template = claim_template("t", exactly("All"), constraints=SAME_NUMA)
    world = DeviceWorld(*machine("a", *numa(0, 1)), *machine("b", *numa(1, 1)), template, wanting("t")).run()
    assert world.devices() == ["b/gpu-0", "b/gpu-1"]


def test_only_the_newest_generation_of_a_pool_counts():
    newer = resource_slice("n", device("new"), name="newer", generation=2)
    world = DeviceWorld(
        *machine("n", "h100"), newer, claim_template("t", exactly()), wanting("t", replicas=2, minimum=1)
    )
    assert world.run().devices() == ["n/new"]


def test_all_leaves_out_a_shareable_device_that_is_full_even_if_it_is_tainted():
    tainted = sized("gpu-1", "80Gi", allowMultipleAllocations=True, taints=BROKEN)
    world = DeviceWorld(*machine("n", shareable(), tainted), claim_template("t", exactly("All")), claim("c", exactly()))
    world.allocate_for_another("c", "n", "gpu-1", share_id="s", consumed_capacity={"memory": "80Gi"})
    assert world.run(wanting("t")).devices("j") == ["n/gpu-0"]


def test_all_waits_until_the_pool_is_whole():
    world = DeviceWorld(*machine("n", "h100", slices=2), claim_template("t", exactly("All")), wanting("t")).run()
    assert "lacks some of its slices" in world.waiting("j").message
    world.run(resource_slice("n", device("late"), name="second", slices=2))
    assert world.devices() == ["n/gpu-0", "n/late"]


def test_a_pool_that_lists_a_device_twice_is_reported_and_not_used():
    twice = [resource_slice("n", "h100", name=name, slices=2) for name in "ab"]
    world = DeviceWorld(node("n"), *twice, claim_template("t", exactly()), wanting("t")).run()
    assert not world.placed()
    assert world.notices("InvalidPool") == [
        ("a", "the scheduler allocates nothing from pool n: it lists a device twice")
    ]


def test_a_device_that_several_nodes_reach_is_given_once():
    rack = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["r"]}]}]}
    nodes = [node("a"), node("b", labels={"rack": "r"}), node("c", labels={"rack": "r"})]
    world = DeviceWorld(*nodes, resource_slice("rack", "h100", nodeSelector=rack), claim_template("t", exactly()))
    world.run(wanting("t", replicas=2, minimum=1))
    assert world.placed() == {"j-w-0": "b"}
    [allocated] = [each.status.allocation for each in world.all("ResourceClaim") if each.status.allocation]
    assert to_json(allocated.node_selector) == rack


def test_a_claim_that_all_nodes_reach_is_shared_across_them():
    world = DeviceWorld(node("a"), node("b"), resource_slice("fabric", "link", allNodes=True), claim("c", exactly()))
    world.run(job("j", task("w", 2, cpu=4, pod=sharing("c"))))
    assert sorted(world.placed().values()) == ["a", "b"]
    assert world.devices() == ["fabric/gpu-0"]


def test_admin_access_neither_needs_a_free_device_nor_takes_one():
    templates = claim_template("watch", exactly("All", adminAccess=True)), claim_template("t", exactly())
    world = DeviceWorld(*machine("n", "h100", "h100"), *templates, wanting("t", "before")).run()
    world.run(wanting("watch", "monitor")).run(wanting("t", "after"))
    assert world.counts == {"before": 1, "monitor": 1, "after": 1}
    assert world.get("Queue", "default").status.allocated["deviceclass/gpu"] == "2"


def test_partitions_of_one_card_share_its_counters():
    def part(name, model, size):
        return device(name, model, consumesCounters=[{"counterSet": "card", "counters": {"memory": {"value": size}}}])

    card = [{"name": "card", "counters": {"memory": {"value": "80Gi"}}}]
    parts = part("whole", "h100", "80Gi"), part("half-0", "mig", "40Gi"), part("half-1", "mig", "40Gi")
    templates = claim_template("half", exactly(1, model_is("mig"))), claim_template("whole", exactly(1, H100))
    world = DeviceWorld(*machine("n", *parts, sharedCounters=card), *templates, wanting("half", "small")).run()
    world.run(wanting("whole", "large"))
    assert world.devices() == ["n/half-0"]
    assert "too few free devices" in world.waiting("large").message
    assert world.finish("small").run().devices() == ["n/whole"]


@pytest.mark.parametrize(
    ("policy", "request_", "pods", "each"),
    [
        ({}, memory("30Gi"), 2, "30Gi"),
        ({}, {}, 1, "80Gi"),
        ({"default": "20Gi", "validValues": ["20Gi", "40Gi"]}, {}, 4, "20Gi"),
        ({"default": "20Gi", "validValues": ["20Gi", "40Gi"]}, memory("21Gi"), 2, "40Gi"),
        ({"default": "8Gi", "validRange": {"min": "8Gi", "step": "8Gi"}}, memory("17Gi"), 3, "24Gi"),
    ],
)
def test_consumable_capacity_is_rounded_up_and_runs_out(policy, request_, pods, each):
    world = DeviceWorld(*machine("n", shareable(**policy)), claim_template("t", exactly(**request_)))
    world.run(wanting("t", replicas=5, minimum=1))
    assert world.counts == {"j": pods}
    results = [x.status.allocation.devices.results[0] for x in world.all("ResourceClaim") if x.status.allocation]
    assert [result.consumed_capacity for result in results] == [{"memory": each}] * pods
    assert len({result.share_id for result in results}) == pods


def test_the_driver_gets_the_configuration_of_the_class_and_then_of_the_claim():
    def setting(value, **more):
        return {"opaque": {"driver": DRIVER, "parameters": {"mode": value}}, **more}

    either = first_available(exactly(1, A100, name="a"), exactly(name="b"))
    own = [setting("unused", requests=["gpu/a"]), setting("own")]
    world = DeviceWorld(*machine("n", "h100"), device_class(config=[setting("usual")]))
    [made] = world.run(claim_template("t", either, config=own), wanting("t")).all("ResourceClaim")
    assert [to_json(each) for each in made.status.allocation.devices.config] == [
        setting("usual", source="FromClass", requests=["gpu/b"]),
        setting("own", source="FromClaim"),
    ]


def test_a_claim_has_no_more_pods_than_the_api_allows():
    world = DeviceWorld(node("n", cpu=300, pods=300), resource_slice("n", "h100"), claim("c", exactly()))
    world.run(job("j", task("w", 257, pod=sharing("c"), minAvailable=200)))
    assert world.counts == {"j": 256}


def test_a_search_without_end_gives_up_and_says_so():
    """Twelve requests for different values, of which there are eleven."""
    requests = [exactly(name=f"r{number}") for number in range(12)]
    world = tried(numa(*[*range(11)] * 2), *requests, constraints=[{"distinctAttribute": f"{DRIVER}/numa"}])
    assert "took too long to search for devices" in world.waiting("j").message


def test_a_pod_waits_for_its_template_and_its_class():
    world = DeviceWorld(*machine("n", "h100"), wanting("t")).run()
    assert "ResourceClaimTemplate t does not exist" in world.waiting("j").message
    world.run(claim_template("t", exactly(of="late"))).wait(2)
    assert "DeviceClass late" in world.waiting("j").message
    assert world.run(device_class("late")).counts == {"j": 1}


def test_a_claim_that_is_being_deleted_is_not_used():
    world = DeviceWorld(*machine("n", "h100"), claim("c", exactly()))
    stored = world.get("ResourceClaim", "c")
    world.put(replace(stored, metadata=replace(stored.metadata, deletion_timestamp=stored.metadata.creation_timestamp)))
    assert "is being deleted" in world.run(job("j", task("w", pod=sharing("c")))).waiting("j").message


def test_switched_off_it_holds_the_pod_and_names_the_switch():
    off = {"name": "predicates", "arguments": {"predicate.DynamicResourceAllocationEnable": False}}
    world = DeviceWorld(*machine("n", "h100"), claim_template("t", exactly()), conf=scheduler_conf("allocate", [off]))
    world.run(job("j", task("w", pod=from_templates("t"))))
    assert world.waiting("j").cause == "Unsupported"
    assert "predicate.DynamicResourceAllocationEnable" in world.waiting("j").remedy


def test_an_extended_resource_that_only_a_class_serves_is_named():
    served = device_class(extendedResourceName="nvidia.com/gpu")
    world = DeviceWorld(*machine("n", "h100"), served, job("j", task("w", gpu=1))).run()
    assert "does not support the extendedResourceName of DeviceClass gpu" in world.waiting("j").message
