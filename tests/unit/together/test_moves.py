"""A move with the real job controller, whose restarts delete the PodGroup, and with Lahar killed in the middle."""

from contextlib import closing

import pytest

from lahar_api.kinds import JOB, POD
from lahar_api.moves import MOVABLE
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from tests.e2e.support.objects import job, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together import world as together
from tests.unit.together.objects import is_deleting
from tests.unit.together.referee import phase_of

CONSOLIDATING = parse_configuration(SHIPPED.replace("backfill", "backfill, consolidate"))


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("action", [None, "RestartJob"])
def test_a_moved_job_runs_again_at_no_cost_in_retries(monkeypatch, action, killed):
    monkeypatch.setitem(together.POLICIES, "consolidating", CONSOLIDATING)
    with closing(together.World("consolidating")) as world:
        objects, policies = world.objects, policy("PodEvicted", action) if action else []
        objects.create(
            JOB,
            job("x", task("w", cpu=2), minAvailable=1, annotations={MOVABLE: "true"}, policies=policies, maxRetry=1),
        )
        world.clock.advance(5)
        objects.create(JOB, job("y", task("w", cpu=3), minAvailable=1))
        world.clock.advance(5)
        objects.create(JOB, job("big", task("w", cpu=4), minAvailable=1))
        for _ in range(5000):
            world.clock.advance(0.001)
            if not (pod := objects.find(POD, "x-w-0")) or is_deleting(pod):
                break
        if killed:
            world.process.kill()
        objects.create(JOB, job("thief", task("w", cpu=2), minAvailable=1))
        if killed:
            world.start()
        world.expect_sound_rest()
        phases = {name: phase_of(objects.get(JOB, name)) for name in ("x", "y", "big", "thief")}
        assert phases == {"x": "Running", "y": "Running", "big": "Running", "thief": "Pending"}
        assert not objects.get(JOB, "x")["status"].get("retryCount")
