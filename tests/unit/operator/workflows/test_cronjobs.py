import contextlib

import pytest

from lahar_api import keys
from lahar_api.kinds import CRON_JOB, JOB
from lahar_kube.changes import Create
from lahar_operator.workflows.records import is_awaited
from tests.e2e.support.workflows import cron_job
from tests.unit.operator.jobs.bench import Killed
from tests.unit.operator.workflows.bench import WorkflowBench


def start(schedule="* * * * *", **spec):
    bench = WorkflowBench()
    bench.add(CRON_JOB, cron_job("c", schedule, **spec))
    return bench.settle()


def runs(*minutes):
    return [f"c-{30_000_000 + minute}" for minute in minutes]


def status(bench):
    return bench.get(CRON_JOB, "c").get("status", {})


def active(bench):
    return [each["name"] for each in status(bench).get("active", ())]


(FIRST,) = runs(1)
CREATED = "SuccessfulCreate"
# The spec, the seconds between looks, the minutes of the Jobs that are then there, and the events.
CASES = {
    "nothing before its time": ({}, [59], [], set()),
    "runs side by side": ({}, [60, 60], [1, 2], {CREATED}),
    "only the latest missed time runs": ({}, [100 * 60 + 30], [100], {CREATED}),
    "a year of them": ({}, [525_600 * 60], [525_600], {CREATED, "TooManyMissedTimes"}),
    "within the deadline": ({"startingDeadlineSeconds": 10}, [200 * 60 + 10], [200], {CREATED}),
    "past the deadline": ({"startingDeadlineSeconds": 10}, [71, 49], [2], {"MissSchedule", CREATED}),
    "a deadline of zero": ({"startingDeadlineSeconds": 0}, [60.2], [1], {CREATED}),
    "suspended": ({"suspend": True}, [600], [], set()),
    "forbid": ({"concurrencyPolicy": "Forbid"}, [60, 60], [1], {CREATED, "ForbidConcurrent"}),
    "replace": ({"concurrencyPolicy": "Replace"}, [60, 60], [2], {CREATED, "ReplaceConcurrent"}),
    "an interval": ({"schedule": "@every 90s"}, [90, 90], [1, 3], {CREATED}),
    "one run in a minute": ({"schedule": "@every 7s", "concurrencyPolicy": "Replace"}, [7] * 8, [0], {CREATED}),
    "and one in the next": ({"schedule": "@every 7s"}, [7] * 9, [0, 1], {CREATED}),
    "a stored bad schedule": ({"schedule": "often"}, [600], [], {"InvalidSchedule"}),
    "a stored bad zone": ({"timeZone": "A/B"}, [600], [], {"InvalidTimeZone"}),
}


@pytest.mark.parametrize(("spec", "waits", "minutes", "reasons"), CASES.values(), ids=CASES)
def test_runs(spec, waits, minutes, reasons):
    bench = start(**spec)
    for seconds in waits:
        bench.settle(seconds)
    assert (list(bench.jobs), active(bench), bench.reasons) == (runs(*minutes), runs(*minutes), reasons)


def test_a_job_has_the_templates_marks_and_its_due_time_in_the_zone():
    marks = {"labels": {"team": "a"}, "annotations": {"note": "b"}}
    bench = start("1 17 * * *", timeZone="Asia/Tokyo", job_metadata=marks, job_spec={"queue": "q"}).settle(75)
    meta = bench.jobs[FIRST]["metadata"]
    assert (meta["labels"], bench.jobs[FIRST]["spec"]["queue"]) == ({"team": "a"}, "q")
    assert meta["annotations"] == {"note": "b", keys.SCHEDULED_AT: "2027-01-15T17:01:00+09:00"}
    assert status(bench)["lastScheduleTime"] == "2027-01-15T08:01:00Z"


@pytest.mark.parametrize(("phase", "minutes"), [("Completed", [1, 3]), ("Terminated", [1, 3]), ("Aborted", [1])])
def test_a_forbidden_run_starts_when_the_last_has_finished(phase, minutes):
    bench = start(concurrencyPolicy="Forbid").settle(60).settle(130)
    assert bench.move(FIRST, phase).settle().made == runs(*minutes)


def test_resuming_makes_up_for_the_latest_run():
    bench = start(suspend=True).settle(330)
    bench.edit(CRON_JOB, "c", {"spec": {"suspend": False}})
    assert bench.settle().made == runs(5)


def test_history_is_pruned_oldest_first_and_terminated_counts_as_failed():
    bench = start(successfulJobsHistoryLimit=2)
    for phase in ("Running", "Completed", "Terminated", "Completed", "Completed", "Failed", "Terminated"):
        bench.settle(60).move(bench.made[-1], phase).settle()
    assert list(bench.jobs) == runs(1, 4, 5, 7)
    assert status(bench)["lastSuccessfulTime"] == "2027-01-15T08:05:00Z"
    bench.edit(CRON_JOB, "c", {"spec": {"suspend": True, "successfulJobsHistoryLimit": 0}})
    assert list(bench.settle().jobs) == runs(1, 7)


@pytest.mark.parametrize("policy", ["Allow", "Forbid", "Replace"])
@pytest.mark.parametrize("writes", range(9))
def test_a_kill_after_any_write_neither_loses_nor_doubles_a_run(policy, writes):
    bench = start(concurrencyPolicy=policy, successfulJobsHistoryLimit=0)
    bench.writes_left = writes

    def settle(seconds=0):
        with contextlib.suppress(Killed):
            return bench.settle(seconds)
        bench.writes_left = None
        bench.restart()
        return bench.settle()

    settle(60).move(FIRST, "Completed")
    settle()
    settle(60)
    settle(60)
    assert bench.made == runs(1, 2, 3)[: 2 if policy == "Forbid" else 3]
    assert active(bench) == list(bench.jobs)
    assert status(bench)["lastSuccessfulTime"] == "2027-01-15T08:01:00Z"


def test_a_deleted_job_does_not_run_again():
    bench = start().settle(60)
    bench.remove(JOB, FIRST)
    assert (bench.settle(30).made, active(bench)) == ([FIRST], [])
    assert "StaleReference" in bench.reasons


def test_a_success_counts_even_if_its_job_goes_at_once():
    bench = start().settle(60).move(FIRST, "Completed")
    bench.remove(JOB, FIRST)
    assert status(bench.settle())["lastSuccessfulTime"] == bench.time()


def test_a_finished_job_is_awaited_until_it_is_on_record():
    bench = start().settle(60).move(FIRST, "Completed")
    job = bench.store.get(JOB, f"ns/{FIRST}")
    assert is_awaited(job, bench.store)
    assert not is_awaited(job, bench.settle().store)


def test_a_renamed_copy_of_a_job_is_reported_and_not_adopted():
    bench = start().settle(60)
    bench.add(JOB, bench.jobs[FIRST] | {"metadata": bench.jobs[FIRST]["metadata"] | {"name": "copy"}})
    assert active(bench.settle()) == [FIRST]
    assert "OrphanedJob" in bench.reasons


def test_a_refused_run_is_reported_and_tried_again():
    bench = start()
    bench.refuse = lambda change: isinstance(change, Create) and "the queue is closed"
    assert ("FailedCreate", "the queue is closed") in bench.settle(60).events
    bench.refuse = lambda change: None
    assert bench.settle(1).made == [FIRST]
