"""The kind Reservation: maintenance windows and bookings."""

import pytest

from lahar_scheduler import plan
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import (
    hyper_node,
    job,
    node,
    pod,
    priority_class,
    queue,
    reservation,
    scheduler_conf,
    task,
)
from tests.unit.scheduler.world import World

HOUR, DAY = 3600, 86400
RACK = {"rack": "r3"}
BARE = scheduler_conf("allocate", ["gang"])
PREEMPTING = scheduler_conf("enqueue, allocate, preempt, backfill", ["priority", "gang"], ["predicates"])
any_configuration = pytest.mark.parametrize("conf", [SHIPPED, GPU_CLUSTER, BARE], ids=["shipped", "profile", "bare"])


def whole(name, pods=1, runs=None, **spec):
    """A job whose pods each fill a node."""
    return job(name, task("w", pods, cpu=4), runningEstimate=runs, **spec)


def nodes(*names, **labels):
    return [node(name, cpu=4, labels=labels) for name in names]


def rack_and_one(*more, conf=SHIPPED):
    return World(*nodes("a", **RACK), *nodes("b"), queue("nlp"), *more, conf=conf)


def reserve(world, start_in, duration="4h", name="r", **spec):
    return world.run(reservation(name, start_in, duration, world.now, **spec))


def status(world, name="r"):
    return world.get("Reservation", name).status


def where(world, name):
    return sorted(world.placed(name).values())


@any_configuration
def test_until_the_start_its_nodes_take_only_jobs_that_end_in_time(conf):
    world = reserve(rack_and_one(conf=conf), HOUR, labels=RACK)
    world.run(whole("long", runs="9h"), whole("too-long", runs="9h")).run(whole("short", runs="10m"))
    assert world.placed() == {"long-w-0": "b", "short-w-0": "a"}
    world.finish("short").wait(5)
    assert world.waiting("too-long").cause == "Maintenance"
    assert "reservation r has 1 node for maintenance from 2027-01-15 09:00" in world.waiting("too-long").message
    assert status(world).phase == "Pending"
    assert (status(world.wait(HOUR)).phase, where(world, "too-long")) == ("Active", [])
    assert (status(world.wait(4 * HOUR)).phase, where(world, "too-long")) == ("Completed", ["a"])
    assert (status(world).nodes, world.evicted) == (("a",), [])


def test_a_maximum_run_time_counts_as_a_run_time():
    world = reserve(rack_and_one(whole("first", 2)), HOUR, labels=RACK).finish("first")
    assert where(world.run(whole("bounded", 2, annotations={"lahar.sh/max-run-time": "30m"})), "bounded") == ["a", "b"]


def test_deleting_it_gives_the_nodes_back():
    world = reserve(rack_and_one(), 0, labels=RACK).run(whole("wide", 2))
    assert world.placed() == {}
    assert where(world.delete("Reservation", "r").run(), "wide") == ["a", "b"]


def test_a_job_without_a_run_time_goes_there_last():
    world = reserve(rack_and_one(), 3 * DAY, labels=RACK).run(whole("first")).run(whole("second"))
    assert world.placed() == {"first-w-0": "b", "second-w-0": "a"}


def test_a_gang_without_a_run_time_avoids_its_domain():
    racks = hyper_node("r1", 1, "a1", "a2"), hyper_node("r2", 1, "b1", "b2")
    world = reserve(World(*nodes("a1", "a2", **RACK), *nodes("b1", "b2"), *racks), 3 * DAY, labels=RACK)
    world.run(whole("tight", 2, networkTopology={"mode": "hard", "highestTierAllowed": 1}))
    assert where(world, "tight") == ["b1", "b2"]


@pytest.mark.parametrize(
    ("hours", "spec", "placed"),
    [(13, {}, 2), (11, {}, 0), (1, {"drainPeriod": "0s"}, 2), (40, {"drainPeriod": "2d"}, 0)],
)
def test_and_not_at_all_in_the_drain_period(hours, spec, placed):
    world = reserve(rack_and_one(), hours * HOUR, labels=RACK, **spec)
    assert len(world.run(whole("open-ended", 2)).placed()) == placed


