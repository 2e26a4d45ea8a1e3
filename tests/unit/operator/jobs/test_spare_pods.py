"""Only so many of a job's spare replicas have pods that wait, and yet every replica gets its pod in the end."""

import pytest

from lahar_api.job import Job
from lahar_api.job_status import JobStatus, TaskRecord
from lahar_api.kinds import JOB, POD
from lahar_api.meta import ObjectMeta
from lahar_kube.changes import Create
from lahar_operator.jobs import spare_pods
from lahar_operator.jobs.recording import commits
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench

ENDED = ("Succeeded", "Failed")


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(spare_pods, "MAX_WAITING_SPARE_PODS", 4)


def indexes(b, name="w"):
    return sorted(int(pod.rpartition("-")[2]) for pod in b.pods if pod.startswith(f"j-{name}-"))


def test_the_minimum_is_made_whole_and_each_spare_pod_that_gets_a_node_makes_way_for_another():
    b = Bench(task("w", 20), minAvailable=6, starts=False)
    assert indexes(b) == [*range(10)]
    assert indexes(b.place(n1="j-w-0").settle()) == [*range(10)]
    assert indexes(b.place(n1="j-w-6", n2="j-w-9").settle()) == [*range(12)]
    assert b.is_at_rest()


def test_a_job_within_the_limit_gets_all_its_pods_at_once():
    assert len(Bench(task("a", 4), task("b", 1), minAvailable=1, starts=False).pods) == 5
    assert len(Bench(task("a", 2), task("b", 3), task("c", 1), minAvailable=2, starts=False).pods) == 6


def test_a_task_whose_pods_fit_nowhere_does_not_hold_up_another():
    b = Bench(task("a", 9), task("b", 9), minAvailable=1, starts=False)
    for index in range(9):
        b.place(n1=f"j-b-{index}").settle()
    assert (indexes(b, "a"), indexes(b, "b")) == ([0, 1, 2], [*range(9)])


def test_partitions_are_made_whole():
    policy = {"totalPartitions": 5, "partitionSize": 3, "minPartitions": 1}
    b = Bench(task("w", 15, minAvailable=3, partitionPolicy=policy), minAvailable=3, starts=False)
    assert indexes(b) == [*range(9)]
    assert indexes(b.evict("j-w-7").settle()) == [*range(9)]


def test_the_least_number_of_partitions_is_made_even_if_the_jobs_minimum_is_lower():
    policy = {"totalPartitions": 10, "partitionSize": 2, "minPartitions": 4}
    b = Bench(task("w", 20, minAvailable=8, partitionPolicy=policy), minAvailable=2, starts=False)
    assert indexes(b) == [*range(12)]


@pytest.mark.parametrize(("own", "expected"), [(None, 7), (0, 7), (1, 6)])
def test_any_task_gets_enough_pods_to_make_up_the_minimum(own, expected):
    tasks = (task(name, 20, **({} if own is None else {"minAvailable": own})) for name in "ab")
    b = Bench(*tasks, minAvailable=5, starts=False)
    assert indexes(b, "a") == indexes(b, "b") == [*range(expected)]


def test_a_job_that_loses_its_running_pods_is_pending_again():
    b = Bench(task("w", 20), minAvailable=2, starts=False)
    assert b.place(n1="j-w-0", n2="j-w-1").start("j-w-0").start("j-w-1").settle().phase == "Running"
    assert b.evict("j-w-0", "j-w-1").settle().phase == "Pending"


def test_a_task_that_has_begun_goes_on_after_the_one_that_it_awaited_has_failed():
    b = Bench(task("a", 1), task("b", 12, dependsOn={"name": ["a"]}), minAvailable=2, starts=False)
    assert indexes(b, "b") == []
    b.place(n1="j-a-0").start("j-a-0").settle().end("j-a-0", code=1).settle()
    for first in (0, 6):  # All of its pods end at once, so for a moment nothing is left that runs or waits.
        for index in indexes(b, "b")[first:]:
            b.place(n1=f"j-b-{index}").start(f"j-b-{index}").end(f"j-b-{index}")
        b.settle()
    assert indexes(b, "b") == [*range(12)]
    for index in (10, 11):
        b.place(n1=f"j-b-{index}").start(f"j-b-{index}").end(f"j-b-{index}")
    assert (b.settle().phase, b.status["succeeded"]) == ("Completed", 12)


