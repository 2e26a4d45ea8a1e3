from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from lahar_api.errors import UserError
from lahar_api.meta import to_json
from lahar_cli.reservations.values import in_zone, read_selector, read_span, read_zone
from tests.e2e.support.commands import call

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2030, 1, 15, 10, 30, 20, tzinfo=BERLIN).timestamp()  # A Tuesday.

STARTS = {
    "now": "2030-01-15 10:30",
    "10:30": "2030-01-15 10:30",
    "+90m": "2030-01-15 12:00",
    "in 2 hours": "2030-01-15 12:30",
    "now+1day": "2030-01-16 10:30",
    "18:00": "2030-01-15 18:00",
    "8": "2030-01-16 08:00",
    "noon": "2030-01-15 12:00",
    "12am": "2030-01-16 00:00",
    "tomorrow": "2030-01-16 00:00",
    "Tomorrow at 8 PM": "2030-01-16 20:00",
    "Friday, 8:00": "2030-01-18 08:00",
    "8am on Friday": "2030-01-18 08:00",
    "8:30 pm tomorrow": "2030-01-16 20:30",
    "8:30 pm": "2030-01-15 20:30",
    "8:00 this friday UTC": "2030-01-18 09:00",
    "January 18th, 8am": "2030-01-18 08:00",
    "midnight": "2030-01-16 00:00",
    "fri 8": "2030-01-18 08:00",
    "tuesday 18:00": "2030-01-15 18:00",
    "tuesday 9am": "2030-01-22 09:00",
    "next tuesday 18:00": "2030-01-22 18:00",
    "18 jan": "2030-01-18 00:00",
    "January 3 7:15": "2031-01-03 07:15",
    "2030-07-01": "2030-07-01 00:00",
    "2030-07-01 08:00": "2030-07-01 08:00",
    "2030-07-01T08:00:00Z": "2030-07-01 10:00",
    "2030-07-01T08:00:00.000-04:00": "2030-07-01 14:00",
    "friday 8am UTC": "2030-01-18 09:00",
    "friday 8:00 America/New_York": "2030-01-18 14:00",
}


@pytest.mark.parametrize(("text", "meant"), STARTS.items())
def test_starts(text, meant):
    assert meant in in_zone(read_span(text, "1h", None, BERLIN, NOW)[0], BERLIN)


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [("friday 8", "12", 4), ("fri 22:00", "6am", 8), ("friday", "monday", 72), ("2030-03-30 12:00", "12:00", 23)],
)
def test_an_end_is_the_first_such_time_after_the_start(start, end, hours):
    assert read_span(start, None, end, BERLIN, NOW)[1] == hours * 3600


MISTAKES = {
    **dict.fromkeys(("", "soon", "1/2/2030", "25:00", "13pm", "2030-02-30", "9999-12-31", "8:00+99:00"), "not a time"),
    "friday midnight": "not a time",
    "fri 8:00 CST": "not a time",
    "today 9:00": "Tue 2030-01-15 09:00 CET, has passed",
    "2030-03-31 02:30": "the clocks change",
    "2030-10-27 02:30": "the clocks change",
    "8:00 Europe/Berln": "did you mean Europe/Berlin",
    "+4": "has no unit",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_mistaken_starts(text, message):
    with pytest.raises(UserError, match=message):
        read_span(text, "1h", None, BERLIN, NOW)


def test_a_zone_may_be_in_lower_case():
    assert read_zone("europe/berlin") == BERLIN


def test_selectors():
    assert to_json(read_selector("a.io/rack=r3, b==x,c!=y,d in (1, 2),e,!f")) == {
        "matchLabels": {"a.io/rack": "r3", "b": "x"},
        "matchExpressions": [
            {"key": "c", "operator": "NotIn", "values": ["y"]},
            {"key": "d", "operator": "In", "values": ["1", "2"]},
            {"key": "e", "operator": "Exists"},
            {"key": "f", "operator": "DoesNotExist"},
        ],
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--nodes=1"], "either --duration or --end"),
        (["--duration=1h"], "say which nodes"),
        (["--duration=1h", "--nodes=1", "--all-nodes"], "say which nodes"),
        (["--duration=1h", "-l", ""], "not a selector"),
        (["--duration=1h", "-l", "rack=a", "-l", "rack=b"], "rack in (a,b)"),
        (["--end=2020-01-01", "--all-nodes"], "is not after the start"),
    ],
)
def test_wrong_usage_asks_no_cluster(flags, message):
    result = call("lahar", "reserve", "r", "--start=now", "--kubeconfig=/nonexistent", *flags)
    assert (result.code, message in result.err) == (2, True)
