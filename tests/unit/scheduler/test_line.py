"""Who is in line for a plan, that nobody starves, and what an overrun costs."""

import math
import random
from unittest.mock import patch

import pytest

from lahar_api.people import SUBMITTED_BY
from lahar_api.podgroup import FIRST_IN_LINE
from lahar_api.run_times import MAX_RUN_TIME
from lahar_scheduler import plan
from lahar_scheduler.configuration import RECOMMENDED, parse_configuration
from lahar_scheduler.plugins.reservation import urgency
from lahar_scheduler.profiles import GPU_CLUSTER
from lahar_scheduler.state.gangs import Gang
from tests.e2e.support.objects import hyper_node, job, node, priority_class, queue, reservation, scheduler_conf, task
from tests.unit.scheduler.test_reservations import HOUR, MINUTE, four_nodes, sized
from tests.unit.scheduler.world import World

DAY = 24 * HOUR


def with_arguments(arguments):
    return RECOMMENDED + f"        arguments: {{{arguments}}}\n"


def conf_of(*plugins, actions=""):
    rest = ["predicates", *plugins, "reservation"]
    return scheduler_conf(f"enqueue, allocate, {actions}", ["priority", "gang"], rest)


def first_in_line(world):
    jobs = (each.metadata.name for each in world.all("Job"))
    return [name for name in jobs if any(each.type == FIRST_IN_LINE for each in world.group(name).status.conditions)]


def hours_to_start(world, name):
    return round((world.waiting(name).estimated_start.timestamp() - world.now) / HOUR, 1)


def stream(world, arrivals, step, steps, run_time):
    """Submit jobs at each step, and end each after its run time. Yield after each arrival."""
    ends = {}
    for number in range(steps):
        world.run(*arrivals(number))
        for name in world.counts:
            ends.setdefault(name, world.now + run_time(name))
        yield
        world.wait(step)
        for name in [name for name, end in ends.items() if end <= world.now]:
            world.delete("Job", name).run()
            del ends[name]


# The order


def test_the_first_in_line_has_waited_longest_for_its_length_until_one_has_waited_a_day():
    world = four_nodes(sized("old", 3, "99h")).run(sized("slow", 2, "10h")).wait(9 * HOUR).run(sized("quick", 2, "1h"))
    assert first_in_line(world.wait(59 * MINUTE)) == ["slow"]
    assert first_in_line(world.wait(2 * MINUTE)) == ["quick"]
    assert first_in_line(world.wait(14 * HOUR)) == ["slow"]


def test_of_equally_long_jobs_the_larger_comes_first():
    world = four_nodes(sized("old", 3, "99h")).run(sized("narrow", 2, "1h"), sized("wide", 4, "1h"))
    assert first_in_line(world.wait(11 * MINUTE)) == ["wide"]


@pytest.mark.parametrize("setting", ["arguments: {reservation.by-age-after: 0s}", "enableJobOrder: false"])
def test_the_line_can_go_by_age_alone(setting):
    world = four_nodes(sized("old", 3, "99h"), conf=f"{RECOMMENDED}        {setting}\n")
    assert first_in_line(world.run(sized("slow", 2, "10h"), sized("quick", 2, "1m")).wait(HOUR)) == ["slow"]


@pytest.mark.parametrize("seed", range(5))
def test_the_most_urgent_has_the_highest_score_until_the_time_that_is_given(seed):
    rng, gangs = random.Random(seed), [Gang(f"ns/{number}") for number in range(10)]
    created = dict(zip(gangs, sorted(rng.sample(range(5000), 10)), strict=True))
    for gang in gangs:
        gang.estimate, gang.min_resources = rng.randint(60, 9000), {"cpu": rng.randint(1, 100)}

    def best(now):
        return max(gangs, key=lambda each: ((now - created[each]) / each.estimate) ** 3 * each.min_resources["cpu"])

    with patch.object(Gang, "created", property(created.get)):
        now = 5000
        while now < math.inf:
            first, until = urgency.most_urgent(gangs, {"cpu": 100}, now, 1e9)
            assert best(now) is first is best(min(until - 1, 1e8))
            now = until if until < 1e8 else math.inf


def test_waiting_jobs_at_rest_cost_no_cycles_and_only_the_oldest_are_scored():
    world = four_nodes(sized("old", 4, "99h")).run(*(sized(f"j{n}", 1, f"{100 + n}m") for n in range(70)))
    assert world.wait(HOUR).scheduler.next_deadline() > world.now + DAY
    with patch.object(urgency, "_slope", wraps=urgency._slope) as scored:
        world.cycle()
    assert scored.call_count <= 50


