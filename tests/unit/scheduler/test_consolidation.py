"""The action consolidate: who is moved for whom, and that a moved job gets its new place."""

import math

import pytest

from lahar_api import keys
from lahar_api.moves import LAST_MOVE, MOVABLE, parse_last_move
from lahar_api.people import HELD_BY, USER_MAX_JOBS
from lahar_scheduler import plan
from lahar_scheduler.configuration import SHIPPED
from lahar_scheduler.consolidation import action, search
from lahar_scheduler.consolidation.places import COOLDOWN_SECONDS, WITHHOLD_SECONDS
from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import (
    amounts,
    hyper_node,
    job,
    node,
    pod,
    pod_group,
    priority_class,
    queue,
    reservation,
    task,
)
from tests.unit.scheduler.histories.cluster import Cluster
from tests.unit.scheduler.histories.configurations import profile
from tests.unit.scheduler.histories.generator import BUDGETED, budget
from tests.unit.scheduler.placement.builders import hard
from tests.unit.scheduler.world import owner_of

YES, NO = {MOVABLE: "true"}, {MOVABLE: "false"}
OFF = GPU_CLUSTER.replace(" consolidate,", "")


def gpus(name, count, replicas=1, notes=YES, pods=None, **spec):
    return job(name, task("w", replicas, gpu=count, **(pods or {})), annotations=notes, **spec)


def big(replicas=1, name="big", **spec):
    return gpus(name, 8, replicas, notes=None, **spec)


def running(*placed, nodes="ab", setting=()):
    """Each of `placed` is a job, and then the node of each of its pods. Every node has 8 GPUs."""
    world = Cluster(
        *(node(name, 64, gpu=8, labels={"name": name}) for name in nodes), *setting, configuration=profile()
    )
    for document, where in placed:
        world.add(document)
        name = document["metadata"]["name"]
        for other in nodes:
            world.patch("Node", other, {"spec": {"unschedulable": True}})
        world.settle()
        for index, there in enumerate(where):
            world.patch("Pod", f"{name}-w-{index}", {"spec": {"nodeName": there}})
    for name in nodes:
        world.patch("Node", name, {"spec": {"unschedulable": False}})
    return world.run()


def two_halves(x=None, y=None, **more):
    """Only x can be moved, unless y is given."""
    return running((x or gpus("x", 4), "a"), (y or gpus("y", 4, notes=None), "b"), **more)


def moved(world):
    return sorted({owner_of(each.pod) for each in world.made(plan.Evict) if each.action == "consolidate"})


def test_one_job_moves_and_says_for_whom():
    world = running(*((gpus(f"on-{name}", 2), name) for name in "abcd"), nodes="abcd").run(big())
    [eviction] = world.made(plan.Evict)
    assert world.placed() == {"big-w-0": "a", "on-a-w-0": "b", "on-b-w-0": "b", "on-c-w-0": "c", "on-d-w-0": "d"}
    assert eviction.message == (
        "Pod is evicted, because of consolidate: its room goes to job ns/big;"
        " it is moved, and its new place is held on node b"
    )
    kinds = [type(each) for each in world.decisions if isinstance(each, plan.RecordMove | plan.Evict)]
    assert kinds == [plan.RecordMove, plan.Evict]
    record = parse_last_move(world.get("Job", "on-a").metadata.annotations[LAST_MOVE])
    assert (record.made_room_for, list(record.place)) == (world.group("big").key, ["b"])
    assert not world.scheduler.cluster.withheld.by_owner


def test_the_node_with_the_fewest_jobs_is_cleared():
    small = [(gpus(f"s{number}", 1), "a") for number in range(3)]
    world = running(*small, (gpus("x", 4), "b")).run(big())
    assert (moved(world), world.placed("big")) == (["x"], {"big-w-0": "b"})


def test_a_job_with_nowhere_to_go_is_passed_over():
    fixed = [(gpus(f"f{name}", 6, notes=None), name) for name in "cd"]
    world = running((gpus("x", 5), "a"), (gpus("s", 2), "b"), (gpus("t", 2), "b"), *fixed, nodes="abcd").run(big())
    assert (moved(world), len(world.placed())) == (["s", "t"], 6)


def test_one_gang_that_frees_two_nodes_beats_two_jobs():
    singles = [(gpus(f"on-{name}", 2), name) for name in "ab"]
    world = running(*singles, (gpus("pair", 2, 2), "cd"), nodes="abcd").run(big(2))
    assert (moved(world), sorted(world.placed("big").values())) == (["pair"], ["c", "d"])


def test_a_gang_moves_whole():
    world = running((gpus("pair", 4, 2), "ab")).run(big())
    assert world.evicted == ["pair-w-0", "pair-w-1"]
    assert world.placed() == {"big-w-0": "a", "pair-w-0": "b", "pair-w-1": "b"}


