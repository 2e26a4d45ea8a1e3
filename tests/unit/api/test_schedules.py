from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lahar_api.schedules import latest_due, parse_schedule, parse_zone

NEW_YORK = "America/New_York"


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


# 1 January 2027 is a Friday. New York's clocks go forward on 14 March, and back on 7 November.
TIMES = {
    "steps": ("*/20 * * * *", None, "01-01T00:00Z", ["01-01T00:20Z", "01-01T00:40Z", "01-01T01:00Z"]),
    "names, ranges and ?": ("0 9 ? jan Mon-tue", None, "01-01T00:00Z", ["01-04T09:00Z", "01-05T09:00Z"]),
    "a word": ("@weekly", None, "01-01T00:00Z", ["01-03T00:00Z", "01-10T00:00Z"]),
    "an interval counts from the origin": ("@every 1h30m", None, "01-01T00:07Z", ["01-01T01:37Z", "01-01T03:07Z"]),
    "either day field is enough": ("0 0 2 * 1", None, "01-01T00:00Z", ["01-02T00:00Z", "01-04T00:00Z"]),
    "also one with a step": ("0 0 */10 * 2", None, "01-01T00:00Z", ["01-05T00:00Z", "01-11T00:00Z"]),
    "a weekday step ends on Saturday": ("0 0 * * 1/2", None, "01-01T00:00Z", ["01-04T00:00Z", "01-06T00:00Z"]),
    "the weekdays, if the day never comes": ("0 0 30 2 1", None, "01-01T00:00Z", ["02-01T00:00Z", "02-08T00:00Z"]),
    "no interval is a second": ("@every 0s", None, "01-01T00:00Z", ["01-01T00:00:01Z"]),
    "a zone": ("0 9 * * *", "Asia/Kolkata", "01-01T00:00Z", ["01-01T03:30Z"]),
    "a skipped time runs after the gap": ("30 2 * * *", NEW_YORK, "03-13T12:00Z", ["03-14T07:00Z", "03-15T06:30Z"]),
    "a repeated time runs once": ("30 1 * * *", NEW_YORK, "11-06T12:00Z", ["11-07T05:30Z", "11-08T06:30Z"]),
    "also seen from the repeated hour": ("30 1 * * *", NEW_YORK, "11-07T06:10Z", ["11-08T06:30Z"]),
    "hourly runs go on through it": ("@hourly", NEW_YORK, "11-07T04:30Z", ["11-07T05:00Z", "11-07T06:00Z"]),
}


@pytest.mark.parametrize(("text", "zone", "start", "expected"), TIMES.values(), ids=TIMES)
def test_due_times(text, zone, start, expected):
    schedule = parse_schedule(text, parse_zone(zone))
    origin = moment = seconds(f"2027-{start}")
    assert [moment := schedule.after(moment, origin) for _ in expected] == [seconds(f"2027-{t}") for t in expected]


def test_a_day_that_never_comes_is_never_due():
    assert latest_due(parse_schedule("0 0 30 2 *"), 0, 0, seconds("2127-01-01T00:00Z")) is None


REFUSED = {
    "* * * *": "five fields",
    "0 * * * * *": "five fields",
    "@reboot": "five fields",
    "60 * * * *": "bad minute",
    "*/0 * * * *": "bad minute",
    "0 0 32 2 *": "bad day-of-month",
    "0 0 1 13 *": "bad month",
    "0 0 L * *": "cannot be 'L'",
    "0 0 * * 1#2": "cannot be '1#2'",
    "0 0 * * 7": "Sunday as 0",
    "@every": "not a duration",
    "@every 1d": "not a duration",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items())
def test_what_is_not_a_schedule(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_schedule(text)


@pytest.mark.parametrize("name", ["", "Mars/Olympus", "europe/oslo", "Europe", "../UTC", "localtime", "zone.tab"])
def test_what_is_not_a_zone(name):
    with pytest.raises(ValueError, match="unknown timeZone"):
        parse_zone(name)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["30 1 * * *", "15,45 2 * * *", "*/30 * * * *", "0 0 * * 0", "@every 47m"]),
    st.sampled_from([seconds("2027-03-14T07:00Z"), seconds("2027-11-07T06:00Z")]),
    st.integers(-100_000, 7200),
    st.integers(-7200, 7200),
)
def test_the_latest_due_time_is_the_one_that_counting_finds(text, clock_change, since, now):
    schedule, since, now = parse_schedule(text, parse_zone(NEW_YORK)), clock_change + since, clock_change + now
    counted = None
    while (due := schedule.after(counted or since, since)) <= now:
        counted = due
    assert latest_due(schedule, since, since, now) == counted
