"""The order among people, their limits, who may use a queue, and steering."""

import json

import pytest

from lahar_api.access import ALLOWED_GROUPS, ALLOWED_NAMESPACES, MAX_PRIORITY
from lahar_api.people import HELD_BY, SUBMITTED_BY, TOP, USER_CAPABILITY, USER_MAX_JOBS
from lahar_scheduler import plan
from lahar_scheduler.attempt import Attempt
from lahar_scheduler.configuration import SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, scheduler_conf, task
from tests.unit.scheduler.world import World, owner_of

HOUR = 3600
USERS = scheduler_conf(
    "enqueue, allocate, backfill", ["priority", "gang"], ["users", "drf", "predicates", "proportion"]
)
with_users = pytest.mark.parametrize("conf", [USERS, GPU_CLUSTER], ids=["users", "profile"])
any_configuration = pytest.mark.parametrize("conf", [SHIPPED, USERS, GPU_CLUSTER], ids=["shipped", "users", "profile"])


def by(name, pods=1, cpu=1, **spec):
    """The first letter of a job's name says whose it is."""
    return job(name, task("w", pods, cpu=cpu), annotations={SUBMITTED_BY: f"user-{name[0]}"}, **spec)


def many(letter, count, **spec):
    return [by(f"{letter}{number}", **spec) for number in range(count)]


def limited(name="team", parent=None, **capability):
    return queue(name, annotations={USER_CAPABILITY: json.dumps(capability)}, parent=parent)


def annotate(world, name, key, value, kind="Job"):
    return world.patch(kind, name, {"metadata": {"annotations": {key: value}}}).run()


def top(world, name, minute=0):
    return annotate(world, name, TOP, f"2027-01-15T09:{minute:02}:00Z")


def one_at_a_time(world):
    """Finish whatever runs until nothing does, and return the order of all starts."""
    while running := list(world.counts):
        world.finish(*running).wait(2)
    return list(dict.fromkeys(owner_of(each.pod) for each in world.made(plan.Bind)))


@with_users
def test_the_order_follows_what_people_hold_within_one_cycle(conf):
    world = World(*many("a", 8), *many("b", 4, cpu=2), *many("c", 1), conf=conf).run().run(node("n", cpu=9))
    assert sorted(world.counts) == ["a0", "a1", "a2", "a3", "b0", "b1", "c0"]


@with_users
@pytest.mark.parametrize("waited", [0, HOUR], ids=["at once", "once the flood is in line"])
def test_a_flood_leaves_a_newcomer_the_next_start(conf, waited):
    world = World(node("n", cpu=2), *many("a", 60), conf=conf).run().wait(waited).run(by("b0"))
    assert set(world.finish("a0").wait(2).counts) == {"a1", "b0"}


def test_capacity_is_kept_for_a_large_job_behind_a_flood():
    flood = many("a", 60, runningEstimate="30m")
    world = World(node("n", cpu=4), *flood, conf=GPU_CLUSTER).run().run(by("b0", 4)).wait(900)
    for name in list(world.counts):
        world.finish(name).wait(60)
    assert world.counts == {"b0": 4}


@with_users
def test_priority_goes_before_peoples_shares(conf):
    world = World(node("n", cpu=2), priority_class("high", 9, preemptionPolicy="Never"), *many("a", 2), conf=conf).run()
    world.run(by("b0"), by("a9", priorityClassName="high"))
    assert set(world.finish("a0").run().counts) == {"a1", "a9"}


@with_users
@pytest.mark.parametrize("notes", [{}, {USER_CAPABILITY: '{"cpu": 1}'}, {USER_MAX_JOBS: "1"}], ids=str)
def test_a_finished_job_costs_a_few_attempts_however_many_wait(conf, notes, monkeypatch):
    world = World(node("n", cpu=2), queue("team", annotations=notes), *many("a", 300, queue="team"), conf=conf).run()
    tried, run = [], Attempt.run
    monkeypatch.setattr(Attempt, "run", lambda attempt: (tried.append(attempt.gang), run(attempt)))
    before = set(world.counts)
    assert len(set(world.finish("a0").run().counts) - before) == 1
    assert len(set(tried)) < 20