def test_a_rack_is_cleared_for_a_gang_that_needs_one():
    racks = hyper_node("r1", 1, "a", "b"), hyper_node("r2", 1, "c", "d")
    world = running((gpus("x", 8), "a"), (gpus("y", 8, notes=None), "c"), nodes="abcd", setting=racks)
    world.run(big(2, networkTopology=hard(1)))
    assert (sorted(world.placed("big").values()), world.placed("x")) == (["a", "b"], {"x-w-0": "d"})


def test_jobs_move_as_soon_as_enough_is_free():
    world = running((gpus("x", 4), "a"), (gpus("y", 4, notes=None), "b"), (gpus("z", 2, notes=None), "b"))
    world.configure(SHIPPED.replace("backfill", "consolidate")).run(big()).wait(5)
    assert (moved(world), moved(world.delete("Job", "z").run())) == ([], ["x"])


def test_a_move_comes_before_preemption():
    world = two_halves(setting=[priority_class("high", 9)]).run(big(priorityClassName="high"))
    assert (moved(world), world.evicted, len(world.placed())) == (["x"], ["x-w-0"], 3)


@pytest.mark.parametrize(
    ("on_the_job", "on_its_queue", "on_the_parent", "moves"),
    [
        (None, None, None, False),
        (None, YES, None, True),
        (None, None, YES, True),
        (None, NO, YES, False),
        (NO, YES, None, False),
        (YES, NO, None, True),
    ],
)
def test_the_nearest_mark_decides(on_the_job, on_its_queue, on_the_parent, moves):
    queues = queue("team", annotations=on_the_parent), queue("q", annotations=on_its_queue, parent="team")
    world = two_halves(gpus("x", 4, notes=on_the_job, queue="q"), setting=queues).run(big())
    assert (moved(world), "big" in world.counts) == (["x"] * moves, moves)


@pytest.mark.parametrize(("kind", "name"), [("Job", "x"), ("Queue", "default")])
def test_a_mark_that_comes_later_is_acted_on(kind, name):
    world = two_halves(gpus("x", 4, notes=None), gpus("y", 4, notes=NO)).run(big())
    assert moved(world.patch(kind, name, {"metadata": {"annotations": YES}}).run()) == ["x"]


@pytest.mark.parametrize(
    "x",
    [
        gpus("x", 5),
        gpus("x", 4, pods={"pod": {"nodeSelector": {"name": "a"}}}),
        gpus("x", 4, notes=YES | {keys.PREEMPTABLE: "false"}),
        gpus("x", 4, notes=YES | {keys.COOLDOWN_TIME: "1h"}),
        gpus("x", 4, pods={"pod": {"priorityClassName": "system-node-critical"}}),
        gpus("x", 4, policies=[{"event": "PodEvicted", "action": "TerminateJob"}]),
        gpus("x", 4, pods={"policies": [{"event": "*", "action": "AbortJob"}]}),
        gpus("x", 4, queue="closing"),
    ],
    ids=["shortage", "selector", "unpreemptable", "cooldown", "critical", "terminates", "aborts", "closing"],
)
def test_nothing_moves(x):
    world = two_halves(x, setting=[queue("closing")]).patch("Queue", "closing", {"status": {"state": "Closing"}})
    world.run(big()).wait(60)
    assert (world.evicted, world.counts) == ([], {"x": 1, "y": 1})
    assert "Moving job ns/x" not in world.waiting("big").remedy


@pytest.mark.parametrize(
    ("kind", "name", "notes"), [("Job", "x", {HELD_BY: "ann"}), ("Queue", "default", {USER_MAX_JOBS: "1"})]
)
def test_a_job_that_would_not_be_let_in_again_stays(kind, name, notes):
    world = two_halves(setting=[queue("other")]).patch(kind, name, {"metadata": {"annotations": notes}})
    assert moved(world.run(big(queue="other"))) == []


def test_a_disruption_budget_counts_all_that_move_together():
    pair = [(gpus(name, 2, pods={"labels": {BUDGETED: "b"}}), "a") for name in "st"]
    world = running(*pair, (gpus("y", 4, notes=None), "b"))
    world.budget_minimums["b"] = 1
    assert moved(world.run(budget("b"), big())) == []
    world.budget_minimums["b"] = 0
    assert moved(world.run()) == ["s", "t"]


def test_a_gang_that_waits_for_its_queue_moves_nothing():
    world = two_halves(y=gpus("y", 4, notes=None, queue="q"), setting=[queue("q", capability=amounts(gpu=10))])
    assert (moved(world.run(big(queue="q"))), world.waiting("big").cause) == ([], "QueueLimit")