# Several plans


@pytest.mark.parametrize(("depth", "starts"), [(1, True), (2, False)])
def test_with_more_depth_a_long_job_cannot_delay_the_second_in_line(depth, starts):
    world = four_nodes(sized("old", 2, "1h"), conf=with_arguments(f"reservation.depth: {depth}"))
    world.run(sized("first", 3, "1h"), sized("second", 4, "9h")).wait(11 * MINUTE)
    assert ("long" in world.run(sized("long", 1, "9h")).counts) == starts
    assert starts or "brief" in world.run(sized("brief", 1, "90m")).counts  # It ends before the second starts.


@pytest.mark.parametrize("depth", ["0", "2.5", "99", "many"])
def test_a_wrong_depth_is_named(depth):
    [warning] = parse_configuration(with_arguments(f"reservation.depth: {depth}")).warnings
    assert "reservation.depth" in warning.message


def test_the_first_of_each_queue_has_a_plan():
    world = four_nodes(queue("q"), sized("old", 2, "1h"), conf=conf_of())
    world.run(sized("first", 3, "1h")).wait(MINUTE).run(sized("second", 4, "1h", queue="q")).wait(11 * MINUTE)
    assert world.run(sized("long", 1, "9h")).waiting("long").cause == "Reserved"
    assert world.finish("old").run().counts == {"first": 3}
    assert world.finish("first").run().counts == {"second": 4}


def test_jobs_of_one_queue_that_want_different_nodes_both_have_a_plan():
    def on(pool, name, pods, estimate):
        return job(name, task("w", pods, pod={"nodeSelector": {"pool": pool}}), runningEstimate=estimate)

    world = World(*(node(f"{pool}{n}", cpu=1, labels={"pool": pool}) for pool in "ab" for n in "12"), conf=RECOMMENDED)
    for name, pods, estimate in (("old", 1, "1h"), ("wide", 2, "1h"), ("long", 1, "9h")):
        world.run(*(on(pool, f"{name}-{pool}", pods, estimate) for pool in "ab")).wait(11 * MINUTE)
    assert world.counts == {"old-a": 1, "old-b": 1}


def test_a_restart_finds_which_queue_leads_although_the_shares_have_moved():
    queues = queue("a", deserved={"cpu": "2"}), queue("b", deserved={"cpu": "2"})
    world = four_nodes(*queues, sized("old", 2, "5h", queue="b"), conf=conf_of("capacity"))
    world.run(sized("of-a", 4, "1h", queue="a"), sized("of-b", 4, "1h", queue="b")).wait(11 * MINUTE)
    world.run(sized("fill", 2, "1h", queue="a")).delete("Job", "old").run().wait(5)
    assert first_in_line(world) == ["of-a"]
    world.decisions.clear()
    assert not world.restart().wait(5).made(plan.ReportGroup)
    assert world.finish("fill").run().counts == {"of-a": 4}


def test_plans_leave_the_order_of_queues_to_their_shares():
    queues = queue("a", deserved={"cpu": "3"}), queue("b", deserved={"cpu": "1"})
    world = four_nodes(*queues, sized("old", 4, "1h"), conf=conf_of("capacity"))
    world.run(*(sized(f"{name}{n}", 1, "1h", queue=name) for name in "ba" for n in range(5))).wait(11 * MINUTE)
    assert sorted(name[0] for name in world.finish("old").run().counts) == [*"aaab"]


def test_a_plan_and_its_estimated_start_go_around_a_window():
    world = four_nodes(sized("old", 2, "1h"))
    window = reservation("w", 90 * MINUTE, "2h", now=world.now, nodeCount=1)
    world.run(window, sized("wide", 4, "1h")).wait(12 * MINUTE)
    assert hours_to_start(world, "wide") == 3.3
    assert "gap" in world.run(sized("gap", 1, "3h")).counts
    assert world.finish("old", "gap").wait(3 * HOUR + 19 * MINUTE).counts == {"wide": 4}


# Starvation


def test_a_wide_job_starts_in_a_stream_of_long_jobs_without_estimates():
    world = four_nodes(sized("s", 1)).run(sized("wide", 4))
    steps = stream(world, lambda n: [sized(f"s{n}", 1)], HOUR, 24, lambda name: 3 * HOUR)
    assert any("wide" in world.counts for _ in steps)


