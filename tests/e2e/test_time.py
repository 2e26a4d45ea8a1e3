"""Reservations, estimated starts and maximum run times."""

from itertools import count

import pytest

from lahar_api.run_times import DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_sandbox.api import Refused
from lahar_scheduler.configuration import RECOMMENDED
from tests.e2e.support.objects import job, node, queue, simulated, task
from tests.e2e.support.waiting import eventually

pytestmark = pytest.mark.lahar(
    conf=RECOMMENDED + "        arguments: {reservation.after: 1s}\n      - name: past-use\n"
)


def test_a_wide_gang_starts_in_spite_of_an_endless_stream_of_small_jobs(cluster):
    """Each small job is ended only when its successor runs or waits, so the cluster never empties by itself."""
    names = (f"small-{number}" for number in count())
    running = next(names)
    cluster.create(node("n", cpu=4), job(running, task("w"), runningEstimate="1h"))
    cluster.expect_placed(running, 1)
    cluster.create(job("wide", task("w", 4), runningEstimate="1h"))
    assert cluster.expect_waiting("wide")["estimatedStart"]

    def wide_runs():
        nonlocal running
        cluster.create(job(successor := next(names), task("w"), runningEstimate="2h"))
        eventually(
            lambda: cluster.placed(successor) or cluster.group_of(successor).get("status", {}).get("waiting"),
            "the small job runs or waits",
        )
        held_back = not cluster.placed(successor)
        cluster.finish(f"{running}-w-0")
        running = successor
        return held_back

    eventually(wide_runs, "a small job has to wait")
    cluster.expect_placed("wide", 4)
    assert "pastUse" in eventually(lambda: cluster.status("Queue", "default"), "the queue has a status")


def test_a_queue_limits_run_times(cluster):
    limits = {DEFAULT_MAX_RUN_TIME: "1s", MAX_RUN_TIME_CEILING: "1h"}
    cluster.create(node("n"), queue("team", annotations=limits), queue("leaf", parent="team"))
    for value, cause in {"2h": "above the ceiling of queue team, 1h", "soon": "not a duration"}.items():
        with pytest.raises(Refused, match=cause):
            cluster.create(job("j", task("w"), queue="leaf", annotations={MAX_RUN_TIME: value}))
    cluster.create(job("j", task("w", annotations=simulated(run_time="forever")), queue="leaf"))
    cluster.expect_phase("j", "Terminated")
    assert cluster.status("Job", "j")["state"]["reason"] == "MaxRunTimeExceeded"
    with pytest.raises(Refused, match="not a duration"):
        cluster.patch("Job", "j", {"metadata": {"annotations": {MAX_RUN_TIME: "soon"}}})
