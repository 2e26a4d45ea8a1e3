"""Generated histories, judged from the objects and the decisions alone.

LAHAR_HISTORIES=2000 plays more of them, and LAHAR_SEED is the first seed.
"""

import pytest

from tests.unit.scheduler.histories import generator
from tests.unit.scheduler.histories.contests import Contest
from tests.unit.scheduler.histories.history import History
from tests.unit.scheduler.histories.seeds import seeds


@pytest.mark.parametrize("seed", seeds(20))
def test_the_invariants_hold(seed):
    History(seed).play()


@pytest.mark.parametrize("seed", sorted({*seeds(8), 127}))  # In this one, two gangs have claims on each other.
def test_they_hold_under_the_profile(seed):
    History(seed, with_profile=True).play()


@pytest.mark.parametrize("seed", sorted({*seeds(8), 13, 23, 24}))  # These three need guarantees and lending.
def test_they_hold_where_queues_contend(seed):
    Contest(seed, with_profile=seed % 8 > 5).play()


class WithCutPartitions(History):
    def random_job(self, name):
        document = super().random_job(name)
        return generator.with_a_cut_partition(self.rng, document) if self.rng.random() < 0.6 else document


@pytest.mark.parametrize("seed", sorted({*seeds(8), 319}))  # This one has no gang plugin, and a job that cannot start.
def test_they_hold_where_a_minimum_ends_within_a_partition(seed):
    WithCutPartitions(seed, with_profile=seed % 2 == 0).play()