def test_a_wide_job_starts_in_a_stream_of_jobs_that_each_overrun_a_little():
    world = four_nodes(sized("s", 1, "25m")).run(sized("wide", 4, "10m"))
    steps = stream(world, lambda n: [sized(f"s{n}", 1, "25m")], 10 * MINUTE, 6, lambda name: 30 * MINUTE)
    assert any("wide" in world.counts for _ in steps)


@pytest.mark.parametrize("actions", ["", "reclaim"])
@pytest.mark.parametrize("estimate", ["1h", None])
def test_a_job_that_is_larger_than_its_fair_share_starts_and_is_not_reclaimed_at_once(actions, estimate):
    world = four_nodes(queue("a"), queue("b"), conf=conf_of("proportion", actions=actions))
    world.run(*(sized(f"early{n}", 1, "30m", queue="a") for n in range(3))).run(sized("wide", 4, estimate, queue="b"))
    steps = stream(world, lambda n: [sized(f"s{n}", 1, "30m", queue="a")], 10 * MINUTE, 8, lambda name: 30 * MINUTE)
    assert any("wide" in world.counts for _ in steps)
    world.run(sized("more", 1, queue="a")).restart().wait(10 * MINUTE)
    assert (world.counts, world.evicted) == ({"wide": 4}, [])


@pytest.mark.parametrize("share", [{}, {"deserved": {"cpu": "2"}}], ids=["by weight", "stated"])
@pytest.mark.parametrize("estimate", ["30m", None])
def test_so_does_one_that_borrows_under_the_profile_whatever_the_other_queue_could_evict(share, estimate):
    world = four_nodes(queue("a", **share), queue("b", **share), priority_class("high", 9), conf=GPU_CLUSTER)
    world.run(*(sized(f"early{n}", 1, estimate, queue="a") for n in range(3))).run(sized("wide", 4, "1h", queue="b"))

    def urgent(number):
        return [sized(f"s{number}", 1, estimate, queue="a", priorityClassName="high")]

    assert any("wide" in world.counts for _ in stream(world, urgent, 10 * MINUTE, 8, lambda name: 30 * MINUTE))
    assert world.restart().wait(10 * MINUTE).counts == {"wide": 4}
    assert "wide" not in world.wait(HOUR).counts  # It has run for as long as it waited.


@pytest.mark.parametrize(
    ("guarantee", "deserved", "reclaims"),
    [("0", "1", False), ("1", "1", True), ("0", "0", True)],
    ids=["within its time", "against a guarantee", "with no share at all"],
)
def test_when_a_job_that_has_passed_its_share_is_reclaimed(guarantee, deserved, reclaims):
    owner = queue("a", deserved={"cpu": "2"}, guarantee={"resource": {"cpu": guarantee}})
    world = four_nodes(owner, *(queue(name, deserved={"cpu": deserved}) for name in "bc"), conf=GPU_CLUSTER)
    world.run(sized("old", 4, "1h", queue="a")).run(*(sized(name, 2, "1h", queue=name) for name in "bc")).wait(HOUR)
    assert world.finish("old").run().counts == {"b": 2, "c": 2}
    assert ("due" in world.run(sized("due", 1, queue="a")).counts) == reclaims


@pytest.mark.parametrize("share", ["proportion", "capacity"])
def test_a_job_that_has_passed_its_share_and_lost_pods_to_reclaim_becomes_whole_again(share):
    queues = (queue(name, deserved={"cpu": "2"}) for name in "ab")
    conf = scheduler_conf("enqueue, allocate, reclaim", ["priority", "gang"], ["predicates", share, "reservation"])
    world = four_nodes(*queues, sized("wide", 4, queue="b"), conf=conf)
    steps = stream(
        world,
        lambda n: [sized(f"s{n}", 1, "30m", queue="a")],
        10 * MINUTE,
        9,
        lambda name: DAY if name == "wide" else 30 * MINUTE,
    )
    next(steps)
    assert world.counts["wide"] == 3
    assert any(world.counts["wide"] == 4 for _ in steps)


