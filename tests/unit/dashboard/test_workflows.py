"""JobFlows and CronJobs in the list."""

import pytest

from tests.e2e.support.objects import job, task
from tests.unit.dashboard.scene import (
    NOW,
    cron_job,
    ended,
    flow,
    in_phase,
    looking_at,
    member,
    owned,
    running,
    store_of,
)

FLOW = flow("f", a=[], b=["a"])
DONE = owned(in_phase(job("f-a", task("w")), "Completed"), FLOW)
SECOND = owned(running("f-b"), FLOW)
FLOWS = {
    "it runs": ([in_phase(FLOW, "Running"), SECOND], "Running", "running", "f-b is Running"),
    "it is stuck": ([in_phase(FLOW, "Running", "TemplateMissing", "b waits")], "Stuck", "troubled", "b waits"),
    "its step waits": (
        [in_phase(FLOW, "Running"), in_phase(SECOND, "Pending", "QueueLimit", "full")],
        "Running",
        "waiting",
        "Job f-b: full",
    ),
    "its step crashes": (
        [in_phase(FLOW, "Running"), SECOND, member(SECOND, state=ended(3))],
        "Running",
        "troubled",
        "code 3",
    ),
    "it has failed": ([in_phase(FLOW, "Failed", "JobFailed", "Job f-b is Failed")], "Failed", "failed", "f-b"),
}


@pytest.mark.parametrize(("documents", "phase", "standing", "words"), FLOWS.values(), ids=FLOWS)
def test_a_flow_whose_first_step_has_completed(documents, phase, standing, words):
    rows = {row["name"]: row for row in looking_at(store_of(DONE, *documents))()["jobs"]["rows"]}
    assert (rows["f"]["phase"], rows["f"]["standing"], words in rows["f"]["message"]) == (phase, standing, True)
    assert rows["f-a"]["owner"] == {"kind": "JobFlow", "name": "f", "id": rows["f"]["id"]}


def test_steps_lie_below_those_that_they_wait_for_even_in_a_flow_that_cannot_end():
    tangled = flow("f", c=["a", "b"], a=[], b=["a", "unknown"], x=["y"], y=["x"])
    tangled = in_phase(tangled, "Running", conditions={"f-a": {"phase": "Completed"}})
    steps = looking_at(store_of(tangled))(job="JobFlow/ns/f")["job"]["steps"]
    assert {step["name"]: step["depth"] for step in steps} == {"a": 0, "b": 1, "c": 2, "x": 3, "y": 3}
    assert [step["phase"] for step in steps[:2]] == ["Completed", "Not started"]  # The Job of the first is gone.


HOURLY = cron_job("c", "30 * * * *")
CRON_JOBS = {
    "it waits for its time": ([HOURLY], "scheduled", NOW + 1800),
    "it is suspended": ([cron_job("c", "30 * * * *", suspend=True)], "stopped", None),
    "its day never comes": ([cron_job("c", "0 0 30 2 *")], "scheduled", None),
    "its schedule is not valid": ([cron_job("c", "soon")], "troubled", None),
    "its last Job has failed": (
        [HOURLY, owned(in_phase(job("c-1", task("w")), "Failed"), HOURLY)],
        "troubled",
        NOW + 1800,
    ),
}


@pytest.mark.parametrize(("documents", "standing", "next_run"), CRON_JOBS.values(), ids=CRON_JOBS)
def test_a_cron_job(documents, standing, next_run):
    found = looking_at(store_of(*documents))(job="CronJob/ns/c")["job"]
    assert (found["standing"], found["expectedStart"], len(found["runs"])) == (standing, next_run, len(documents) - 1)