def test_the_drain_period_begins_by_itself():
    world = reserve(rack_and_one(), 13 * HOUR, labels=RACK).wait(2 * HOUR)
    assert "gives no run time" in world.run(whole("open-ended", 2)).waiting("open-ended").message


def test_pods_that_ask_for_nothing_stay_off_too():
    world = reserve(rack_and_one(), 0, labels=RACK).run(job("idle", task("w", 3, cpu=None)))
    assert where(world, "idle") == ["b"] * 3


def test_no_priority_gets_a_job_onto_its_nodes():
    world = rack_and_one(priority_class("high", 9), whole("low", 2), conf=PREEMPTING).run()
    reserve(world, HOUR, labels=RACK).run(whole("urgent", 2, priorityClassName="high"))
    assert (world.counts, world.evicted) == ({"low": 2}, [])


@any_configuration
def test_at_the_start_only_what_lahar_placed_for_other_queues_is_evicted(conf):
    small = [job(name, task("w", 1), queue=name) for name in ("default", "nlp")]
    pinned = job("pinned", task("w", 1, pod={"nodeName": "a"}))
    foreign = pod("foreign", schedulerName="default-scheduler", nodeName="a")
    world = World(*nodes("a"), queue("nlp"), *small, pinned, foreign, conf=conf).run()
    assert reserve(world, 60, nodeCount=1, queues=["nlp"]).wait(50).evicted == []
    assert world.wait(60).evicted == ["default-w-0"]
    assert "because of reservation r: its node is booked until" in world.made(plan.Evict)[0].message
    assert world.waiting("default").cause == "Booked"


@pytest.mark.parametrize(("evict", "warned"), [(True, ["long"]), (False, [])])
def test_the_jobs_that_will_be_evicted_are_warned(evict, warned):
    world = World(*nodes("a", "b"), whole("long", runs="9h"), whole("short", runs="10m")).run()
    notices = reserve(world, HOUR, nodeSelector={}, evict=evict).wait(60).notices("EvictionAhead")
    assert notices == [(name, "reservation r will evict its pods on a at 2027-01-15 09:00:04 UTC") for name in warned]


def test_a_job_that_comes_later_is_warned_when_the_drain_period_begins():
    world = reserve(World(*nodes("a")), 13 * HOUR, nodeSelector={}).run(whole("open-ended"))
    assert [name for name, _ in world.wait(HOUR).notices("EvictionAhead")] == ["open-ended"]


def test_eviction_can_be_turned_off_and_on():
    world = reserve(rack_and_one(whole("old", 2)).run(), 0, labels=RACK, evict=False).wait(60)
    assert world.evicted == []
    assert len(world.patch("Reservation", "r", {"spec": {"evict": True}}).run().evicted) == 1


def test_a_refused_eviction_is_tried_again():
    world = rack_and_one(whole("old", 2)).run()
    world.refuse = lambda decision: "no"
    assert reserve(world, 0, labels=RACK).counts == {"old": 2}
    world.refuse = lambda decision: None
    assert where(world.wait(10), "old") == ["b"]


def test_a_start_that_passed_while_lahar_was_away_is_made_up_for():
    world = reserve(rack_and_one(whole("old", 2)).run(), 60, labels=RACK)
    world.now += 600
    assert where(world.restart().run(), "old") == ["b"]


def test_a_pod_that_waits_for_victims_there_is_not_bound_in_the_window():
    world = World(*nodes("a"), priority_class("high", 9), whole("low"), conf=PREEMPTING, stop_delay=30).run()
    world.add(whole("urgent", priorityClassName="high")).settle()
    assert world.waiting("urgent").cause == "RoomOnItsWay"
    assert reserve(world, 10, nodeSelector={}).wait(60).placed() == {}


@any_configuration
def test_its_queues_use_its_nodes_first(conf):
    world = World(*nodes("a", "b"), *nodes("c", **RACK), queue("lab"), queue("nlp", parent="lab"), conf=conf)
    reserve(world, 0, labels=RACK, queues=["lab"]).run(whole("first", queue="nlp"))
    assert where(world, "first") == ["c"]
    assert where(world.finish("first").run(whole("wide", 2, queue="nlp")), "wide") == ["a", "c"]


