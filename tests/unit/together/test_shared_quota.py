"""Jobs that each get a part of a ResourceQuota must not wait for each other for ever."""

from contextlib import closing
from unittest import mock

import pytest

from lahar_api.kinds import JOB, POD, RESOURCE_QUOTA
from lahar_kube.errors import ApiError
from lahar_operator.jobs import quotas
from tests.e2e.support.objects import job, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.objects import is_finished
from tests.unit.together.referee import phase_of, retries_of
from tests.unit.together.world import World

MOST_PODS = 4


@pytest.fixture
def world():
    with closing(World()) as world:
        objects, create = world.objects, world.objects.create
        world.most_pods = MOST_PODS

        def used():
            return sum(not is_finished(pod) for pod in objects.all(POD))

        def count(kind, *_):
            if kind is POD:
                objects.patch(RESOURCE_QUOTA, "q", {"status": {"used": {"pods": str(used())}}})

        def admit(kind, document):
            if kind is POD and used() >= world.most_pods:
                raise ApiError(403, "Forbidden", "exceeded quota: q")
            return create(kind, document)

        create(RESOURCE_QUOTA, {"metadata": {"name": "q"}, "status": {"hard": {"pods": str(MOST_PODS)}}})
        objects.create = admit
        objects.listeners.append(count)
        yield world


def submit(world, name, pods):
    world.objects.create(JOB, job(name, task("w", pods), minAvailable=pods, policies=policy("PodEvicted", "AbortJob")))


def standing(world):
    world.calm_down()
    jobs = world.objects.all(JOB)
    assert not any(map(retries_of, jobs))
    return [(phase_of(each), each["status"]["state"].get("reason")) for each in jobs]


def test_two_jobs_that_split_the_quota_run_one_after_the_other(world):
    for name, most_pods in (("first", 2), ("second", 4)):
        world.most_pods = most_pods
        submit(world, name, 3)
        world.clock.advance(0.1)
    assert standing(world) == [("Running", None), ("Pending", "QuotaExceeded")]
    for index in range(3):
        world.end(f"first-w-{index}")
    assert standing(world) == [("Completed", "PodsFinished"), ("Running", None)]


def test_a_job_that_is_larger_than_the_quota_keeps_no_other_out(world):
    submit(world, "large", 6)
    assert standing(world) == [("Pending", "QuotaExceeded")]
    submit(world, "small", 2)
    assert standing(world) == [("Pending", "QuotaExceeded"), ("Running", None)]


def test_a_job_that_waits_for_the_quota_does_not_look_at_all_the_others(world):
    submit(world, "first", MOST_PODS)
    for number in range(20):
        world.clock.advance(1)
        submit(world, f"j{number}", 2)
    world.clock.advance(10)
    with (
        mock.patch.object(quotas, "_waits", side_effect=quotas._waits) as looks,
        mock.patch.object(quotas, "cause_to_give_way", side_effect=quotas.cause_to_give_way) as runs,
    ):
        world.clock.advance(5)
    assert 19 <= runs.call_count <= looks.call_count < 8 * runs.call_count
