"""A maximum run time, with a default and a ceiling for each queue."""

import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.kinds import JOB, QUEUE
from lahar_api.queue import Queue
from lahar_api.run_times import DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME, MAX_RUN_TIME_CEILING, max_run_time
from tests.e2e.support.objects import job, queue, task
from tests.unit.operator.jobs.bench import Bench

LIMITS = {
    "none": (None, {}, {}, None),
    "the job's own": ("1m", {DEFAULT_MAX_RUN_TIME: "2m"}, {}, 60),
    "its own may pass the default": ("3m", {DEFAULT_MAX_RUN_TIME: "2m"}, {}, 180),
    "the nearest default": (None, {DEFAULT_MAX_RUN_TIME: "2m"}, {DEFAULT_MAX_RUN_TIME: "1m"}, 120),
    "an ancestor's default": (None, {}, {DEFAULT_MAX_RUN_TIME: "1m"}, 60),
    "the lowest ceiling": ("9m", {MAX_RUN_TIME_CEILING: "5m"}, {MAX_RUN_TIME_CEILING: "4m"}, 240),
    "a ceiling alone": (None, {MAX_RUN_TIME_CEILING: "5m"}, {}, 300),
    "a malformed value does not lift the ceiling": ("never", {MAX_RUN_TIME_CEILING: "5m"}, {}, 300),
}


@pytest.mark.parametrize(("own", "leaf", "parent", "seconds"), LIMITS.values(), ids=LIMITS)
def test_the_limit(own, leaf, parent, seconds):
    given = msgspec.convert(job("j", annotations={MAX_RUN_TIME: own} if own else {}), Job)
    limit = max_run_time(given, [msgspec.convert(queue("q", annotations=each), Queue) for each in (leaf, parent)])
    assert (limit and limit[0]) == seconds


def limited(bench):
    bench.edit(JOB, "j", {"metadata": {"annotations": {MAX_RUN_TIME: "100s"}}})
    return bench


def test_a_job_is_terminated_when_its_time_is_up_even_across_a_restart():
    b = limited(Bench(task("w")))
    assert b.settle(99).phase == "Running"
    b.restart()
    assert (b.settle(3).phase, b.state["reason"]) == ("Terminated", "MaxRunTimeExceeded")
    assert "maximum of 1m40s" in b.state["message"]
    assert not b.pods


def test_waiting_does_not_count_and_attempts_add_up():
    b = limited(Bench(task("w"))).settle(60).command("AbortJob").settle().settle(1000).command("ResumeJob").settle()
    assert b.settle(35).phase == "Running"
    assert b.settle(10).phase == "Terminated"


def test_a_new_ceiling_holds_for_jobs_that_run_already():
    b = Bench(task("w")).settle(60)
    b.add(QUEUE, queue("default"))
    b.edit(QUEUE, "default", {"metadata": {"annotations": {MAX_RUN_TIME_CEILING: "30s"}}})
    assert b.settle(1).phase == "Terminated"
    assert "the ceiling of queue default" in b.state["message"]


def below_its_minimum():
    """After 50 s it loses one of its two pods, and the replacement does not start."""
    b = limited(Bench(task("w", 2), starts=False)).settle()
    b.start("j-w-0"), b.start("j-w-1")
    b.settle().settle(50).evict("j-w-1")
    assert b.settle(10).phase == "Pending"
    return b


def test_time_goes_on_counting_while_pods_run_below_the_minimum():
    b = below_its_minimum()
    b.restart()
    assert b.settle(30).phase == "Pending"
    assert (b.settle(15).phase, b.state["reason"]) == ("Terminated", "MaxRunTimeExceeded")


def test_it_stops_counting_with_the_last_pod():
    b = below_its_minimum()
    b.evict("j-w-0")
    b.settle()
    assert b.settle(1000).phase == "Pending"
    b.start("j-w-0")
    assert b.settle(1000).phase == "Pending"
    b.start("j-w-1")
    assert b.settle().settle(30).phase == "Running"
    assert b.settle(15).phase == "Terminated"


def test_a_new_ceiling_holds_below_the_minimum_too():
    b = below_its_minimum()
    b.add(QUEUE, queue("default"))
    b.edit(QUEUE, "default", {"metadata": {"annotations": {MAX_RUN_TIME_CEILING: "30s"}}})
    assert b.settle(1).phase == "Terminated"
