"""Quantities, durations and index ranges."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lahar_api.durations import format_duration, parse_duration
from lahar_api.indexes import format_indexes, parse_indexes
from lahar_api.limits import MAX_REPLICAS
from lahar_api.quantities import format_amount, parse_amount

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)

AMOUNTS = [
    ("cpu", "500m", 500),
    ("cpu", 2, 2000),
    ("cpu", 0.1, 100),
    ("cpu", ".5", 500),
    ("cpu", "1n", 1),
    ("requests.cpu", "1.1", 1100),
    ("memory", "1.5Gi", 3 * 2**29),
    ("memory", "1G", 10**9),
    ("memory", "129e6", 129_000_000),
    ("memory", "1E", 10**18),
    ("memory", "1E3", 1000),
    ("memory", "100m", 1),
    ("memory", "-1Ki", -1024),
    ("memory", "1e999", 2**63 - 1),
    ("nvidia.com/gpu", "+8", 8),
]


@pytest.mark.parametrize(("resource", "quantity", "amount"), AMOUNTS)
def test_amounts(resource, quantity, amount):
    assert parse_amount(resource, quantity) == amount


@pytest.mark.parametrize(
    "text", ["", "Gi", "1GB", "1K", "1gi", "1 Gi", "1,5", "1_0", "\u0663", "1e", "1e9999999999", "9" * 99, float("inf")]
)
def test_what_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_amount("memory", text)


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [("cpu", 1500, "1500m"), ("cpu", 2000, "2"), ("memory", 3 * 2**29, "1536Mi"), ("nvidia.com/gpu", 1024, "1024")],
)
def test_amounts_are_written_as_people_write_them(resource, amount, text):
    assert format_amount(resource, amount) == text


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h5m", 3900), ("1.5h", 5400), (".5s", 0.5), ("1m500ms", 60.5), ("-2m", -120)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "h", "1h 5m", "1H", "1e3s", "1s\n", "1s" * 9999, "9999999h"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


def test_index_ranges():
    assert (parse_indexes(""), parse_indexes("0-2,7")) == (set(), {0, 1, 2, 7})
    assert format_indexes([7, 1, 0, 2, 9, 10]) == "0-2,7,9-10"


@pytest.mark.parametrize("text", ["1-", "-1", "3-1", "1,,2", " 1", "1_0", "0-2000000000", "0-49999,0-49999"])
def test_what_is_not_an_index_range(text):
    with pytest.raises(ValueError, match="range of replica indexes"):
        parse_indexes(text)


@seeded
@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**63 - 1), st.integers(0, 10**9))
def test_what_is_written_reads_back(resource, amount, seconds):
    assert parse_amount(resource, format_amount(resource, amount)) == amount
    assert parse_duration(format_duration(seconds)) == seconds


@seeded
@given(st.sets(st.integers(0, 30) | st.integers(0, MAX_REPLICAS - 1)))
def test_indexes_read_back(indexes):
    assert parse_indexes(format_indexes(indexes)) == indexes


@seeded
@given(st.text("0129.+-,eEimshKG", max_size=8) | st.text())
def test_any_text_gives_a_bounded_value_or_a_value_error(text):
    with suppress(ValueError):
        assert abs(parse_amount("memory", text)) < 2**63
    with suppress(ValueError):
        assert abs(parse_duration(text)) <= 2**63 / 1e9
    with suppress(ValueError):
        assert len(parse_indexes(text)) <= MAX_REPLICAS
