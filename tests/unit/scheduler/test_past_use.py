"""A queue's past use puts it further back, fades, and survives a restart."""

import pytest

from tests.e2e.support.objects import job, node, queue, scheduler_conf, task
from tests.unit.scheduler.world import World

HOUR = 3600
PAST_USE = {"name": "past-use", "arguments": {"past-use.half-life": "1h"}}
REMEMBERING = scheduler_conf("enqueue, allocate", ["gang", "capacity", PAST_USE])
FORGETTING = scheduler_conf("enqueue, allocate", ["gang", "capacity"])


def used_by_a(conf):
    """Queue a, which wins ties, has had the whole cluster for an hour."""
    world = World(node("n", cpu=1), queue("a"), queue("b"), job("first", task("w"), queue="a"), conf=conf)
    return world.run().wait(HOUR)


@pytest.mark.parametrize(
    ("conf", "restart", "expected"), [(FORGETTING, False, "a"), (REMEMBERING, False, "b"), (REMEMBERING, True, "b")]
)
def test_the_queue_that_used_less_goes_first(conf, restart, expected):
    world = used_by_a(conf).run(job("a", task("w"), queue="a"), job("b", task("w"), queue="b"))
    if restart:
        world.restart().run()
    assert world.finish("first").run().counts == {expected: 1}


def test_use_builds_up_and_fades_with_the_half_life():
    world = used_by_a(REMEMBERING).finish("first").run()
    assert world.get("Queue", "a").status.past_use.share == pytest.approx(0.5, abs=0.001)
    world.wait(2 * HOUR).restart().run(job("again", task("w"), queue="a"))
    assert world.get("Queue", "a").status.past_use.share == pytest.approx(0.125, abs=0.001)


def test_steady_use_causes_no_writes():
    world = used_by_a(REMEMBERING)
    world.decisions.clear()
    assert world.wait(5 * HOUR).decisions == []


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_that_already_runs_counts_from_when_the_plugin_is_listed(restart):
    world = used_by_a(FORGETTING).configure(REMEMBERING)
    (world.restart() if restart else world).wait(HOUR).finish("first").run()
    assert world.get("Queue", "a").status.past_use.share == pytest.approx(0.5, abs=0.001)


def test_a_job_that_ended_while_the_plugin_was_not_listed_does_not_count_on():
    world = used_by_a(REMEMBERING).configure(FORGETTING).run().finish("first").wait(9 * HOUR)
    world.configure(REMEMBERING).run(job("again", task("w"), queue="a"))
    assert world.get("Queue", "a").status.past_use.share == 0
