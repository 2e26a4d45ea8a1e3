"""The timeline of the days ahead, and the usage of the days behind."""

import pytest

from lahar_api.kinds import RESERVATION
from lahar_api.run_times import MAX_RUN_TIME
from lahar_client.accounts import Usage
from lahar_dashboard.sight import Feed
from tests.e2e.support.objects import queue, reservation
from tests.unit.dashboard.scene import NOW, looking_at, member, running, store_of

HOUR = 3600


def spans(timeline):
    return {
        rack["name"]: [(span["name"], span["sort"], span["nodes"]) for span in rack["spans"]]
        for rack in timeline["racks"]
    }


def test_each_rack_has_its_windows_and_its_jobs(afternoon):
    found = spans(looking_at(*afternoon)(view="timeline")["timeline"])
    assert found["rack-1"][:2] == [("paper-deadline", "booking", 6), ("segmenter", "running", 5)]
    assert found["rack-2"] == [("pretrain-70b", "running", 8)]
    assert found["rack-3"][0] == ("new-switches", "maintenance", 8)


def test_a_job_is_planned_for_when_the_one_in_its_way_is_expected_to_end(afternoon):
    timeline = looking_at(*afternoon)(view="timeline", person="bob")["timeline"]
    [planned] = timeline["planned"]["spans"]
    [in_the_way] = (span for rack in timeline["racks"] for span in rack["spans"] if span["sort"] == "running")
    assert (planned["name"], in_the_way["name"]) == ("video-diffusion", "segmenter")
    assert planned["start"] == pytest.approx(in_the_way["end"], abs=60)
    assert planned["end"] - planned["start"] == 16 * HOUR


def test_a_job_with_a_plan_shows_in_its_rack(afternoon):
    timeline = looking_at(*afternoon)(view="timeline")["timeline"]
    racks = [(rack, name) for rack, found in spans(timeline).items() for name, sort, _ in found if sort == "planned"]
    # The other one waits for its queue's limit, so no nodes are planned for it.
    assert [span["name"] for span in timeline["planned"]["spans"]] == ["video-diffusion", "finetune-13b"]
    assert racks == [("rack-1", "finetune-13b")]


ENDS = {
    "no run time": ({}, None),
    "an estimate": ({"runningEstimate": "3h"}, NOW + 2 * HOUR),
    "an estimate that has passed": ({"runningEstimate": "30m"}, NOW - HOUR / 2),
    "a limit that comes first": ({"runningEstimate": "3h", "annotations": {MAX_RUN_TIME: "2h"}}, NOW + HOUR),
}


@pytest.mark.parametrize(("stated", "end"), ENDS.values(), ids=ENDS)
def test_the_end_of_a_job_that_has_run_for_an_hour(stated, end):
    job = running("j", **stated)
    [rack] = looking_at(store_of(job, member(job)))(view="timeline")["timeline"]["racks"]
    assert [span["end"] for span in rack["spans"]] == [end]


def test_reservations_that_are_over_or_meaningless_are_left_out():
    stated = {"over": (-2 * HOUR, "1h"), "meaningless": (HOUR, "soon"), "without-nodes": (HOUR, "1h")}
    store = store_of(*(reservation(name, *times, NOW, {}) for name, times in stated.items()))
    assert spans(looking_at(store)(view="timeline")["timeline"]) == {"": [("without-nodes", "maintenance", 0)]}


@pytest.mark.parametrize(
    ("state", "note"),
    [
        ("absent", "This cluster does not serve reservations."),
        ("forbidden", "You may not list reservations, so bookings and maintenance are missing."),
    ],
)
def test_without_reservations_the_rest_is_shown(afternoon, state, note):
    timeline = looking_at(*afternoon, feeds=[Feed(RESERVATION, state)])(view="timeline")["timeline"]
    assert (timeline["notes"], len(timeline["planned"]["spans"])) == ([note], 2)


HOURS = {
    ("2027-01-15", "a", "alice"): {"cpu": 1.0},
    ("2027-01-14", "a", "bob"): {"cpu": 2.0},
    ("2027-01-14", "b", "bob"): {"cpu": 4.0, "memory": 64.0},
    ("2026-12-16", "b", "bob"): {"cpu": 8.0},  # The day before the first.
}


@pytest.mark.parametrize(
    ("choice", "total", "queues", "people"),
    [
        ({}, [6, 1], {"b": 4, "a": 3}, {"bob": 6, "alice": 1}),
        ({"person": "bob"}, [6, 0], {"b": 4, "a": 2}, {"bob": 6}),
        ({"queue": "lab"}, [2, 1], {"a": 3}, {"bob": 2, "alice": 1}),
        ({"resource": "memory"}, [64, 0], {"b": 64}, {"bob": 64}),
    ],
)
def test_usage(choice, total, queues, people):
    look = looking_at(store_of(queue("lab"), queue("a", parent="lab")), usage=Usage((), (), HOURS))
    view = look(view="usage", **choice)
    usage = view["usage"]
    assert (usage["days"][-2:], usage["total"][-2:]) == (["2027-01-14", "2027-01-15"], total)
    for by, expected in ("queue", queues), ("person", people):
        assert [(line["name"], sum(line["hours"])) for line in usage[by]["lines"]] == list(expected.items())
    assert view["people"] == ["alice", "bob"]