@with_users
def test_a_person_at_their_limit_says_so_and_keeps_nothing_from_others(conf):
    world = World(node("n", cpu=8), limited(cpu=2), queue("other"), by("a0", 2, queue="team"), conf=conf).run()
    world.run(*many("a", 4, queue="team")[1:], by("a9", 3, queue="team")).wait(HOUR)
    assert world.waiting("a1").cause == world.waiting("a9").cause == "UserLimit"
    assert "user-a is at queue team's limit of 2 CPUs for each user, with 2 in use" in world.waiting("a1").message
    assert "needs 3 CPUs, more than" in world.waiting("a9").message
    assert not world.pods("a1")
    world.run(by("b0", 5, queue="other")).run(by("c0", queue="team"))
    assert world.counts == {"a0": 2, "b0": 5, "c0": 1}
    assert set(world.finish("a0").run().counts) == {"a1", "a2", "b0", "c0"}


@with_users
def test_a_limit_on_a_parent_sums_over_its_children_and_follows_edits(conf):
    tree = limited("lab", cpu=3), queue("x", parent="lab"), queue("y", parent="lab")
    elastic = by("a1", 4, queue="y", minAvailable=1)
    world = World(node("n", cpu=8), *tree, by("a0", queue="x"), conf=conf).run().run(elastic)
    assert (world.counts, world.waiting("a1").cause) == ({"a0": 1, "a1": 2}, "UserLimit")
    assert annotate(world, "lab", USER_CAPABILITY, '{"cpu": 1}', "Queue").restart().run().counts["a1"] == 2
    assert annotate(world, "lab", USER_CAPABILITY, None, "Queue").counts["a1"] == 4


@with_users
def test_the_number_of_jobs_is_limited(conf):
    jobs = *many("a", 4, queue="team"), by("b0", queue="team")
    world = World(node("n", cpu=8), queue("team", annotations={USER_MAX_JOBS: "2"}), *jobs, conf=conf).run()
    assert set(world.counts) == {"a0", "a1", "b0"}
    assert "limit of 2 running jobs" in world.waiting("a2").message
    assert set(world.restart().finish("a1").run().counts) == {"a0", "a2", "b0"}


def test_a_person_at_their_limit_preempts_only_their_own():
    jobs = by("a0", 2, queue="team"), by("b0", 2, queue="team")
    world = World(node("n", cpu=8), limited(cpu=2), priority_class("high", 9), *jobs, conf=GPU_CLUSTER).run()
    assert world.run(by("a1", 2, queue="team", priorityClassName="high")).counts == {"a1": 2, "b0": 2}


def test_a_limit_without_the_plugin_is_not_ignored_in_silence():
    world = World(node("n"), limited(cpu=1), by("a0", 2, queue="team")).run()
    assert "lacks the plugin users" in world.notices("InvalidAnnotation")[0][1]


RULES = {
    "namespace": ({ALLOWED_NAMESPACES: "other"}, "does not allow namespace ns"),
    "groups": ({ALLOWED_GROUPS: "vision"}, "only members of vision"),
    "priority of a pod": ({MAX_PRIORITY: "8"}, "priority 9 is above"),
}


@any_configuration
@pytest.mark.parametrize(("rule", "says"), RULES.values(), ids=RULES)
def test_plain_pods_wait_until_their_queue_allows_them(conf, rule, says):
    tree = queue("lab", annotations=rule), queue("team", parent="lab"), priority_class("high", 9)
    gang = pod_group("g", queue="team", minMember=1), pod("p", group="g", priorityClassName="high")
    world = World(node("n"), *tree, *gang, conf=conf).run()
    assert (world.counts, world.waiting("g").cause) == ({}, "NotAllowed")
    assert says in world.waiting("g").message
    lifted = {ALLOWED_NAMESPACES: "ns", ALLOWED_GROUPS: "system:serviceaccounts:ns", MAX_PRIORITY: "9"}
    assert world.patch("Queue", "lab", {"metadata": {"annotations": lifted}}).run().counts == {"g": 1}


