"""An object that crashes the scheduler does not do so again and again."""

import pytest

from lahar_scheduler.attempt import Attempt
from lahar_scheduler.quarantine import QUARANTINE_SECONDS, Quarantine
from tests.e2e.support.objects import job, node, task
from tests.unit.scheduler.world import World


def test_a_gang_that_crashes_it_twice_is_set_aside_for_a_while(monkeypatch):
    run, quarantine = Attempt.run, Quarantine()
    monkeypatch.setattr(Attempt, "run", lambda attempt: 1 / 0 if "poison" in attempt.gang.key else run(attempt))
    world = World(node("a"), job("poison", task("w")), job("good", task("w")), quarantine=quarantine)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            world.run()
        assert "poison" in quarantine.blame(world.now)
        world.restart()
    assert (world.run().counts, world.waiting("poison").cause) == ({"good": 1}, "SchedulerError")
    monkeypatch.undo()
    assert world.wait(QUARANTINE_SECONDS + 1).counts == {"good": 1, "poison": 1}