def test_they_wait_for_the_pods_that_leave_its_nodes_and_stay_there():
    world = World(*nodes("a", **RACK), queue("nlp"), whole("old")).run()
    world.add(reservation("r", 0, "1h", world.now, RACK, queues=["nlp"]), *nodes("b"), whole("new", queue="nlp"))
    assert world.run().placed() == {"new-w-0": "a", "old-w-0": "b"}


def test_they_go_beyond_their_share_there_and_only_there():
    world = World(*nodes("a", "b", "c", **RACK), *nodes("d", "e", "f"), queue("nlp"), queue("big", weight=5))
    reserve(world, 0, labels=RACK, queues=["nlp"])
    world.run(*(whole(f"{name}{number}", queue=name) for number in range(6) for name in ("nlp", "big")))
    assert sorted(node for name, node in world.placed().items() if name.startswith("nlp")) == ["a", "b", "c"]


def test_a_gang_larger_than_the_booking_needs_a_share_for_the_rest():
    world = World(*nodes("a", "b", **RACK), *nodes("c", "d"), queue("nlp"), queue("big", weight=3))
    reserve(world, 0, labels=RACK, queues=["nlp"]).run(job("small", task("w", 1, cpu=None), queue="nlp"))
    world.run(whole("other", 3, queue="big")).run(whole("wide", 3, queue="nlp"))
    assert where(world, "wide") == ["a", "b", "c"]


@pytest.mark.parametrize("conf", [SHIPPED, GPU_CLUSTER], ids=["shipped", "profile"])
def test_another_queues_guarantee_does_not_idle_a_booking_but_its_own_capability_holds(conf):
    other = queue("other", guarantee={"resource": {"cpu": "8"}}, deserved={"cpu": "8"})
    world = World(*nodes("a", "b", "c"), other, queue("nlp", capability={"cpu": "8"}), conf=conf)
    reserve(world, 0, nodeCount=3, queues=["nlp"]).run(whole("two", 2, queue="nlp")).run(whole("one", queue="nlp"))
    assert (world.counts, world.waiting("one").cause) == ({"two": 2}, "QueueLimit")


def racks(**sizes):
    names = {rack: [f"{number}{rack}" for number in range(size)] for rack, size in sizes.items()}
    domains = [hyper_node(rack, 1, *members) for rack, members in names.items()]
    return World(*nodes(*(name for members in names.values() for name in members)), *domains, queue("nlp"))


@pytest.mark.parametrize(("count", "used"), [(2, "x"), (3, "z"), (4, "y"), (7, "yz")])
def test_its_nodes_are_in_the_fewest_and_smallest_domains(count, used):
    world = reserve(racks(x=2, y=4, z=3), HOUR, nodeCount=count, queues=["nlp"])
    assert (len(status(world).nodes), {name[1] for name in status(world).nodes}) == (count, set(used))


def test_it_prefers_nodes_where_nothing_must_be_evicted():
    world = World(*nodes("a", "b", "c"), whole("service"), whole("short", runs="5m")).run()
    assert status(reserve(world, HOUR, nodeCount=2)).nodes == ("b", "c")


def test_a_booking_avoids_nodes_that_other_schedulers_have_filled():
    foreign = [
        pod(name, cpu, schedulerName="default-scheduler", nodeName=name) for name, cpu in (("a", 2), ("b", "0.1"))
    ]
    world = World(*nodes("a", "b"), queue("nlp"), *foreign, job("ours", task("w", 1, cpu=3))).run()
    assert status(reserve(world, HOUR, nodeCount=1, queues=["nlp"])).nodes == ("b",)


def test_a_restart_finds_the_same_nodes_and_writes_nothing():
    world = reserve(World(*nodes("b", "c")), HOUR, nodeCount=1).run(*nodes("a")).restart().run()
    assert (status(world).nodes, len(world.made(plan.ReportReservation))) == (("b",), 1)


