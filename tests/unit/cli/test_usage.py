"""What `lahar usage` takes and prints."""

import csv
import json
from datetime import date

import pytest

from lahar_api.accounts import Entry, Page
from lahar_cli.options import WrongUsage
from lahar_cli.usage.report import parse_columns, parse_period, show
from lahar_client.accounts import sum_up

TODAY = date(2026, 3, 2)


def page(day, *entries):
    return Page(1, date.fromisoformat(day), 0, [Entry(*each) for each in entries], 0, 0)


PAGES = [
    page("2026-02-28", ("b", "ns", "user-a", "cpu", 1800_000), ("a", "ns", "user-b", "memory", 7200 * 2**30)),
    page("2026-03-01", ("b", "other", "user-a", "cpu", 3600_000), ("b", "ns", "user-a", "nvidia.com/gpu", 900)),
]


def test_a_column_for_each_of_by_and_then_for_each_resource(capsys):
    show(sum_up(PAGES, ["user", "queue"], {}), "csv")
    assert capsys.readouterr().out.splitlines() == [
        "user,queue,cpu,memory,nvidia.com/gpu",
        "user-a,b,1.500000,0.000000,0.250000",
        "user-b,a,0.000000,2.000000,0.000000",
    ]
    show(sum_up(PAGES, ["month"], {"namespace": "other"}), "json")
    assert json.loads(capsys.readouterr().out) == [{"month": "2026-03", "cpu": 1}]
    show(sum_up(PAGES, ["day"], {"user": "user-b"}), "table")
    assert capsys.readouterr().out.split() == ["DAY", "MEMORY", "2026-02-28", "2.00"]


NAMES = {
    "=1+1": "'=1+1",
    "+1": "'+1",
    "-1": "'-1",
    "@SUM(A1)": "'@SUM(A1)",
    "\t=1": "' =1",
    "a\r\n=1": "a  =1",
    "a;=1": "a;'=1",
    'a,"b"': 'a,"b"',
    "user-a@example.com": "user-a@example.com",
}


@pytest.mark.parametrize(("name", "cell"), NAMES.items())
def test_a_name_never_becomes_a_formula(capsys, name, cell):
    usage = sum_up([page("2026-03-01", ("q", "ns", name, name, 3600))], ["user"], {})
    show(usage, "csv")
    assert list(csv.reader(capsys.readouterr().out.splitlines())) == [["user", cell], [cell, "1.000000"]]
    show(usage, "json")
    assert json.loads(capsys.readouterr().out)[0]["user"] == name


@pytest.mark.parametrize(
    ("since", "until", "days"),
    [
        ("", "", "None None"),
        ("2026-02", "2026-02", "2026-02-01 2026-02-28"),
        ("7d", "yesterday", "2026-02-23 2026-03-01"),
    ],
)
def test_periods(since, until, days):
    assert " ".join(map(str, parse_period(since, until, TODAY))) == days


@pytest.mark.parametrize(
    ("since", "until", "cause"),
    [("03/02/2026", "", "--since takes a day"), ("", "2026-13", "--until takes"), ("today", "1d", "is after --until")],
)
def test_wrong_periods(since, until, cause):
    with pytest.raises(WrongUsage, match=cause):
        parse_period(since, until, TODAY)


def test_columns():
    assert parse_columns("Queue, user,queue") == ["queue", "user"]
    with pytest.raises(WrongUsage, match="did you mean queue"):
        parse_columns("queues")
