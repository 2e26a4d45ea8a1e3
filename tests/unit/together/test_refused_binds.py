"""Histories that the generated ones seldom reach."""

from contextlib import closing, suppress

from lahar_api.kinds import JOB, NODE, POD
from lahar_client.views.explanations import explain_job
from lahar_kube.decoding import convert
from lahar_kube.errors import ApiError
from tests.e2e.support.objects import job, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.process import Weather
from tests.unit.together.referee import holds_capacity, phase_of, retries_of
from tests.unit.together.world import World


def test_a_gang_that_started_in_part_gives_its_capacity_back_and_spends_no_retry():
    with closing(World()) as world:
        objects, world.weather = world.objects, Weather(barred_node="b")
        objects.create(JOB, job("j", task("w", 2, cpu=4), minAvailable=2, policies=policy("PodEvicted", "RestartJob")))
        world.clock.advance(2)
        objects.delete(NODE, "b")
        world.clock.advance(30)
        assert [pod["spec"]["nodeName"] for pod in objects.all(POD) if holds_capacity(pod)] == ["a"]
        world.expect_sound_rest()
        assert not any(map(holds_capacity, objects.all(POD)))
        world.restore_nodes()
        world.calm_down()
        assert (phase_of(objects.get(JOB, "j")), retries_of(objects.get(JOB, "j"))) == ("Running", 0)


def test_capacity_stays_taken_when_a_bind_gets_an_error_but_has_happened():
    def bind_and_fail(name, uid, node):
        if name == "first-w-0":
            with suppress(ApiError):
                bind(name, uid, node)
            raise ApiError(500, "Timeout", "it may have happened")
        return bind(name, uid, node)

    with closing(World()) as world:
        objects, bind, world.weather = world.objects, world.objects.bind, Weather(lags={POD: 90})
        objects.bind = bind_and_fail
        objects.delete(NODE, "b")
        objects.create(JOB, job("first", task("w", cpu=3), minAvailable=1))
        world.clock.advance(0.1)
        objects.create(JOB, job("second", task("w", cpu=3), minAvailable=1))
        world.clock.advance(10)
        assert [pod["metadata"]["name"] for pod in objects.all(POD) if holds_capacity(pod)] == ["first-w-0"]


def test_a_gang_that_cannot_place_its_first_task_keeps_no_capacity_for_the_next():
    with closing(World()) as world:
        objects, world.weather = world.objects, Weather(barred_node="a")
        objects.delete(NODE, "b")
        objects.create(JOB, job("j", task("w", cpu=4), task("x", cpu=2, dependsOn={"name": ["w"]}), minAvailable=2))
        world.clock.advance(2)
        objects.delete(NODE, "a")
        objects.create(JOB, job("small", task("w", cpu=2), minAvailable=1))
        world.expect_sound_rest()
        assert phase_of(objects.get(JOB, "small")) == "Running"


def test_nor_does_one_that_has_placed_a_part_of_it():
    with closing(World()) as world:
        objects, world.weather = world.objects, Weather(barred_node="a")
        objects.create(JOB, job("j", task("w", 2, cpu=4), task("x", cpu=2, dependsOn={"name": ["w"]}), minAvailable=3))
        world.clock.advance(2)
        objects.delete(NODE, "a")
        world.clock.advance(10)
        assert world.process.scheduler.cluster.assumed.gangs == {}


def test_a_gang_whose_later_task_is_refused_keeps_its_room_says_why_and_goes_on():
    def admit(kind, document):
        if kind is POD and document["metadata"]["name"] == "j-x-0":
            raise ApiError(403, "Forbidden", "a policy forbids it")
        return create(kind, document)

    with closing(World()) as world:
        objects, create = world.objects, world.objects.create
        objects.create = admit
        create(JOB, job("j", task("w", cpu=4), task("x", cpu=4, dependsOn={"name": ["w"]}), minAvailable=2))
        world.clock.advance(2)
        create(JOB, job("other", task("w", cpu=4), minAvailable=1))
        world.clock.advance(600)
        assert [pod["metadata"]["name"] for pod in world.running()] == ["j-w-0"]
        found = explain_job(convert(JOB, objects.get(JOB, "j")), None)
        assert (found.cause, "a policy forbids it" in found.message) == ("CreateRefused", True)
        objects.create = create
        world.calm_down()
        assert sorted(pod["metadata"]["name"] for pod in world.running()) == ["j-w-0", "j-x-0"]
