"""Direct start: which pods are created on their nodes, and what happens when that goes wrong."""

from contextlib import closing
from unittest import mock

import pytest

from lahar_api.kinds import JOB, NODE, POD, POD_GROUP, RESOURCE_QUOTA
from lahar_kube.decoding import convert
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_operator.jobs import supply
from lahar_scheduler.state.pod_states import BINDING
from tests.e2e.support.objects import job, node, task
from tests.unit.operator.jobs.bench import merged, policy
from tests.unit.together.process import Weather
from tests.unit.together.referee import holds_capacity, phase_of, retries_of
from tests.unit.together.world import World


def watched(world):
    """`born` lists each pod that is created, and whether it then had a node."""
    world.born = []

    def note(kind, old, new):
        if kind is POD and not old:
            world.born.append((new["metadata"]["name"], "nodeName" in new["spec"]))

    world.objects.listeners.append(note)
    return closing(world)


@pytest.fixture
def world():
    with watched(World(direct_start=True)) as world:
        yield world


def submit(world, name, *tasks, seconds=1, **spec):
    defaults = {"minAvailable": sum(each["replicas"] for each in tasks), "policies": policy("*", "RestartJob")}
    world.objects.create(JOB, job(name, *tasks, **defaults | spec))
    world.clock.advance(seconds)


def born_bound(world):
    return sorted(name for name, bound in world.born if bound)


def placed(world):
    return sorted(pod["metadata"]["name"] for pod in world.objects.all(POD) if holds_capacity(pod))


def standing(world, name="j"):
    found = world.objects.get(JOB, name)
    return phase_of(found), found["status"]["state"].get("reason"), retries_of(found)


def refusing(name, status=403, message="denied by a policy"):
    def admit(pod):
        if pod["metadata"]["name"] == name:
            raise ApiError(status, "Refused", message)
        return pod

    return admit


def changing(spec, *, in_dry_runs=True):
    return lambda pod: merged(pod, {"spec": spec}) if in_dry_runs or pod["metadata"]["name"] != "dry-run" else pod


def test_the_minimum_is_created_bound_and_elastic_pods_are_bound_later(world):
    submit(world, "j", task("w", 5, minAvailable=3), minAvailable=3)
    assert born_bound(world) == ["j-w-0", "j-w-1", "j-w-2"]
    assert len(placed(world)) == len(world.born) == 5
    world.expect_sound_rest()


def test_a_minimum_of_more_pods_than_one_run_makes_starts_directly(world):
    with mock.patch.object(supply, "PODS_PER_RUN", 2):
        submit(world, "j", task("w", 3))
        submit(world, "waits", task("w", 3, cpu=3), seconds=5)
    assert (len(born_bound(world)), len(world.born)) == (3, 6)


def test_it_is_off_by_default():
    with watched(World()) as world:
        submit(world, "j", task("w", 2))
        assert (born_bound(world), len(placed(world))) == ([], 2)


def test_a_job_that_waits_gets_unbound_pods_and_says_why(world):
    submit(world, "first", task("w", 2, cpu=3))
    submit(world, "j", task("w", 1, cpu=3), seconds=5)
    assert world.born[2:] == [("j-w-0", False)]
    assert world.objects.get(POD, "j-w-0")["status"]["conditions"][0]["reason"] == "Unschedulable"
    assert "cpu" in world.objects.get(JOB, "j")["status"]["state"]["message"]


def test_later_tasks_and_restarts_start_directly_too(world):
    submit(world, "j", task("w", 2), task("x", 1, dependsOn={"name": ["w"]}), seconds=5)
    assert [name for name, _ in world.born][2:] == ["j-x-0"]
    world.end("j-w-0", 1)
    world.clock.advance(10)
    assert born_bound(world) == ["j-w-0", "j-w-0", "j-w-1", "j-w-1", "j-x-0", "j-x-0"]
    assert standing(world) == ("Running", "Restarted", 1)


@pytest.mark.parametrize(
    "added",
    [
        {"schedulingGates": [{"name": "example.com/wait"}]},
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
        {"volumes": [{"name": "scratch", "ephemeral": {}}]},
        {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]},
    ],
    ids=["gate", "claim", "ephemeral volume", "device"],
)
def test_a_pod_that_needs_more_than_a_node_takes_the_usual_path(world, added):
    world.admit = changing(added)
    submit(world, "j", task("w", 2))
    assert (born_bound(world), len(world.born)) == ([], 2)


