"""A job moves to another queue, and pods that were in flight when admission looked get their nodes."""

from contextlib import closing

import pytest

from lahar_api.kinds import JOB, POD, POD_GROUP, QUEUE
from tests.e2e.support.objects import job, queue, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.objects import is_deleting
from tests.unit.together.referee import phase_of
from tests.unit.together.world import World


@pytest.mark.parametrize("direct_start", [False, True])
@pytest.mark.parametrize("placed", [1, 3])
def test_the_new_queue_judges_a_job_whose_pods_were_placed_during_the_move(placed, direct_start):
    with closing(World(direct_start=direct_start)) as world:
        objects = world.objects
        objects.create(QUEUE, queue("small", parent="root", capability={"cpu": "2"}))
        objects.create(JOB, job("j", task("w", 3, cpu=1), minAvailable=3, policies=policy("PodEvicted", "AbortJob")))
        while sum("nodeName" in pod["spec"] for pod in objects.all(POD)) < placed:
            world.clock.advance(0.001)
        objects.patch(JOB, "j", {"spec": {"queue": "small"}})
        world.calm_down()
        [group] = objects.all(POD_GROUP)
        assert (group["spec"]["queue"], group["status"]["phase"]) == ("small", "Pending")
        assert not [pod for pod in objects.all(POD) if "nodeName" in pod["spec"] and not is_deleting(pod)]

        objects.patch(QUEUE, "small", {"spec": {"capability": {"cpu": "3"}}})
        world.calm_down()
        moved = objects.get(JOB, "j")
        assert (phase_of(moved), len(world.running()), moved["status"].get("retryCount", 0)) == ("Running", 3, 0)