def test_every_replica_runs_in_the_end():
    b = Bench(task("w", 12), minAvailable=1, starts=False)
    for index in range(12):
        b.place(n1=f"j-w-{index}").start(f"j-w-{index}").settle().end(f"j-w-{index}").settle()
    assert (b.phase, b.status["succeeded"]) == ("Completed", 12)


def test_the_job_says_why_it_lacks_pods():
    b = Bench(task("w", 12), minAvailable=1, starts=False)
    b.edit_group({"status": {"waiting": {"cause": "Capacity", "message": "no node is free"}}}).settle()
    assert b.state["message"] == "no node is free; further replicas get pods as these get nodes"


def run(b, pod):
    return b.place(n1=pod).start(pod).settle()


def after_a_has_started(replicas=12):
    return run(
        Bench(task("a", 1), task("b", replicas, dependsOn={"name": ["a"]}), minAvailable=2, starts=False), "j-a-0"
    )


def outcome(b):
    while left := [name for name, pod in b.pods.items() if pod.get("status", {}).get("phase") not in ENDED]:
        for name in left:
            run(b, name).end(name)
        b.settle()
    return b.phase, b.status["succeeded"]


@pytest.fixture(params=[4, 1000], ids=["limited", "not limited"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr(spare_pods, "MAX_WAITING_SPARE_PODS", request.param)


@pytest.mark.usefixtures("_either_way")
class TestTheLimitChangesNoOutcome:
    def test_a_resumed_job_awaits_its_first_task_again(self):
        b = run(after_a_has_started(), "j-b-0").end("j-b-0").settle()
        b.command("AbortJob").settle().command("ResumeJob").settle()
        assert (b.state["reason"], indexes(b, "b")) == ("WaitingForTask", [0])

    def test_a_replacement_awaits_the_first_task_again(self):
        b = run(after_a_has_started(), "j-b-0").end("j-a-0", code=1).settle()
        assert outcome(b.evict("j-b-0").settle()) == ("Failed", 11)

    def test_replicas_that_are_added_await_the_first_task(self):
        b = after_a_has_started(replicas=2).end("j-a-0", code=1).settle()
        first, second = b.job["spec"]["tasks"]
        b.edit(JOB, "j", {"spec": {"tasks": [first, second | {"replicas": 12}]}})
        assert outcome(b.settle()) == ("Failed", 2)

    def test_replicas_that_a_quota_refuses_await_the_first_task(self):
        def quota(change):
            is_over = isinstance(change, Create) and change.kind is POD and len(b.pods) > 2
            return "exceeded quota" if is_over else None

        b = Bench(task("a", 1), task("b", 12, dependsOn={"name": ["a"]}), minAvailable=2, starts=False)
        b.refuse = quota
        run(b, "j-a-0").settle(1).settle(1).end("j-a-0", code=1).settle(1)
        b.refuse = lambda _: None
        assert outcome(b.settle(1)) == ("Failed", 2)

    def test_one_refused_create_strands_no_replica(self):
        b, refusals = after_a_has_started().end("j-a-0", code=1).settle(), ["etcdserver: request timed out"]
        b.refuse = lambda change: refusals.pop() if refusals and isinstance(change, Create) else None
        b.place(n1="j-b-2").settle(1).settle(1)
        assert outcome(b.settle(1)) == ("Completed", 12)

    def test_an_edit_that_ends_the_limit_strands_no_replica(self):
        b = after_a_has_started().end("j-a-0", code=1).settle()
        b.edit(JOB, "j", {"spec": {"minAvailable": 9}})
        assert outcome(b.settle()) == ("Completed", 12)


def test_no_pod_waits_for_the_deferred_replicas_to_be_stored():
    """A CRD that is older than the operator drops that field."""
    stored = JobStatus(task_records={"w": TaskRecord(created="0-4")})
    assert not commits(
        Job(ObjectMeta("j"), status=stored), JobStatus(task_records={"w": TaskRecord("0-4", deferred="5")})
    )