LOSSES = {
    "deleted": lambda world, name: world.delete("Node", name),
    "cordoned": lambda world, name: world.patch("Node", name, {"spec": {"unschedulable": True}}),
    "unreachable": lambda world, name: world.patch(
        "Node", name, {"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}}
    ),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_lost_node_is_replaced_from_the_same_rack(lose):
    world = reserve(racks(x=4, y=3), 0, nodeCount=2, queues=["nlp"])
    assert status(world).nodes == ("0y", "1y")
    assert status(lose(world, "0y").run()).nodes == ("1y", "2y")


def test_maintenance_keeps_the_node_that_is_down_for_it():
    world = reserve(World(*nodes("a", "b")), 0, nodeCount=1)
    assert status(LOSSES["unreachable"](world, "a").run()).nodes == ("a",)


def test_one_that_lacks_nodes_says_so_and_takes_the_next_that_comes():
    world = reserve(World(*nodes("a", "b"), queue("nlp")), 0, nodeCount=2, queues=["nlp"]).delete("Node", "a").run()
    assert world.notices("TooFewNodes") == [("r", "it has 1 of 2 nodes; nodes that match: 1")]
    assert (status(world.run(*nodes("c"))).nodes, status(world).message) == (("b", "c"), "")


def test_a_selector_follows_the_labels():
    world = reserve(rack_and_one(), 0, labels=RACK).patch("Node", "b", {"metadata": {"labels": RACK}})
    assert status(world.run()).nodes == ("a", "b")


def test_one_that_has_not_started_moves_aside_for_one_that_has_no_choice():
    world = reserve(rack_and_one(), HOUR, name="any", nodeCount=1, queues=["nlp"])
    assert status(world, "any").nodes == ("a",)
    reserve(world, HOUR, labels=RACK, nodeCount=1, queues=["default"])
    assert (status(world).nodes, status(world, "any").nodes) == (("a",), ("b",))


def test_one_that_was_stored_broken_is_set_aside():
    world = reserve(rack_and_one(), 0, "soon", labels=RACK).run(whole("wide", 2))
    assert world.counts == {"wide": 2}
    assert "spec.duration" in world.notices("Malformed")[0][1]


def test_once_all_have_ended_nothing_is_left_to_do():
    world = reserve(rack_and_one(), 0, "1h", labels=RACK).wait(2 * HOUR)
    assert (world.scheduler.next_deadline(), world.scheduler.cluster.withheld.by_owner) == (None, {})


def starts_in(world, name):
    start = world.waiting(name).estimated_start
    return start and round((start.timestamp() - world.now) / HOUR)


@any_configuration
def test_a_job_that_is_kept_out_is_expected_at_the_end(conf):
    world = reserve(rack_and_one(conf=conf), HOUR, labels=RACK).run(whole("wide", 2, runs="2h"))
    assert starts_in(world, "wide") == 5


@pytest.mark.parametrize("conf", [SHIPPED, RECOMMENDED], ids=["shipped", "with plans"])
def test_a_bookings_jobs_are_expected_from_its_start_in_order(conf):
    world = rack_and_one(whole("long", 2, runs="100h"), conf=conf).run()
    reserve(world, 2 * HOUR, "9h", labels=RACK, queues=["nlp"])
    world.run(*(whole(name, runs="3h", queue="nlp") for name in ("first", "second"))).wait(5)
    assert (starts_in(world, "first"), starts_in(world, "second")) == (2, 5)
    assert list(world.wait(2 * HOUR).placed("first").values()) == ["a"]


def test_but_not_if_it_evicts_nothing():
    world = rack_and_one(whole("long", 2, runs="6h"), conf=RECOMMENDED).run()
    reserve(world, 2 * HOUR, "9h", labels=RACK, queues=["nlp"], evict=False).run(whole("own", queue="nlp"))
    assert starts_in(world, "own") == 6


def test_a_plan_for_after_a_booking_does_not_keep_its_queue_out():
    world = reserve(rack_and_one(conf=RECOMMENDED), 0, labels=RACK, queues=["nlp"]).run(whole("wide", 2, runs="1h"))
    assert where(world.wait(HOUR).run(whole("own", queue="nlp")), "own") == ["a"]


def test_the_time_before_a_window_is_filled_while_a_wide_job_waits_for_its_end():
    world = reserve(rack_and_one(conf=RECOMMENDED), 2 * HOUR, labels=RACK).run(whole("wide", 2, runs="9h")).wait(HOUR)
    world.run(whole("short", runs="30m"), whole("medium", runs="4h"))
    assert world.placed() == {"short-w-0": "a", "medium-w-0": "b"}


@any_configuration
def test_jobs_that_are_kept_out_are_expected_in_order(conf):
    world = reserve(rack_and_one(conf=conf), HOUR, labels=RACK).run(*(whole(name, 2, "2h") for name in "xyz"))
    assert [starts_in(world.wait(5), name) for name in "xyz"] == [5, 7, 9]


@pytest.mark.parametrize("overlapping", [False, True])
def test_nobody_is_expected_on_nodes_in_maintenance(overlapping):
    world = reserve(rack_and_one(conf=RECOMMENDED), 0, "9h", labels=RACK)
    if overlapping:
        reserve(world, HOUR, "7h", name="second", labels=RACK)
    world.run(*(whole(name, runs="2h") for name in "xyz")).wait(5)
    assert [starts_in(world, name) for name in "yz"] == [2, 4]


def test_jobs_that_go_on_booked_nodes_do_not_delay_the_others():
    world = reserve(rack_and_one(conf=RECOMMENDED), 0, "99h", labels=RACK, queues=["nlp"])
    world.run(whole("own", runs="1h", queue="nlp")).run(whole("other", runs="2h"))
    world.run(whole("next-own", runs="9h", queue="nlp"), whole("next-other", runs="9h")).wait(5)
    assert (starts_in(world, "next-own"), starts_in(world, "next-other")) == (1, 2)


def test_an_estimated_start_follows_a_reservation_that_comes_changes_and_goes():
    world = rack_and_one(whole("old", 2, "1h"), conf=RECOMMENDED).run().run(whole("next", 2, "2h"))
    assert starts_in(reserve(world, 2 * HOUR, labels=RACK).wait(5), "next") == 6
    assert starts_in(world.patch("Reservation", "r", {"spec": {"duration": "8h"}}).wait(5), "next") == 10
    assert starts_in(world.delete("Reservation", "r").wait(5), "next") == 1


def test_a_job_that_lacks_nodes_anyway_is_told_of_those_that_are_kept_from_it():
    world = reserve(rack_and_one(), 0, labels=RACK).run(whole("old"))
    elsewhere = job("elsewhere", task("w", 1, cpu=4, pod={"nodeSelector": {"kubernetes.io/hostname": "b"}}))
    world.run(whole("wide", 2), elsewhere)
    assert world.waiting("wide").cause == "NodeResources"
    assert "; reservation r has 1 node for maintenance until" in world.waiting("wide").message
    assert "reservation" not in world.waiting("elsewhere").message


def test_during_maintenance_the_queues_share_the_nodes_that_are_left():
    world = World(*nodes("a", "b", **RACK), *nodes("c", "d"), queue("p"), queue("q"), conf=GPU_CLUSTER)
    reserve(world, HOUR, labels=RACK).run(*(whole(f"p{n}", queue="p") for n in range(2)))
    world.run(*(whole(f"q{n}", queue="q") for n in range(2)))
    assert sorted(name[0] for name in world.wait(HOUR).counts) == ["p", "q"]
    world.decisions.clear()
    assert not world.restart().run().made(plan.ReportQueue)
    assert len(world.wait(4 * HOUR).counts) == 4


@pytest.mark.parametrize("restarts", [False, True])
def test_a_gang_that_a_window_has_broken_has_not_overrun_and_its_run_time_begins_again(restarts):
    world = reserve(rack_and_one(whole("broken", 2, "2h"), conf=RECOMMENDED).run(), HOUR, "9h", labels=RACK)
    world.wait(9 * HOUR)
    assert (world.restart() if restarts else world).wait(HOUR + 5).counts == {"broken": 2}
    assert starts_in(world.run(whole("next", 2, "1h")).wait(5), "next") == 2
    assert not world.notices("EstimateOverrun")


def test_an_estimated_start_follows_a_booked_node_that_gets_its_gpus_later():
    world = reserve(rack_and_one(), 0, "9h", labels=RACK, queues=["nlp"])
    world.run(whole("old", 2, "1h", queue="nlp")).run(whole("next", 1, "1h", queue="nlp"))
    world.patch("Node", "a", {"status": {"allocatable": {"nvidia.com/gpu": "8"}}})
    world.run(job("gpus", task("w", cpu=4, gpu=8), queue="nlp")).wait(5)
    assert starts_in(world, "gpus") == 2