def test_no_job_is_moved_to_a_node_that_it_would_now_have_to_leave():
    """It would end before the maintenance if it ran on, but not if it starts afresh."""
    world = two_halves(gpus("x", 4, runningEstimate="1h"), gpus("y", 4, notes=None, runningEstimate="1h")).wait(1800)
    assert moved(world.run(reservation("rack", 2400, "1h", world.now, {"name": "b"}), big())) == []


@pytest.mark.parametrize(
    ("owner", "moves"),
    [(None, False), (("batch/v1", "Job"), False), (("apps/v1", "ReplicaSet"), True)],
)
def test_other_pods_move_only_if_their_controller_replaces_them_for_free(owner, moves):
    x = pod("x", gpu=4, group="g", nodeName="a")
    if owner:
        reference = {"apiVersion": owner[0], "kind": owner[1], "name": "x", "uid": "owner", "controller": True}
        x["metadata"]["ownerReferences"] = [reference]
    world = running((gpus("y", 4, notes=NO), "b")).run(pod_group("g", annotations=YES, minMember=1), x).run(big())
    assert moved(world) == ["g"] * moves
    if moves:
        assert world.run(gpus("thief", 4)).run(pod("x2", gpu=4, group="g")).placed("g") == {"x2": "b"}
    else:
        assert "marked as movable, PodGroup ns/g stays: only the pods of" in world.waiting("big").remedy


def with_late_pods(world, seconds):
    world.creation["x"] = 0, world.now + seconds
    return world


@pytest.mark.parametrize("restarts", ["never", "while the old pod terminates", "before the new pod comes"])
def test_the_place_is_held_against_waiting_jobs_until_the_new_pod_comes(restarts):
    world = with_late_pods(two_halves(), 100).add(big()).settle()
    assert world.waiting("big").cause == "RoomOnItsWay"
    assert world.wait(1).waiting("big").message.endswith("; moving job ns/x makes that room")
    if "old" in restarts:
        world.restart()
    world.run(gpus("thief", 4)).wait(30)
    if "new" in restarts:
        world.restart()
    assert world.wait(30).counts == {"big": 1, "y": 1}
    assert world.wait(60).placed() == {"big-w-0": "a", "x-w-0": "b", "y-w-0": "b"}
    assert world.evicted == ["x-w-0"]


def test_the_place_is_not_preempted():
    fixed = gpus("y", 4, notes={keys.PREEMPTABLE: "false"})
    world = with_late_pods(two_halves(y=fixed, setting=[priority_class("high", 9)]), 100)
    world.run(big(priorityClassName="high")).run(gpus("thief", 4, priorityClassName="high"))
    assert world.wait(60).counts == {"big": 1, "y": 1}


def test_the_place_is_held_under_the_queues_capability_too():
    x = gpus("x", 4, queue="q")
    world = two_halves(x, setting=[queue("q", capability=amounts(gpu=4))]).run(gpus("thief", 4, queue="q"))
    with_late_pods(world, 100).run(big()).run(node("c", 64, gpu=4)).wait(120)
    assert world.counts == {"big": 1, "x": 1, "y": 1}


def test_a_moved_job_does_not_wait_behind_the_first_in_line():
    world = two_halves(gpus("x", 4, runningEstimate="9h"), gpus("y", 4, notes=None, runningEstimate="1h"))
    with_late_pods(world, 200).run(big(runningEstimate="1h")).run(big(2, "huge")).wait(230)
    assert world.counts == {"big": 1, "x": 1, "y": 1}


def test_the_place_is_given_up_if_no_pod_comes():
    world = with_late_pods(two_halves(), math.inf).run(big()).run(gpus("next", 4)).wait(WITHHOLD_SECONDS - 10)
    assert "next" not in world.counts
    assert world.wait(20).placed("next") == {"next-w-0": "b"}


def test_the_place_outlasts_a_long_grace_period():
    world = two_halves()
    world.stop_delay = 3 * WITHHOLD_SECONDS
    assert world.add(big()).settle().run(gpus("thief", 4)).counts == {"big": 1, "x": 1, "y": 1}


def test_the_place_is_given_up_with_the_job():
    world = with_late_pods(two_halves(), math.inf).run(big()).run(gpus("next", 4))
    assert world.delete("Job", "x").run().placed("next") == {"next-w-0": "b"}


def test_a_refused_eviction_leaves_nothing_held():
    world = two_halves()
    world.refusals[plan.Evict] = 1
    assert world.run(big()).run(gpus("next", 4)).counts == {"x": 1, "y": 1, "next": 1}


