"""Reservations, backfill around them, and estimated starts."""

import pytest

from lahar_api.run_times import MAX_RUN_TIME, RUNNING_ESTIMATE
from lahar_scheduler import plan
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED, parse_configuration
from tests.e2e.support.objects import job, node, pod, pod_group, priority_class, queue, scheduler_conf, task
from tests.unit.scheduler.world import World

MINUTE, HOUR = 60, 3600


def sized(name, pods, estimate=None, **spec):
    return job(name, task("w", pods), **({"runningEstimate": estimate} if estimate else {}), **spec)


def four_nodes(*more, conf=RECOMMENDED):
    return World(*(node(f"n{i}", cpu=1) for i in range(4)), *more, conf=conf).run()


def wide_one_waits(wide=4, running="1h", conf=RECOMMENDED):
    """Two of four nodes are busy, and the wide job has waited past the threshold."""
    return four_nodes(sized("old", 2, running), conf=conf).run(sized("wide", wide, "1h")).wait(11 * MINUTE)


NEWCOMERS = {
    "one that ends in time fills the gap": ("30m", 2, 4, True),
    "one that ends too late waits": ("2h", 1, 4, False),
    "one without an estimate waits": (None, 1, 4, False),
    "a long one takes a node that the plan does not need": ("9h", 1, 3, True),
    "but not more than are left over": ("9h", 2, 3, False),
}


@pytest.mark.parametrize(("estimate", "pods", "wide", "starts"), NEWCOMERS.values(), ids=NEWCOMERS)
def test_who_may_use_the_kept_capacity(estimate, pods, wide, starts):
    world = wide_one_waits(wide).run(sized("new", pods, estimate))
    assert ("new" in world.counts) == starts
    assert starts or world.waiting("new").cause == "Reserved"


def test_nothing_is_kept_before_the_threshold():
    world = four_nodes(sized("old", 2, "1h")).run(sized("wide", 4)).wait(9 * MINUTE).run(sized("new", 1))
    assert "new" in world.counts


def test_configurations_from_volcano_keep_nothing():
    world = wide_one_waits(conf=SHIPPED).run(sized("new", 1))
    assert "new" in world.counts
    assert world.waiting("wide").estimated_start is None


@pytest.mark.parametrize("estimate", ["5m", None])
@pytest.mark.parametrize(("conf", "starts"), [(RECOMMENDED, True), (SHIPPED, False)], ids=["kept", "first fit"])
def test_a_wide_gang_starts_in_an_endless_stream_of_small_jobs(conf, starts, estimate):
    world = four_nodes(sized("s0", 1, estimate), conf=conf).run(sized("wide", 4))
    since = {}
    for minute in range(1, 25):
        world.run(sized(f"s{minute}", 1, estimate)).wait(MINUTE)
        for name in world.counts.keys() - {"wide"}:
            if world.now - since.setdefault(name, world.now) >= 2 * MINUTE:
                world.finish(name).run()
    assert ("wide" in world.counts) == starts


def test_a_job_that_ends_early_brings_the_start_forward():
    world = wide_one_waits().run(sized("long", 1, "2h")).finish("old").run()
    assert world.counts == {"wide": 4}


@pytest.mark.parametrize("estimate", [None, "15m"], ids=["no estimate", "past its estimate"])
def test_nodes_do_not_stay_idle_behind_a_service(estimate):
    world = wide_one_waits(running=estimate).run(sized("new", 2))
    assert "new" not in world.counts
    assert "new" in world.wait(HOUR + 10 * MINUTE).counts


def test_pods_of_other_schedulers_are_not_waited_for():
    world = four_nodes(pod("other", nodeName="n0", schedulerName="other")).run(sized("wide", 4)).wait(HOUR)
    assert "new" in world.run(sized("new", 3)).counts


def test_a_job_that_can_never_fit_keeps_nothing_and_the_next_one_does():
    world = four_nodes(sized("old", 2, "1h")).run(sized("huge", 5)).wait(11 * MINUTE).run(sized("a", 1))
    assert "a" in world.counts
    world.run(sized("wide", 3)).wait(11 * MINUTE).run(sized("b", 1))
    assert world.waiting("b").cause == "Reserved"


def test_a_job_that_its_queue_has_no_capacity_for_keeps_no_nodes():
    world = four_nodes(queue("q", capability={"cpu": "3"}), sized("old", 2, "1h", queue="q"))
    world.run(sized("wide", 3, queue="q")).wait(11 * MINUTE).run(sized("sibling", 1, queue="q"), sized("other", 2))
    assert world.counts == {"old": 2, "other": 2}


def test_a_higher_priority_goes_before_a_reservation():
    world = wide_one_waits().run(priority_class("high", 9), sized("urgent", 2, priorityClassName="high"))
    assert "urgent" in world.counts


def test_a_restart_finds_the_same_plan():
    world = wide_one_waits().wait(30 * MINUTE).restart().run(sized("late", 1, "30m"), sized("short", 1, "10m"))
    assert world.counts == {"old": 2, "short": 1}


def test_a_pod_group_gives_its_estimate_by_annotation():
    group = pod_group("g", minMember=1, annotations={RUNNING_ESTIMATE: "5m"})
    assert "g" in wide_one_waits().run(group, pod("p", group="g")).counts