def test_no_nodes_gather_for_a_job_that_would_be_reclaimed_because_its_queue_is_in_debt():
    queues = queue("a", deserved={"cpu": "2"}), queue("b", deserved={"cpu": "2"})
    world = four_nodes(*queues, sized("old", 1, "1h", queue="a"), conf=GPU_CLUSTER)
    world.run(sized("wide", 4, "1h", queue="b")).wait(HOUR).finish("old").run().wait(50 * MINUTE).finish("wide")
    world.run(sized("small", 1, "9h", queue="a")).run(sized("other", 4, "1h", queue="a"))
    world.run(sized("next", 4, "1h", queue="b")).wait(30 * MINUTE)
    assert first_in_line(world) == ["other"]
    assert first_in_line(world.delete("Job", "other").wait(5)) == ["next"]  # Nobody is left to reclaim.


def test_a_queue_that_has_passed_its_share_makes_up_for_it():
    world = four_nodes(queue("a"), queue("b"), sized("old", 1, "1h", queue="a"), conf=conf_of("proportion"))
    world.run(sized("wide", 4, "1h", queue="b"), sized("next", 4, "1h", queue="b")).wait(11 * MINUTE)
    world.run(*(sized(f"s{n}", 1, "2h", queue="a") for n in range(12))).finish("old").run()
    assert world.counts == {"wide": 4}
    world.wait(HOUR).finish("wide").run().restart().wait(20 * MINUTE)
    assert "next" not in world.finish(*world.counts).run().counts
    assert world.wait(41 * MINUTE).finish(*world.counts).run().counts == {"next": 4}


@pytest.mark.parametrize("actions", ["preempt", "preempt, reclaim"])
def test_another_queue_cannot_take_the_planned_capacity_by_priority_or_by_preempting(actions):
    queues = queue("a", reclaimable=False), queue("b", deserved={"cpu": "4"})
    world = four_nodes(*queues, priority_class("high", 9), conf=conf_of("capacity", actions=actions))
    world.run(sized("low", 2, "1h", queue="a")).run(sized("wide", 4, "1h", queue="b")).wait(11 * MINUTE)
    world.run(*(sized(f"high{n}", n, "9h", queue="a", priorityClassName="high") for n in (1, 2, 3))).wait(20 * MINUTE)
    assert (world.counts, world.evicted) == ({"low": 2}, [])
    assert world.finish("low").run().counts == {"wide": 4}


def test_a_queue_that_could_reclaim_does_that_and_leaves_the_planned_capacity_alone():
    queues = queue("a", deserved={"cpu": "1"}), queue("b", deserved={"cpu": "3"}), queue("c", deserved={"cpu": "0"})
    world = four_nodes(*queues, sized("service", 1, "99h", queue="c"), conf=GPU_CLUSTER)
    world.run(sized("old", 2, "1h", queue="b")).run(sized("wide", 3, "1h", queue="b"))
    world.wait(11 * MINUTE).run(sized("long", 1, "9h", queue="a"))
    assert world.evicted == ["service-w-0"]
    assert world.finish("old").run().counts == {"wide": 3, "long": 1}


def test_high_priorities_in_the_queue_that_leads_do_not_starve_another():
    queues = queue("a", deserved={"cpu": "2"}), queue("b", deserved={"cpu": "2"})
    world = four_nodes(*queues, priority_class("high", 9), sized("s", 2, "30m", queue="a"), conf=conf_of("capacity"))
    world.run(sized("theirs", 4, "1h", queue="a")).wait(11 * MINUTE).run(sized("wide", 4, "1h", queue="b"))

    def urgent(number):
        return [sized(f"s{number}", 1, "30m", queue="a", priorityClassName="high")]

    assert any("wide" in world.counts for _ in stream(world, urgent, 10 * MINUTE, 10, lambda name: 30 * MINUTE))


@pytest.mark.parametrize(("pods", "others_wait"), [(2, True), (3, True), (3, False)])
def test_a_job_that_waits_for_its_fair_share_has_an_estimated_start(pods, others_wait):
    world = four_nodes(queue("a"), queue("b"), sized("theirs", 2, "1h", queue="a"), sized("own", 2, "2h", queue="b"))
    world.run(sized("mine", pods, "1h", queue="b"), *[sized("rival", 2, "10m", queue="a")] * others_wait).wait(5)
    assert hours_to_start(world, "mine") == 2


# Overruns


def by(person, name, estimate, **notes):
    return sized(name, 4, estimate, annotations={SUBMITTED_BY: person} | notes)


def next_to_start(world, running, *waiting):
    [name] = world.run(*waiting).wait(11 * MINUTE).delete("Job", running).run().counts
    return name


