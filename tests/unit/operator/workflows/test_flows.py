import contextlib

import pytest

from lahar_api import keys
from lahar_api.kinds import JOB, JOB_FLOW, JOB_TEMPLATE
from lahar_kube.changes import Create, Delete
from lahar_operator.jobs.reconciler import reconcile as reconcile_job
from lahar_operator.reconciling import Context
from tests.e2e.support.objects import task
from tests.e2e.support.workflows import job_flow, job_template, step, task_probe
from tests.unit.operator.jobs.bench import Killed
from tests.unit.operator.workflows.bench import WorkflowBench

DIAMOND = step("a"), step("b", "a"), step("c", "a"), step("d", "b", "c")
DONE = "Completed"


def prepare(*steps, templates="abcd", name="f", **spec):
    bench = WorkflowBench()
    for each in templates:
        bench.add(JOB_TEMPLATE, job_template(each, task(f"{each}-task", 3, minAvailable=2)))
    bench.add(JOB_FLOW, job_flow(name, *steps, **spec))
    return bench


def status(bench):
    return bench.get(JOB_FLOW, "f")["status"]


def state(bench):
    return status(bench)["state"]["phase"], status(bench)["state"].get("reason", "")


def steps_made(bench):
    return "".join(name[-1] for name in bench.made)


COURSES = {
    "the first step": ([], "a", "Pending", ""),
    "a Job runs": ([("a", "Running")], "a", "Running", ""),
    "a restart does not set the flow back": ([("a", "Running"), ("a", "Pending")], "a", "Running", ""),
    "branches start together": ([("a", DONE)], "abc", "Running", ""),
    "a join waits for all": ([("a", DONE), ("b", DONE)], "abc", "Running", ""),
    "success": ([(name, DONE) for name in "abcd"], "abcd", "Succeed", ""),
    "failure": ([("a", DONE), ("b", "Failed"), ("c", DONE)], "abc", "Failed", "JobFailed"),
    "termination": ([("a", "Terminated")], "a", "Failed", "JobFailed"),
    "an aborted Job holds it up": ([("a", DONE), ("b", "Aborted")], "abc", "Running", "JobAborted"),
}


@pytest.mark.parametrize(("moves", "made", "phase", "reason"), COURSES.values(), ids=COURSES)
def test_courses(moves, made, phase, reason):
    bench = prepare(*DIAMOND).settle()
    for name, job_phase in moves:
        bench.move(f"f-{name}", job_phase).settle()
    assert (steps_made(bench), state(bench), len(bench.jobs)) == (made, (phase, reason), len(made))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [((), "NoSteps"), ((step("a", "b"), step("b", "a")), "InvalidFlow"), ((step("a", "x"),), "InvalidFlow")],
)
def test_a_flow_that_cannot_start_says_so(steps, reason):
    assert state(prepare(*steps).settle()) == ("Pending", reason)


def test_a_failed_flow_starts_nothing_more_and_keeps_its_jobs():
    bench = prepare(step("a"), step("b"), step("c", "b"), jobRetainPolicy="delete").settle()
    bench.move("f-a", "Failed").settle().move("f-b", DONE).settle()
    assert (list(bench.jobs), status(bench)["completedJobs"]) == (["f-a", "f-b"], ["f-b"])


def test_a_job_is_the_patched_template_with_the_marks_of_its_origin():
    bench = prepare(step("a", patch={"tasks": [{"name": "a-task", "replicas": 5}]})).settle()
    job = bench.jobs["f-a"]
    origin = {keys.CREATED_BY_FLOW: "ns.f", keys.CREATED_BY_TEMPLATE: "ns.a"}
    assert job["metadata"]["labels"] == job["metadata"]["annotations"] == origin
    assert job["spec"] == {"tasks": [task("a-task", 5, minAvailable=2)]}


def test_an_origin_too_long_for_a_label_is_only_an_annotation():
    (job,) = prepare(step("a"), name="f" * 61).settle().jobs.values()
    assert job["metadata"]["annotations"].keys() - job["metadata"]["labels"].keys() == {keys.CREATED_BY_FLOW}


def test_the_status_tells_each_jobs_course():
    bench = prepare(step("a")).settle()
    made = bench.time()
    assert status(bench)["unKnowJobs"] == ["f-a"]
    bench.move("f-a", "Running").settle().settle(60).move("f-a", DONE, retryCount=1, runningDuration="1m").settle()
    history = [
        {"state": "Running", "startTimestamp": made, "endTimestamp": bench.time()},
        {"state": DONE, "startTimestamp": bench.time()},
    ]
    course = {"name": "f-a", "state": DONE, "startTimestamp": made, "endTimestamp": bench.time(), "restartCount": 1}
    assert status(bench) == {
        "state": {"phase": "Succeed"},
        "completedJobs": ["f-a"],
        "conditions": {"f-a": {"phase": DONE, "createTime": made, "runningDuration": "1m"}},
        "jobStatusList": [course | {"runningHistories": history}],
    }


