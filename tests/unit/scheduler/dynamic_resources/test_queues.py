"""Limits and shares by device class, and jobs that accept either of two models."""

import json

import pytest

from lahar_api import keys
from lahar_api.annotations import NODE_GROUP_LIMITS
from lahar_api.devices import SAME_DEVICES
from lahar_scheduler.configuration import SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.devices import (
    claim,
    claim_template,
    device,
    device_class,
    exactly,
    first_available,
    from_templates,
    model_is,
    sharing,
    taint_rule,
)
from tests.e2e.support.objects import GPU, job, node, queue, task
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting
from tests.unit.scheduler.placement.builders import near
from tests.unit.scheduler.sharing import TREE, conf

CLASS, ONE = "deviceclass/gpu", claim_template("one", exactly())
any_configuration = pytest.mark.parametrize("text", [SHIPPED, GPU_CLUSTER], ids=["shipped", "profile"])


@any_configuration
def test_a_queue_holds_no_more_of_a_class_than_its_capability(text):
    world = DeviceWorld(*machine("n", *["h100"] * 4), ONE, queue("team", capability={CLASS: "2"}), conf=text)
    world.run(wanting("one", "first", 2, queue="team")).run(wanting("one", "second", queue="team"))
    assert world.counts == {"first": 2}
    assert world.waiting("second").cause == "QueueLimit"
    assert world.restart().run().get("Queue", "team").status.allocated[CLASS] == "2"
    assert world.finish("first").run().counts == {"second": 1}


def test_all_counts_for_as_many_as_it_gets():
    every, team = claim_template("all", exactly("All")), queue("team", capability={CLASS: "3"})
    world = DeviceWorld(*machine("n", *["h100"] * 4), every, team, wanting("all", queue="team")).run()
    assert not world.devices()
    assert world.waiting("j").cause == "QueueLimit"


def test_a_shared_claim_counts_once():
    world = DeviceWorld(*machine("n", "h100", "h100"), claim("c", exactly()), queue("team", capability={CLASS: "1"}))
    world.run(*(job(name, task("w", 3, pod=sharing("c")), queue="team") for name in "ab"))
    assert world.counts == {"a": 3, "b": 3}
    assert world.finish("a").run().get("Queue", "team").status.allocated[CLASS] == "1"


def test_consumable_capacity_has_a_limit_of_its_own():
    card = device("gpu-0", allowMultipleAllocations=True, capacity={"memory": {"value": "80Gi"}})
    part = claim_template("part", exactly(capacity={"requests": {"memory": "10Gi"}}))
    world = DeviceWorld(*machine("n", card), part, queue("team", capability={f"memory.{CLASS}": "30Gi"}))
    assert world.run(wanting("part", replicas=8, minimum=1, queue="team")).counts == {"j": 3}
    assert world.get("Queue", "team").status.allocated[f"memory.{CLASS}"] == "30Gi"


@any_configuration
def test_queues_share_a_class_by_weight(text):
    world = DeviceWorld(*machine("n", *["h100"] * 8), ONE, queue("a", weight=1), queue("b", weight=3), conf=text)
    world.run(*(wanting("one", name, 8, minimum=1, queue=name) for name in "ab"))
    assert world.counts == {"a": 2, "b": 6}


def test_a_queue_takes_back_what_it_deserves_and_no_more():
    queues = (queue(name, deserved={CLASS: "2"}) for name in "ab")
    world = DeviceWorld(*machine("n", *["h100"] * 4), ONE, *queues, conf=conf(TREE, actions="reclaim"))
    assert world.run(wanting("one", "a", 4, minimum=1, queue="a")).counts == {"a": 4}
    assert world.run(wanting("one", "b", 4, minimum=1, queue="b")).counts == {"a": 2, "b": 2}


