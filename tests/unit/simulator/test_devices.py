"""ResourceClaims in snapshots, plans and simulations."""

import json

from lahar_api.meta import timestamp
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator import snapshots
from tests.e2e.support.devices import (
    DRIVER,
    claim_template,
    device_class,
    exactly,
    from_templates,
    model_is,
    taint_rule,
)
from tests.e2e.support.objects import job, task
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting
from tests.unit.scheduler.sharing import conf
from tests.unit.scheduler.world import World
from tests.unit.simulator.test_simulation import lahar  # noqa: F401

PREEMPTING = conf(actions="gangpreempt")


def snapshot_of(world):
    objects = [each for kind in OBSERVED_KINDS for each in world.all(kind.name)]
    return snapshots.encode(snapshots.Snapshot(timestamp(world.now), PREEMPTING, objects))


def test_a_plan_names_the_pod_that_holds_the_device_and_the_snapshot_no_drivers_settings(lahar):  # noqa: F811
    secret = [{"opaque": {"driver": DRIVER, "parameters": {"token": "hunter2"}}}]
    templates = (claim_template(model, exactly(1, model_is(model)), config=secret) for model in ("h100", "a100"))
    world = DeviceWorld(*machine("n", "h100", "a100"), device_class(config=secret), *templates, conf=PREEMPTING)
    saved = snapshot_of(world.run(wanting("h100", "new"), wanting("a100", "old")))
    assert b"hunter2" not in saved
    asked = [wanting("a100", "equal"), wanting("a100", "urgent", priority="high")]
    equal, urgent = lahar("plan -f jobs.yaml --snapshot s.json -n ns -o json", jobs_yaml=asked, s_json=saved)
    assert not equal["starts"]
    assert urgent["starts"]
    assert [each["pod"] for each in urgent["evicts"]] == ["ns/old-w-0"]


def test_a_plan_heeds_the_taint_rules_of_a_snapshot(lahar):  # noqa: F811
    world = DeviceWorld(*machine("n", "h100"), claim_template("t", exactly()), taint_rule("all", {}))
    saved = snapshot_of(world.run())
    [plan] = lahar("plan -f jobs.yaml --snapshot s.json -n ns -o json", jobs_yaml=[wanting("t")], s_json=saved)
    assert not plan["starts"]
    assert "DeviceTaintRule all" in str(plan)


def test_a_simulation_reads_a_taint_rule_of_a_later_version(lahar):  # noqa: F811
    rule = taint_rule("all", {}) | {"apiVersion": "resource.k8s.io/v1"}
    work = job("j", task("w", pod=from_templates("one")), runningEstimate="1h")
    everything = [device_class(), *machine("n", "h100"), claim_template("one", exactly()), rule, work]
    assert lahar("simulate all.yaml -o json", all_yaml=everything)["never_started"] == 1


def test_a_snapshot_without_devices_has_no_kinds_that_earlier_releases_do_not_know():
    assert not [name for name in json.loads(snapshot_of(World()))["objects"] if name.endswith("resource.k8s.io")]


def test_in_a_simulation_jobs_take_turns_at_a_device(lahar):  # noqa: F811
    jobs = [job(name, task("w", pod=from_templates("one")), runningEstimate="1h") for name in "abc"]
    everything = [device_class(), *machine("n", "h100"), claim_template("one", exactly()), *jobs]
    figures = lahar("simulate all.yaml -o json", all_yaml=everything)
    assert (figures["never_started"], figures["longest_wait_hours"]) == (0, 2)