def test_what_the_dry_run_shows_decides_the_node(world):
    world.admit = changing({"nodeSelector": {"pool": "small"}})
    world.objects.patch(NODE, "b", {"metadata": {"labels": {"pool": "small"}}})
    submit(world, "first", task("w", 1))
    submit(world, "j", task("w", 2))
    assert {"j-w-0", "j-w-1"} <= set(born_bound(world))
    assert [pod["spec"]["nodeName"] for pod in world.objects.all(POD)] == ["b"] * 3


def test_a_gang_that_admission_has_misplaced_is_made_again_at_no_cost(world):
    world.objects.patch(NODE, "c", {"metadata": {"labels": {"pool": "small"}}})
    world.admit = changing({"nodeSelector": {"pool": "small"}}, in_dry_runs=False)
    submit(world, "j", task("w", 2), seconds=10)
    assert [bound for _, bound in world.born] == [True, True, False, False]
    assert [pod["spec"]["nodeName"] for pod in world.objects.all(POD)] == ["c", "c"]
    assert standing(world) == ("Running", None, 0)


def test_a_changed_pod_that_suits_its_node_stays_and_the_next_job_takes_the_usual_path(world):
    world.admit = changing({"tolerations": [{"key": "spot", "operator": "Exists"}]}, in_dry_runs=False)
    submit(world, "j", task("w", 1))
    submit(world, "next", task("w", 1))
    assert world.born == [("j-w-0", True), ("next-w-0", False)]
    world.expect_sound_rest()


def with_zone_of_node(pod):
    zone = {"metadata": {"labels": {"topology.kubernetes.io/zone": "z", "topology.kubernetes.io/region": "r"}}}
    return merged(pod, zone) if "nodeName" in pod["spec"] else pod


@pytest.mark.parametrize("admit", [lambda pod: pod, with_zone_of_node], ids=["unchanged", "labelled"])
def test_a_node_that_is_cordoned_during_the_creates_keeps_its_pods_as_after_a_bind(world, admit):
    def cordoning(pod):
        if node := pod["spec"].get("nodeName"):
            world.objects.patch(NODE, node, {"spec": {"unschedulable": True}})
        return admit(pod)

    world.admit = cordoning
    submit(world, "j", task("w", 2), seconds=10)
    assert sorted(world.born) == [("j-w-0", True), ("j-w-1", True)]
    assert standing(world) == ("Running", None, 0)


def test_the_zone_that_kubernetes_copies_from_the_node_is_no_surprise(world):
    world.admit = with_zone_of_node
    submit(world, "j", task("w", 2))
    submit(world, "next", task("w", 1))
    assert born_bound(world) == placed(world) == ["j-w-0", "j-w-1", "next-w-0"]
    world.expect_sound_rest()


def test_a_template_is_trusted_again_once_its_dry_run_shows_the_change(world):
    submit(world, "first", task("w", 1))
    world.admit = changing({"tolerations": [{"key": "spot", "operator": "Exists"}]})
    submit(world, "j", task("w", 1))
    submit(world, "next", task("w", 1))
    assert born_bound(world) == ["first-w-0", "j-w-0", "next-w-0"]


def test_a_policy_against_node_names_costs_the_job_nothing(world):
    refused = []

    def admit(pod):
        if "nodeName" in pod["spec"]:
            refused.append(pod["metadata"]["name"])
            raise ApiError(400, "BadRequest", "pods may not name a node")
        return pod

    world.admit = admit
    submit(world, "j", task("w", 2))
    submit(world, "next", task("w", 2), seconds=3)
    assert (sorted(refused), len(placed(world))) == (["j-w-0", "j-w-1"], 4)
    assert standing(world) == ("Running", None, 0)