def test_all_does_not_reclaim_more_than_its_queue_deserves():
    queues, every = (queue(name, deserved={CLASS: "1"}) for name in "ab"), claim_template("all", exactly("All"))
    world = DeviceWorld(*machine("n", "h100", "h100"), every, *queues, conf=conf(TREE, actions="gangreclaim"))
    world.run(wanting("all", "a", queue="a")).run(wanting("all", "b", queue="b"))
    assert not world.evicted


def test_a_guarantee_keeps_devices_idle():
    world = DeviceWorld(*machine("n", *["h100"] * 4), ONE, queue("a", guarantee={"resource": {CLASS: "3"}}))
    assert world.run(wanting("one", replicas=4, minimum=1)).counts == {"j": 1}


# Either model, and the same for all pods

EITHER = claim_template("either", first_available(exactly(of="h100", name="new"), exactly(of="a100", name="old")))


def two_models(h100, a100, *more, **options):
    classes = (device_class(model, model_is(model)) for model in ("h100", "a100"))
    nodes = *machine("new", *["h100"] * h100), *machine("old", *["a100"] * a100)
    return DeviceWorld(*classes, *nodes, EITHER, *more, **options)


def either(name, replicas, same=True, **more):
    return wanting("either", name, replicas, annotations={SAME_DEVICES: "true"} if same else None, **more)


def models(world, name):
    return sorted(world.placed(name).values())


@any_configuration
def test_a_gang_gets_the_first_model_that_all_its_pods_can_have(text):
    world = two_models(3, 4, either("first", 2), conf=text).run().run(either("second", 2))
    assert models(world, "first") == ["new"] * 2
    assert models(world, "second") == ["old"] * 2


@pytest.mark.parametrize(("same", "expected"), [(True, []), (False, ["new", "new", "old"])])
def test_models_are_mixed_only_as_a_last_resort_and_if_the_job_allows_it(same, expected):
    placed = models(two_models(2, 2, either("j", 3, same)).run(), "j")
    assert (len(placed), set(placed)) == (len(expected), set(expected))


@any_configuration
def test_a_team_at_its_limit_of_one_model_gets_the_other(text):
    team = queue("team", capability={"deviceclass/h100": "2", "deviceclass/a100": "3"})
    world = two_models(8, 8, team, conf=text)
    for name in ("first", "second", "third"):
        world.run(either(name, 2, queue="team"))
    assert [models(world, name) for name in ("first", "second", "third")] == [["new"] * 2, ["old"] * 2, []]
    assert world.waiting("third").cause == "QueueLimit"


@any_configuration
def test_a_gang_past_the_limit_of_one_model_is_told_why_it_cannot_have_the_other(text):
    team, rule = queue("team", capability={"deviceclass/h100": "1"}), taint_rule("r", {"pool": "old"})
    wait = two_models(2, 2, team, rule, either("j", 2, queue="team"), conf=text).run().waiting("j")
    assert wait.cause == "QueueLimit"
    assert "limit of 1 of deviceclass/h100; with a later option of firstAvailable, " in wait.message
    assert "of DeviceTaintRule r" in wait.message


def test_a_gang_that_waits_for_pods_to_stop_does_not_move_to_a_model_past_its_limit():
    world = two_models(2, 2, queue("team", capability={"deviceclass/a100": "0"}), either("leaving", 2)).run()
    world.delete("Job", "leaving").run(either("j", 2, queue="team"))
    assert models(world, "j") == ["new"] * 2


def test_all_that_grows_before_it_is_written_is_checked_against_the_limit_again():
    world = DeviceWorld(
        *machine("n", "h100"), claim_template("all", exactly("All")), queue("q", capability={CLASS: "1"})
    )
    world.makes_claims = False
    world.run(wanting("all", queue="q")).makes_claims = True
    assert not world.run(*machine("n", "h100", "h100")).devices()


def test_later_pods_get_the_model_that_the_others_have():
    world = two_models(1, 3, either("j", 4, minimum=2)).run()
    assert models(world, "j") == ["old"] * 3
    assert models(world.restart().delete("Pod", "j-w-0").run(), "j") == ["old"] * 3


