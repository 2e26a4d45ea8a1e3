"""A search for many victims lets the host pause throughout, so that the event loop is not held."""

from itertools import pairwise
from unittest.mock import Mock, patch

import pytest

from lahar_scheduler.preemption import evictions, victims
from lahar_scheduler.preemption.preempting import Preempting
from lahar_scheduler.preemption.preemptors import Preemptors
from tests.e2e.support.objects import node
from tests.unit.scheduler.sharing import gang, world_of
from tests.unit.scheduler.test_eviction import PREEMPT


@pytest.mark.parametrize(("owner", "step"), [(Preemptors, "needs"), (Preempting, "reason"), (evictions, "Evict")])
def test_there_is_a_checkpoint_for_each_victim(owner, step):
    world = world_of(PREEMPT, *(node(f"n{n}", 10) for n in range(6)), *(gang(f"low{n}", 5) for n in range(12)))
    calls_so_far = [0]
    with patch.object(owner, step, autospec=True, side_effect=getattr(owner, step)) as spy:
        world.scheduler.cluster.checkpoint = lambda: calls_so_far.append(spy.call_count)
        assert len(world.run(gang("high", 6, 10, priority="high")).evicted) == 60
    assert max(after - before for before, after in pairwise([*calls_so_far, spy.call_count])) == 1


def test_there_is_a_checkpoint_for_each_pod_that_is_protected():
    world = world_of(PREEMPT, *(node(f"n{n}", 10) for n in range(6)), *(gang(f"low{n}", 5) for n in range(12)))
    calls_so_far = [0]
    with patch.object(victims, "are_protected", Mock(return_value=True)) as spy:
        world.scheduler.cluster.checkpoint = lambda: calls_so_far.append(spy.call_count)
        assert not world.run(gang("high", 6, 10, priority="high")).evicted
    assert spy.call_count >= 60
    assert max(after - before for before, after in pairwise([*calls_so_far, spy.call_count])) == 1
