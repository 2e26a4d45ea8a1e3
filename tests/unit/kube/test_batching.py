import itertools

import pytest

from lahar_kube.batching import BATCH_SECONDS, GAP_SECONDS, ONSET_SECONDS, Batching


def runs(triggers):
    """Return when the runs begin. One serves every trigger that came before it."""
    batching, began = Batching(), []
    for trigger in triggers:
        if not began or trigger > began[-1]:
            began.append(trigger + batching.delay(trigger))
    return began


def test_gangs_that_come_one_by_one_never_wait():
    triggers = [gang * 0.4 + change * 0.003 for gang in range(20) for change in range(30)]
    assert runs(triggers) == triggers


def test_a_stream_of_changes_is_served_in_batches():
    late = [each for each in runs([step / 1000 for step in range(2000)]) if each > ONSET_SECONDS]
    assert [after - before for before, after in itertools.pairwise(late)] == pytest.approx(
        [BATCH_SECONDS] * (len(late) - 1)
    )
    assert late[-1] >= 1.999


def test_runs_that_take_long_anyway_do_not_wait():
    triggers = [step * (BATCH_SECONDS + 0.01) for step in range(50)]
    assert runs(triggers) == triggers


def test_a_pause_ends_the_burst():
    after = [1 + BATCH_SECONDS + GAP_SECONDS + step / 1000 for step in range(1, 20)]
    assert runs([*(step / 1000 for step in range(1000)), *after])[-len(after) :] == after
