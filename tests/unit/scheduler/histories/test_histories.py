"""Generated histories, judged from the objects and the decisions alone.

LAHAR_HISTORIES=2000 plays more of them, and LAHAR_SEED is the first seed.
"""

import pytest

from tests.unit.scheduler.histories.history import History
from tests.unit.scheduler.histories.seeds import seeds


@pytest.mark.parametrize("seed", seeds(30))
def test_the_invariants_hold(seed):
    History(seed).play()
