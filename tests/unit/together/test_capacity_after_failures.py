"""What becomes of a gang's capacity when one of its pods fails, while another job waits for it."""

from contextlib import closing

import pytest

from lahar_api.kinds import JOB, NODE, POD_GROUP
from tests.e2e.support.objects import job, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.world import World


@pytest.fixture
def world():
    with closing(World()) as world:
        world.objects.delete(NODE, "c")
        yield world


def running_after_a_failure(world, first, failing):
    for each in (first, job("next", task("w", cpu=4), minAvailable=1)):
        world.objects.create(JOB, each)
        world.clock.advance(10)
    assert not [pod for pod in world.running() if pod["metadata"]["name"] == "next-w-0"]
    world.end(failing, code=1)
    world.calm_down()
    return {pod["metadata"]["name"] for pod in world.running()}


@pytest.mark.parametrize(
    ("policies", "running"),
    [
        (policy("PodFailed", "RestartPod"), {"j-w-0", "j-w-1"}),
        (policy("PodFailed", "RestartTask"), {"j-w-0", "j-w-1"}),
        (policy("PodEvicted", "RestartPod"), {"next-w-0", "j-w-1"}),
        ([], {"next-w-0", "j-w-1"}),
    ],
)
def test_a_pod_that_is_restarted_keeps_its_capacity(world, policies, running):
    first = job("j", task("w", 2, cpu=4), minAvailable=2, policies=policies)
    assert running_after_a_failure(world, first, "j-w-0") == running


def test_no_capacity_is_kept_for_tasks_that_can_never_start(world):
    take_step = world.objects.take_step
    world.objects.take_step = lambda name, step: (name != "j-a-0" or step.action == "exit") and take_step(name, step)
    later = task("b", cpu=3, dependsOn={"name": ["a"]}), task("c", cpu=3, dependsOn={"name": ["b"]})
    first = job("j", task("ps"), task("a"), *later, minAvailable=4)
    assert running_after_a_failure(world, first, "j-a-0") == {"j-ps-0", "next-w-0"}
    assert world.objects.all(POD_GROUP)[0]["status"]["failed"] == 1
    world.end("j-ps-0")
    world.calm_down()
    assert world.objects.get(JOB, "j")["status"]["state"]["reason"] == "DependencyFailed"