@pytest.mark.parametrize("seen_first", [True, False])
def test_a_finished_step_is_remembered_without_its_job(seen_first):
    bench = prepare(*DIAMOND).settle().move("f-a", DONE)
    if seen_first:
        bench.settle()
    bench.remove(JOB, "f-a")
    bench.settle().restart()
    assert (steps_made(bench.settle()), status(bench)["completedJobs"]) == ("abc", ["f-a"])


def test_a_job_outlives_its_ttl_until_the_flow_has_recorded_it():
    bench = prepare(step("a", patch={"ttlSecondsAfterFinished": 0})).settle().move("f-a", DONE)
    held = reconcile_job("ns/f-a", Context(bench.store, bench.now))
    assert not held.changes
    assert held.requeue_at > bench.now
    (change,) = reconcile_job("ns/f-a", Context(bench.settle().store, bench.now)).changes
    assert isinstance(change, Delete)


def test_an_unfinished_step_whose_job_is_deleted_runs_again():
    bench = prepare(*DIAMOND).settle().move("f-a", "Running").settle()
    bench.remove(JOB, "f-a")
    assert steps_made(bench.settle()) == "aa"


@pytest.mark.parametrize("writes", range(24))
def test_a_kill_after_any_write_runs_each_step_once(writes):
    bench = prepare(*DIAMOND, jobRetainPolicy="delete")
    bench.writes_left = writes
    for name in [*"abcd", None]:
        with contextlib.suppress(Killed):
            bench.settle()
        if bench.writes_left == 0:
            bench.writes_left = None
            bench.restart()
            bench.settle()
        if name:
            bench.move(f"f-{name}", DONE)
    assert (steps_made(bench), state(bench), bench.jobs) == ("abcd", ("Succeed", ""), {})


def test_a_missing_template_holds_up_only_its_own_step_until_it_comes():
    bench = prepare(step("a"), step("b"), templates="b").settle()
    assert (steps_made(bench), state(bench)) == ("b", ("Pending", "TemplateMissing"))
    bench.add(JOB_TEMPLATE, job_template("a"))
    assert (steps_made(bench.settle()), state(bench)) == ("ba", ("Pending", ""))


def test_a_step_that_is_added_starts():
    bench = prepare(step("a")).settle()
    bench.edit(JOB_FLOW, "f", {"spec": {"flows": [step("a"), step("b")]}})
    assert steps_made(bench.settle()) == "ab"


def test_a_refused_job_shows_in_the_status_and_is_tried_again():
    bench = prepare(step("a"))
    bench.refuse = lambda change: isinstance(change, Create) and "no such queue"
    assert status(bench.settle())["state"]["message"] == "Job f-a was refused: no such queue"
    bench.refuse = lambda change: None
    assert (steps_made(bench.settle(1)), state(bench)) == ("a", ("Pending", ""))


PROBES = {
    "too few run": ("a-task", "Running", "Running", {"Running": 1, "Pending": 2}, False),
    "its minimum has started": ("a-task", "Running", "Running", {"Running": 1, "Succeeded": 1}, True),
    "the Job is on its way down": ("a-task", "Running", "Restarting", {"Running": 3}, False),
    "not all have succeeded": ("a-task", "Succeeded", "Running", {"Running": 1, "Succeeded": 2}, False),
    "all have": ("a-task", "Completed", "Running", {"Succeeded": 3}, True),
    "another target's task": ("x", "Running", "Running", {"Running": 3}, False),
    "a completed target is always enough": ("a-task", "Running", DONE, {}, True),
}


@pytest.mark.parametrize(("name", "phase", "job_phase", "counts", "starts"), PROBES.values(), ids=PROBES)
def test_probes(name, phase, job_phase, counts, starts):
    bench = prepare(step("a"), step("b", "a", taskStatusList=task_probe(name, phase))).settle()
    bench.move("f-a", "Running").settle().move("f-a", job_phase, taskStatusCount={"a-task": {"phase": counts}})
    assert ("f-b" in bench.settle().jobs) == starts


def test_a_stored_network_probe_is_reported():
    bench = prepare(step("a"), step("b", "a", tcpSocketList=[{"port": 80}])).settle().move("f-a", DONE).settle()
    assert (steps_made(bench), bench.reasons) == ("ab", {"Created", "ProbeIgnored"})


def test_a_template_lists_the_jobs_that_exist():
    bench = prepare(step("a")).settle()
    assert bench.get(JOB_TEMPLATE, "a")["status"] == {"jobDependsOnList": ["f-a"]}
    bench.remove(JOB_FLOW, "f")
    bench.remove(JOB, "f-a")
    assert bench.settle().get(JOB_TEMPLATE, "a")["status"] == {}