def test_a_record_that_a_tenant_writes_holds_nothing():
    record = '{"time": "2099-01-01T00:00:00Z", "madeRoomFor": "", "pods": 9, "place": {"a": {"nvidia.com/gpu": 8}}}'
    world = running(nodes="a").run(gpus("x", 9, notes={LAST_MOVE: record}), gpus("y", 9, notes={LAST_MOVE: "?"}))
    assert world.run(big()).restart().run().placed() == {"big-w-0": "a"}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_is_not_moved_again_within_the_cooldown(restarts):
    world = two_halves().run(big()).delete("Job", "big").delete("Job", "y")
    world.run(gpus("z", 4, notes=NO, pods={"pod": {"nodeSelector": {"name": "a"}}}))
    if restarts:
        world.restart()
    world.run(big(name="second")).wait(COOLDOWN_SECONDS - 60)
    assert world.evicted == ["x-w-0"]
    assert world.wait(70).placed() == {"second-w-0": "b", "x-w-0": "a", "z-w-0": "a"}


@pytest.mark.parametrize(
    ("conf", "notes", "steps"),
    [
        (OFF, YES, "add the action consolidate to the scheduler's configuration."),
        (GPU_CLUSTER, None, 'annotate job ns/x with lahar.sh/movable: "true".'),
    ],
    ids=["off", "unmarked"],
)
def test_a_waiting_job_is_told_what_would_help(conf, notes, steps):
    world = two_halves(gpus("x", 4, notes=notes), gpus("y", 4, notes=NO)).configure(conf).run(big()).wait(5)
    wait = world.waiting("big")
    assert (world.evicted, wait.cause) == ([], "Fragmentation")
    assert wait.remedy.endswith(f" Moving job ns/x would make room: {steps}")


def test_the_first_pods_do_not_use_up_the_bound_of_the_search(monkeypatch):
    monkeypatch.setattr(action, "SEARCH", search.Bound(nodes=4, trials=1))
    world = running(*((gpus(f"on-{name}", 2), name) for name in "abcdef"), nodes="abcdef")
    assert len(moved(world.run(big(3)))) == 3


def test_a_gang_that_waits_for_its_fair_share_moves_nothing():
    """Its queue holds 4 GPUs and is due 8, and the other queue has work that waits."""
    x, y = gpus("x", 4, queue="p"), gpus("y", 4, notes=None, queue="q")
    world = two_halves(x, y, setting=[queue("p"), queue("q")]).configure(SHIPPED.replace("backfill", "consolidate"))
    world.run(big(queue="p"), big(name="rival", queue="q")).wait(60)
    assert (moved(world), world.waiting("big").cause) == ([], "FairShare")


def test_no_search_is_made_where_no_job_is_marked(monkeypatch):
    world = two_halves(gpus("x", 4, notes=None))
    world._options["explains"] = False
    monkeypatch.delattr(action, "Search")
    assert world.restart().run(big()).waiting("big").cause == "Fragmentation"


@pytest.mark.parametrize(("most", "jobs"), [(1, []), (2, ["s", "t"])])
def test_no_more_jobs_move_than_the_bound(monkeypatch, most, jobs):
    monkeypatch.setattr(search, "MOST_GANGS_MOVED", most)
    world = running((gpus("s", 2), "a"), (gpus("t", 2), "a"), (gpus("y", 4, notes=None), "b"))
    assert moved(world.run(big())) == jobs


def test_a_restart_does_not_hold_the_place_of_a_move_that_is_over():
    fixed = gpus("y", 4, notes={keys.PREEMPTABLE: "false"})
    world = two_halves(y=fixed, setting=[priority_class("high", 9)]).run(big(priorityClassName="high"))
    world.wait(2 * WITHHOLD_SECONDS).add(gpus("urgent", 4, notes=None, priorityClassName="high")).settle()
    assert world.restart().run().counts == {"big": 1, "y": 1, "urgent": 1}
    assert world.evicted == ["x-w-0", "x-w-0"]


def test_a_record_from_the_future_holds_nothing_after_a_restart():
    record = '{"time": "2099-01-01T00:00:00Z", "madeRoomFor": "", "pods": 9, "place": {"a": {"nvidia.com/gpu": 8}}}'
    world = running(nodes="a").run(gpus("x", 9, notes={LAST_MOVE: record}))
    assert world.restart().run(big()).placed() == {"big-w-0": "a"}


def test_jobs_move_for_a_gang_that_one_which_cannot_start_keeps_from_admission():
    world = two_halves().run(gpus("stuck", 8, notes=None, pods={"pod": {"nodeSelector": {"name": "b"}}}))
    assert world.group("stuck").admitted
    assert (moved(world.run(big()).wait(60)), world.placed("big")) == (["x"], {"big-w-0": "a"})