def test_a_maximum_run_time_serves_as_an_estimate():
    assert "new" in wide_one_waits().run(sized("new", 1, annotations={MAX_RUN_TIME: "5m"})).counts


def test_the_shortest_estimate_fills_a_gap_first():
    world = four_nodes(sized("old", 4, "1h")).run(sized("slow", 4, "2h"), sized("quick", 4, "5m"))
    assert world.finish("old").run().counts == {"quick": 4}


def test_each_estimated_start_follows_from_the_jobs_ahead():
    world = four_nodes(sized("old", 4, "1h"))
    start = world.now
    world.run(sized("a", 4, "2h"), sized("b", 4, "3h"), sized("c", 4), sized("d", 4, "4h")).wait(5)
    hours = {name: world.waiting(name).estimated_start for name in "abcd"}
    hours = {name: when and round((when.timestamp() - start) / HOUR, 2) for name, when in hours.items()}
    assert hours == {"a": 1, "b": 3, "c": 6, "d": None}


def test_no_start_is_estimated_behind_a_job_without_an_estimate_or_past_it():
    assert wide_one_waits(running=None).waiting("wide").estimated_start is None
    assert wide_one_waits().wait(HOUR).waiting("wide").estimated_start is None


def test_an_estimate_that_moves_a_little_is_not_written_again():
    world = four_nodes(sized("old", 4, "10h")).run(sized("wide", 4)).wait(5)
    before = world.waiting("wide").estimated_start
    world.decisions.clear()
    for minutes in range(1, 20):
        world.patch("Job", "old", {"spec": {"runningEstimate": f"10h{minutes}m"}}).run(node("tiny", cpu=0)).wait(30)
    assert world.waiting("wide").estimated_start == before
    assert not world.made(plan.ReportGroup)


def test_a_wrong_argument_is_named():
    policy = parse_configuration(RECOMMENDED + "        arguments: {reservation.after: soon}\n")
    [settings] = [each.settings for each in policy.plugins if each.name == "reservation"]
    assert settings.after_seconds == 10 * MINUTE
    assert "reservation.after: 'soon' is not a duration" in policy.warnings[0].message


def test_a_job_does_not_get_the_kept_capacity_by_having_somebody_that_it_could_preempt():
    conf = scheduler_conf("enqueue, allocate, preempt", ["priority", "gang"], ["predicates", "reservation"])
    high = {"priorityClassName": "high"}
    world = four_nodes(priority_class("high", 9), sized("low", 1, "1h"), sized("old", 1, "1h", **high), conf=conf)
    world.run(sized("wide", 4, **high)).wait(11 * MINUTE).run(sized("new", 1, "9h", **high))
    assert (world.counts, world.evicted) == ({"low": 1, "old": 1}, [])
    assert world.waiting("new").cause == "Reserved"


def test_many_jobs_without_a_plan_do_not_hide_the_next_that_has_one():
    world = four_nodes(pod("other", nodeName="n0", schedulerName="other"), sized("old", 2, "1h"))
    world.run(*(sized(f"stuck{n}", 4) for n in range(10)), sized("wide", 3)).wait(11 * MINUTE).run(sized("new", 1))
    assert world.waiting("new").cause == "Reserved"
    assert world.finish("old").run().counts == {"other": 1, "wide": 3}


@pytest.mark.parametrize("count", [3, 4, 5, 8])
def test_the_search_for_a_job_that_has_a_plan_ends(count):
    world = four_nodes(pod("other", nodeName="n0", schedulerName="other"))
    world.run(*(sized(f"stuck{n}", 4) for n in range(count))).wait(11 * MINUTE)
    assert world.scheduler.next_deadline() is None


def test_a_job_that_waits_for_its_queue_leaves_the_reservation_to_one_that_waits_for_nodes():
    conf = scheduler_conf("enqueue, allocate", ["priority", "gang"], ["predicates", "reservation"])
    world = four_nodes(queue("q", capability={"cpu": "1"}), sized("long", 1, "99h", queue="q"), conf=conf)
    world.run(sized("old", 2, "1h"), sized("capped", 1, queue="q")).wait(11 * MINUTE)
    world.run(sized("wide", 3)).wait(11 * MINUTE).run(sized("new", 1))
    assert world.waiting("new").cause == "Reserved"


def test_a_changed_estimate_of_a_running_job_moves_the_estimated_start():
    world = wide_one_waits()
    before = world.waiting("wide").estimated_start
    world.patch("Job", "old", {"spec": {"runningEstimate": "3h"}}).wait(5)
    assert (world.waiting("wide").estimated_start - before).total_seconds() == 2 * HOUR


def test_an_estimated_start_that_was_kept_steady_is_renewed_once_it_has_passed():
    world = four_nodes(sized("old", 4, "10h")).run(sized("wide", 4)).wait(5)
    world.patch("Job", "old", {"spec": {"runningEstimate": "10h30m"}}).run(node("tiny", cpu=0)).wait(5)
    world.restart().wait(10 * HOUR + MINUTE)
    assert world.waiting("wide").estimated_start.timestamp() > world.now
