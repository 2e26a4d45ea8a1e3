"""Large reviews take turns within their namespace."""

import pytest

from lahar_webhooks.pacing import Pacer

LARGE, SMALL = b"{}" * 50_000, b"{}" * 100


def test_only_the_large_reviews_of_one_namespace_wait_for_each_other():
    pacer = Pacer()
    assert [pacer.wait_for("a", LARGE, 0) for _ in range(3)] == pytest.approx([0, 1, 2])
    assert (pacer.wait_for("a", SMALL, 0), pacer.wait_for("b", LARGE, 0)) == (0, 0)


def test_a_review_that_would_wait_too_long_is_sent_back_and_takes_no_turn():
    pacer = Pacer()
    assert [pacer.wait_for("a", LARGE, 0) for _ in range(100)].count(None) >= 96
    assert pacer.wait_for("a", LARGE, 4.5) == 0