def test_a_class_that_is_made_after_its_job_is_held_to_the_highest_priority():
    world = World(
        queue("team", annotations={MAX_PRIORITY: "8"}), by("a0", queue="team", priorityClassName="high")
    ).run()
    assert world.run(priority_class("high", 9), node("n")).waiting("a0").cause == "NotAllowed"


def test_a_group_that_names_a_job_as_its_owner_gains_nothing():
    world = World(node("n"), queue("team", annotations={ALLOWED_GROUPS: "vision"}), by("a0", queue="team")).run()
    group = pod_group("g", queue="team", minMember=1)
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "a0", "controller": True}
    group["metadata"]["ownerReferences"] = [owner | {"uid": world.get("Job", "a0").metadata.uid}]
    assert world.run(group, pod("p", group="g")).counts == {"a0": 1}


@any_configuration
def test_a_held_job_keeps_its_place_and_no_capacity(conf):
    world = World(node("n", cpu=1), *many("a", 4), conf=conf).run()
    annotate(world, "a1", HELD_BY, "user-b").wait(HOUR)
    assert (world.waiting("a1").cause, world.waiting("a1").message) == ("Held", "held by user-b")
    assert world.finish("a0").restart().run().counts == {"a2": 1}
    annotate(world, "a2", HELD_BY, "user-b")
    assert one_at_a_time(annotate(world, "a1", HELD_BY, None)) == ["a0", "a2", "a1", "a3"]


def test_a_job_that_is_held_while_its_victims_leave_does_not_start():
    world = World(node("n", cpu=1), priority_class("high", 9), by("a0"), conf=GPU_CLUSTER).run()
    assert world.add(by("b0", priorityClassName="high")).settle().evicted
    assert "b0" not in annotate(world, "b0", HELD_BY, "user-b").counts


@any_configuration
@pytest.mark.parametrize("waited", [0, HOUR], ids=["at once", "once they are in line"])
def test_top_trades_places_with_ones_own_jobs_only(conf, waited):
    world = World(node("n", cpu=1), *map(by, ("c0", "b0", "a0", "b1", "a1", "b2", "a2")), conf=conf).run().wait(waited)
    assert one_at_a_time(top(world, "a2")) == ["c0", "b0", "a2", "b1", "a0", "b2", "a1"]
    assert not world.evicted


@any_configuration
def test_the_latest_top_goes_first_whatever_the_estimates_and_after_a_restart(conf):
    jobs = by("a0"), by("a1", runningEstimate="5m"), by("a2", runningEstimate="9h"), by("a3")
    world = World(node("n", cpu=1), jobs[0], conf=conf).run().run(*jobs[1:])
    assert one_at_a_time(top(top(world, "a3"), "a2", minute=1).restart().run()) == ["a0", "a2", "a3", "a1"]


@any_configuration
def test_a_moved_gang_must_be_admitted_again(conf):
    closed = queue("closed") | {"status": {"state": "Closed"}}
    world = World(closed, pod_group("g", minMember=1), pod("p", group="g"), conf=conf)
    assert world.run().phase("g") == "Inqueue"
    world.patch("PodGroup", "g", {"spec": {"queue": "closed"}}).run(node("n"))
    assert (world.counts, world.phase("g"), world.waiting("g").cause) == ({}, "Pending", "QueueClosed")


@pytest.mark.parametrize(("refusal", "runs"), [(None, "a-high"), ("a webhook says no", "a-low")])
def test_a_person_stays_within_the_limit_until_their_own_victims_have_gone(refusal, runs):
    conf = scheduler_conf("enqueue, allocate, preempt", ["priority", "gang"], ["users"])
    world = World(
        node("n", 8), priority_class("high", 9), limited(cpu=2), by("a-low", 2, queue="team"), conf=conf
    ).run()
    world.refuse = lambda decision: refusal if isinstance(decision, plan.Evict) else None
    assert "a-high" not in world.add(by("a-high", 2, queue="team", priorityClassName="high")).settle().counts
    assert world.wait(100).counts == {runs: 2}