@pytest.mark.parametrize(
    ("message", "reason"), [("denied by a policy", "CreateRefused"), ("exceeded quota: q", "QuotaExceeded")]
)
def test_a_gang_whose_last_pod_is_refused_gives_its_nodes_back_at_once(world, message, reason):
    world.admit = refusing("j-w-2", message=message)
    submit(world, "j", task("w", 3), seconds=2)
    assert (born_bound(world), placed(world)) == (["j-w-0", "j-w-1"], [])
    world.clock.advance(100)
    assert (born_bound(world), placed(world)) == (["j-w-0", "j-w-1"], [])
    assert standing(world) == ("Pending", reason, 0)
    world.admit = lambda pod: pod
    world.expect_sound_rest()
    assert standing(world) == ("Running", None, 0)


def test_a_gang_that_a_quota_cannot_take_gets_no_node(world):
    quota = {"hard": {"pods": "4"}, "used": {"pods": "2"}}
    world.objects.create(RESOURCE_QUOTA, {"metadata": {"name": "q"}, "status": quota})
    submit(world, "j", task("w", 3))
    submit(world, "small", task("w", 2))
    assert born_bound(world) == ["small-w-0", "small-w-1"]


@pytest.mark.parametrize("status", [NO_REPLY, 500])
def test_a_create_whose_replies_are_lost_keeps_its_node_and_happens_once(world, status):
    create, losses = world.objects.create, [status] * 3

    def create_and_fail(kind, document):
        try:
            return create(kind, document)
        finally:
            if document["metadata"].get("name") == "j-w-0" and losses:
                raise ApiError(losses.pop(), "Timeout", "it may have happened")

    world.objects.create, world.weather = create_and_fail, Weather(lags={POD: 90})
    world.objects.delete(NODE, "b")
    submit(world, "j", task("w", cpu=3), seconds=0.1)
    submit(world, "second", task("w", cpu=3), seconds=10)
    assert world.born == [("j-w-0", True), ("second-w-0", False)]
    assert placed(world) == ["j-w-0"]


@pytest.mark.parametrize("capacity_is_left", [True, False])
def test_a_gang_ends_up_whole_or_without_nodes_after_a_kill(world, capacity_is_left):
    submit(world, "j", task("w", 2, cpu=4), seconds=0)
    while not world.born:
        world.clock.advance(0.0001)
    world.process.kill()
    [first] = world.objects.all(POD)
    if not capacity_is_left:
        world.objects.delete(NODE, "b" if first["spec"]["nodeName"] == "a" else "a")
    world.start()
    world.expect_sound_rest()
    assert len(placed(world)) == 2 * capacity_is_left
    assert retries_of(world.objects.get(JOB, "j")) == 0
    assert len(born_bound(world)) == 1 + capacity_is_left


def test_a_pod_that_is_still_being_created_can_be_preempted():
    with watched(World("evicting", direct_start=True)) as world:
        tries = []

        def too_busy(pod):
            if pod["metadata"]["name"] == "low-w-0" and len(tries) < 6:
                tries.append(pod)
                raise ApiError(429, "TooManyRequests", "later")
            return pod

        world.admit = too_busy
        world.objects.delete(NODE, "b")
        yielding = task("w", cpu=3, annotations={"volcano.sh/preemptable": "true"})
        submit(world, "low", yielding, priorityClassName="low", seconds=0.1)
        assert world.objects.all(POD_GROUP)
        assert not world.born
        submit(world, "high", task("w", cpu=3), priorityClassName="high", seconds=30)
        assert (born_bound(world), placed(world)) == (["low-w-0"], ["high-w-0"])
        assert retries_of(world.objects.get(JOB, "low")) == 0
        world.expect_sound_rest()


def test_what_is_observed_while_a_failed_start_is_undone_waits_for_the_next_cycle(world):
    """The host may pause there. It would otherwise get past the holding back of the pods of other starts."""
    scheduler, late, paused, taken_in = world.process.scheduler, convert(NODE, node("late")), [], []
    remove = scheduler.cluster.pods.remove

    def pause_and_remove(member):
        if member.state is BINDING and not paused:
            scheduler.observe(late)
            paused.append(member)
        remove(member)

    def decide(now, decide=scheduler.decide):
        yield from decide(now)
        if paused and not taken_in:
            taken_in.append("late" in scheduler.cluster.nodes.row_of)

    world.admit = refusing("j-w-0")
    scheduler.cluster.pods.remove, scheduler.decide = pause_and_remove, decide
    submit(world, "j", task("w", 2))
    assert (taken_in, "late" in scheduler.cluster.nodes.row_of) == ([False], True)
