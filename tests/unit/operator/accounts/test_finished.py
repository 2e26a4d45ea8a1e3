"""The log's line for each finished job, as `lahar simulate` reads it back."""

import json
import logging

import pytest
from msgspec.structs import replace

from lahar_api.finished_jobs import Pods
from lahar_api.kinds import JOB, POD, POD_GROUP, PRIORITY_CLASS
from lahar_api.people import SUBMITTED_BY
from lahar_kube.decoding import convert
from lahar_operator.accounts import finished
from lahar_operator.runtime import Runtime
from lahar_server.logs import JsonFormat, TextFormat
from lahar_simulator.job_lines import read_log
from tests.e2e.support.objects import GPU, job, task
from tests.unit.operator.accounts.test_counting import HOUR, pod


@pytest.fixture
def store(caplog):
    caplog.set_level(logging.INFO)
    runtime = Runtime(None, frozenset({"volcano"}), None)
    finished.install(runtime)
    return runtime.store


def told(caplog):
    lines = [TextFormat().format(record) for record in caplog.records]
    assert [json.loads(line) for line in lines] == [json.loads(JsonFormat().format(each)) for each in caplog.records]
    return read_log("\n".join(lines), "log")


def job_in(phase, **status):
    document = job("j", task("w", 2, gpu=4), queue="team", runningEstimate="2h", annotations={SUBMITTED_BY: "user-a"})
    document["metadata"] |= {"namespace": "ns", "uid": "j"}
    return convert(JOB, document | {"status": {"state": {"phase": phase}, **status}})


def test_a_job_is_told_once_when_it_finishes(store, caplog):
    for each in (job_in("Running"), job_in("Completed", secondsRun=90), job_in("Completed", tornDown=True)):
        store.put(JOB, each)
    store.remove(JOB, each)
    (line,) = told(caplog)
    assert (line.queue, line.user, line.run_seconds, line.estimate_seconds) == ("team", "user-a", 90, 2 * HOUR)
    assert (line.phase, line.min_available, line.pods[0].count, line.pods[0].requests[GPU]) == ("Completed", 2, 2, "4")


@pytest.mark.parametrize(("named", "expected"), [("low", ("low", 10)), ("", ("usual", 500)), ("gone", ("usual", 500))])
def test_a_job_is_told_with_the_priority_that_it_was_scheduled_by(store, caplog, named, expected):
    for name, value in (("low", 10), ("usual", 500)):
        document = {"metadata": {"name": name, "uid": name}, "value": value, "globalDefault": name == "usual"}
        store.put(PRIORITY_CLASS, convert(PRIORITY_CLASS, document))
    for phase in ("Running", "Completed"):
        each = job_in(phase)
        store.put(JOB, replace(each, spec=replace(each.spec, priority_class_name=named)))
    assert [(line.priority_class_name, line.priority) for line in told(caplog)] == [expected]


def test_a_job_that_had_finished_before_the_start_is_not_told_again(store, caplog):
    store.put(JOB, job_in("Failed"))
    assert told(caplog) == []


@pytest.mark.parametrize(("status", "seconds"), [({}, 0), ({"secondsRun": 7}, 7), ({"succeeded": 1}, 1)])
def test_a_job_is_told_when_it_is_deleted_unfinished(store, caplog, status, seconds):
    store.put(JOB, job_in("Pending", **status))
    store.remove(JOB, job_in("Pending"))
    assert [(line.phase, line.run_seconds) for line in told(caplog)] == [("Deleted", seconds)]


def test_another_gang_is_told_with_the_most_pods_that_it_had_at_once(store, caplog):
    def group(phase):
        meta = {"name": "g", "namespace": "ns", "uid": "g"}
        return convert(POD_GROUP, {"metadata": meta, "spec": {"minMember": 2}, "status": {"phase": phase}})

    store.put(POD_GROUP, group("Running"))
    for each in (pod("a"), pod("b"), pod("b", ended=1), pod("c", 1), pod("a", ended=2), pod("c", 1, ended=3)):
        store.put(POD, each)
    store.put(POD_GROUP, group("Completed"))
    store.remove(POD_GROUP, group("Completed"))
    assert [(line.user, line.run_seconds, line.pods) for line in told(caplog)] == [
        ("ns", 3 * HOUR, [Pods(2, {"cpu": "1"})])
    ]


def test_a_job_that_is_deleted_below_its_minimum_is_told_with_that_time_too(store, caplog, monkeypatch):
    monkeypatch.setattr(finished.time, "time", lambda: 100.0)
    store.put(JOB, job_in("Pending", secondsRun=7, belowMinimumSince="1970-01-01T00:01:00Z"))
    store.remove(JOB, job_in("Pending"))
    assert [line.run_seconds for line in told(caplog)] == [47]
