"""A Closing queue lets the jobs that have run finish, over their restarts too."""

from contextlib import closing

import pytest

from lahar_api.kinds import COMMAND, JOB, QUEUE
from tests.e2e.support.objects import command, job, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.referee import phase_of
from tests.unit.together.world import World


@pytest.fixture
def world():
    with closing(World()) as world:
        for name in ("runs", "waits"):
            restarts = policy("PodFailed", "RestartJob")
            world.objects.create(JOB, job(name, task("w", 2, cpu=2), queue="left", minAvailable=2, policies=restarts))
            world.clock.advance(5)
        world.objects.create(COMMAND, command("CloseQueue", world.objects.get(QUEUE, "team")))
        world.clock.advance(5)
        assert standing(world) == ("Closing", "Running", "Pending")
        yield world


def standing(world):
    phases = (phase_of(world.objects.get(JOB, name)) for name in ("runs", "waits"))
    return world.objects.get(QUEUE, "left")["status"]["state"], *phases


def test_a_job_that_restarts_runs_again_and_the_queue_closes_after_it(world):
    states = set()
    world.objects.listeners.append(lambda *_: states.add(standing(world)[0]))
    world.end("runs-w-0", code=1)
    world.clock.advance(60)
    assert (standing(world), states) == (("Closing", "Running", "Pending"), {"Closing"})
    world.end("runs-w-0")
    world.end("runs-w-1")
    world.clock.advance(10)
    assert standing(world) == ("Closed", "Completed", "Pending")


def test_neither_a_resume_nor_a_restart_by_hand_gets_a_job_into_a_closed_queue(world):
    for action, name in (("AbortJob", "runs"), ("ResumeJob", "runs"), ("RestartJob", "waits")):
        world.command(action, name)
        world.clock.advance(60)
    assert standing(world) == ("Closed", "Pending", "Pending")