@pytest.mark.parametrize(("estimate", "starts"), [("1s", "honest"), ("40m", "again")], ids=["far", "a little"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_far_overrun_costs_its_person_their_place(estimate, starts, restarts):
    world = four_nodes(by("user-a", "first", estimate)).run(by("user-a", "again", "1s"), by("user-b", "honest", "5h"))
    world.wait(HOUR)
    assert bool(world.notices("EstimateOverrun")) == (starts == "honest")
    assert next_to_start(world.restart() if restarts else world, "first") == starts


@pytest.mark.parametrize(("later", "starts"), [(HOUR, "honest"), (DAY, "again")])
def test_the_penalty_outlasts_the_job_and_a_restart_by_a_day(later, starts):
    world = four_nodes(by("user-a", "first", "1s")).wait(HOUR).delete("Job", "first").run(by("user-b", "old", "99h"))
    world.restart().wait(later - 20 * MINUTE).run(by("user-b", "honest", "5h"), by("user-a", "again", "1s"))
    assert "a job of user-a has run far past" in world.waiting("again").message
    assert next_to_start(world.wait(20 * MINUTE), "old") == starts


def test_a_maximum_run_time_counts_in_spite_of_a_penalty():
    world = four_nodes(by("user-a", "first", "1s")).wait(HOUR)
    bounded = by("user-a", "bounded", "1s", **{MAX_RUN_TIME: "5m"})
    assert next_to_start(world, "first", by("user-b", "honest", "5h"), bounded) == "bounded"


def test_the_estimate_of_a_doubted_job_counts_once_it_runs():
    world = four_nodes(by("user-a", "first", "1s")).wait(HOUR)
    assert next_to_start(world, "first", by("user-a", "again", "3h")) == "again"
    assert hours_to_start(world.run(by("user-b", "honest", "1h")).wait(5), "honest") == 3


def test_the_penalty_can_be_turned_off():
    world = four_nodes(by("user-a", "first", "1s"), conf=with_arguments("reservation.overrun-penalty: 0s")).wait(HOUR)
    assert next_to_start(world, "first", by("user-b", "honest", "5h"), by("user-a", "again", "1s")) == "again"


def test_a_job_that_ended_while_no_scheduler_ran_has_not_overrun():
    world = four_nodes(by("user-a", "first", "1h")).finish("first")
    world.now += DAY
    assert not world.restart().run().notices("EstimateOverrun")
    assert world.get("Queue", "default").status.penalties is None


# Where a plan is


def plan_in_racks():
    """Each rack is full, and the second will be free first."""

    def filling(rack, estimate):
        return job(
            f"in-{rack}", task("w", pod={"nodeSelector": {"kubernetes.io/hostname": rack}}), runningEstimate=estimate
        )

    network = hyper_node("rack-a", 1, "a"), hyper_node("rack-b", 1, "b"), hyper_node("spine", 2, "rack-a", "rack-b")
    running = filling("a", "5h"), filling("b", "2h")
    world = World(node("a", cpu=1), node("b", cpu=1), *network, *running, conf=RECOMMENDED).run()
    return world.run(sized("next", 1, "9h")).wait(MINUTE).run(sized("behind", 1, "9h")).wait(11 * MINUTE)


def planned(world):
    return [world.waiting(name).planned_hyper_nodes for name in ("next", "behind")]


def test_a_status_names_the_racks_of_its_plan_and_follows_it():
    world = plan_in_racks()
    assert planned(world) == [("rack-b",), ()]
    world.patch("Job", "in-a", {"spec": {"runningEstimate": "1h"}})
    assert planned(world.wait(5)) == [("rack-a",), ()]
    world.delete("Job", "next").wait(5)
    assert world.waiting("behind").planned_hyper_nodes == ("rack-a",)


def test_a_restart_does_not_write_the_racks_again():
    world = plan_in_racks()
    before = len(world.made(plan.ReportGroup))
    assert planned(world.restart().run()) == [("rack-b",), ()]
    assert len(world.made(plan.ReportGroup)) == before


@pytest.mark.parametrize("restarts", [False, True])
def test_the_racks_go_with_the_plan(restarts):
    world = plan_in_racks()
    world.configure(scheduler_conf("enqueue, allocate", ["gang"], ["predicates"]))
    assert planned((world.restart() if restarts else world).wait(5)) == [(), ()]