def test_without_dra_node_groups_and_pod_affinity_do_the_same():
    group = "volcano.sh/nodegroup-name"
    nodes = [node(f"{model}-{n}", cpu=64, gpu=8, labels={group: model}) for model in ("h100", "a100") for n in range(4)]
    limits = {NODE_GROUP_LIMITS: json.dumps({"h100": {GPU: 24}, "a100": {GPU: 16}})}
    affinity = {
        "nodeGroupAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": ["h100"],
            "requiredDuringSchedulingIgnoredDuringExecution": ["h100", "a100"],
        }
    }
    world = DeviceWorld(*nodes, queue("team", annotations=limits, affinity=affinity), conf=conf("nodegroup"))
    for name in ("first", "second", "third"):
        world.run(job(name, task("w", 2, gpu=8, pod=near(group, **{keys.JOB_NAME: name})), queue="team"))
    got = [[each[:4] for each in models(world, name)] for name in ("first", "second", "third")]
    assert got == [["h100"] * 2, ["a100"] * 2, []]


def with_a_network(*more):
    """A node with one H100, two A100 and two network cards."""
    classes = (device_class(model, model_is(model)) for model in ("h100", "a100", "nic"))
    return DeviceWorld(*classes, *machine("n", "h100", "a100", "a100", "nic", "nic"), EITHER, *more).run()


def test_a_launcher_with_another_claim_does_not_tie_the_workers_to_the_first_model():
    tasks = task("launcher", pod=from_templates("nic")), task("w", 2, pod=from_templates("either"), minAvailable=0)
    nic = claim_template("nic", exactly(of="nic", name="nic"))
    team = queue("team", capability={"deviceclass/h100": "0"})
    world = with_a_network(nic, team, job("j", *tasks, queue="team", annotations={SAME_DEVICES: "true"}))
    assert world.devices() == ["n/gpu-1", "n/gpu-2", "n/gpu-3"]


def test_the_second_model_can_go_with_the_first_option_of_another_request():
    options = exactly(1, of="nic", name="one"), exactly(9, of="nic", name="many")
    nic = claim_template("nic", first_available(*options, name="nic"))
    workers = task("w", 2, pod=from_templates("either", "nic"))
    world = with_a_network(nic, job("j", workers, annotations={SAME_DEVICES: "true"}))
    assert world.devices() == ["n/gpu-1", "n/gpu-2", "n/gpu-3", "n/gpu-4"]


def test_a_job_is_told_if_its_claims_have_no_options_to_keep_the_same():
    world = two_models(2, 2, claim_template("any", exactly()), either("has", 1)).run()
    assert not world.notices("InvalidAnnotation")
    [(_, text)] = world.run(wanting("any", annotations={SAME_DEVICES: "true"})).notices("InvalidAnnotation")
    assert text.startswith(f"{SAME_DEVICES} is ignored")


@pytest.mark.parametrize(
    ("capacity", "has", "asked", "limit", "pods", "allocated"),
    [
        ("cores", "4", "500m", "1500m", 3, "1500m"),
        ("example.com/cores", "4", "1500m", "4", 2, "3"),
        ("cores", "1", "250m", "9", 4, "1"),
        ("ingressBandwidth", "8T", "2T", "6T", 3, str(6 * 10**12)),
    ],
)
def test_a_capacity_counts_exactly_however_small_or_large(capacity, has, asked, limit, pods, allocated):
    key = f"{capacity.rpartition('/')[2]}.deviceclass/gpu"
    shared = device("gpu-0", allowMultipleAllocations=True, capacity={capacity: {"value": has}})
    template = claim_template("t", exactly(capacity={"requests": {capacity: asked}}))
    world = DeviceWorld(*machine("n", shared), template, queue("team", capability={key: limit}))
    assert world.run(wanting("t", replicas=6, minimum=1, queue="team")).counts == {"j": pods}
    assert world.get("Queue", "team").status.allocated[key] == allocated
