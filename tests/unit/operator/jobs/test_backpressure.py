"""While the API server is the limit, a status that only reports waits. One that a decision rests on does not."""

import pytest

from lahar_api.kinds import JOB, JOB_FLOW, POD, POD_GROUP
from lahar_kube.changes import After, ConfirmAlive, Create
from lahar_operator.jobs.supply import PODS_PER_RUN
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench, policy


def under_backpressure(replicas=2, **more):
    return Bench(task("w", replicas), starts=False, backpressure=True, **more)


@pytest.mark.parametrize("replicas", [1, PODS_PER_RUN + 1])
def test_pods_are_made_first_and_the_status_follows_when_the_backpressure_is_over(replicas):
    b = under_backpressure(replicas).settle(10)
    assert [(type(write), write.kind) for write in b.writes] == [(Create, POD_GROUP), *[(Create, POD)] * replicas]
    assert (b.ease().phase, b.status["pending"], len(b.statuses)) == ("Pending", replicas, 1)
    assert b.is_at_rest()


def test_a_successor_writes_the_status_that_was_deferred():
    b = under_backpressure()
    before = b.uids
    b.backpressure = False
    b.restart()
    assert (b.settle().phase, b.uids) == ("Pending", before)


@pytest.mark.parametrize(
    "policies",
    [policy("PodEvicted", "AbortJob"), policy("*", "RestartJob"), policy("PodPending", "AbortJob", timeout="1m")],
)
def test_pods_that_a_policy_looks_at_go_on_record_at_once(policies):
    assert under_backpressure(policies=policies).status["taskRecords"] == {"w": {"created": "0-1"}}


def test_the_job_of_a_flow_puts_nothing_off():
    owner = {"apiVersion": JOB_FLOW.api_version, "kind": JOB_FLOW.name, "name": "f", "uid": "f", "controller": True}
    b = under_backpressure(3)
    b.edit(JOB, "j", {"metadata": {"ownerReferences": [owner]}})
    assert b.start("j-w-0").settle().start("j-w-1").settle().status["running"] == 2


def test_a_job_that_needs_no_pod_runs_at_once():
    assert Bench(task("w", 2, minAvailable=0), starts=False, backpressure=True).phase == "Running"


NEWS = {
    "a pod starts": (lambda b: b.start("j-w-0"), "Pending"),
    "all pods start": (lambda b: b.start("j-w-0").start("j-w-1"), "Running"),
    "a pod ends": (lambda b: b.end("j-w-0"), "Pending"),
    "it has to wait": (lambda b: b.edit_group({"status": {"waiting": {"cause": "A", "message": "b"}}}), "Pending"),
    "a Command": (lambda b: b.command("AbortJob"), "Aborted"),
}


@pytest.mark.parametrize(("news", "phase"), NEWS.values(), ids=NEWS)
def test_news_is_not_deferred(news, phase):
    assert news(under_backpressure()).settle().phase == phase


def test_counters_wait_and_a_change_of_phase_takes_them_along():
    b = under_backpressure(3).start("j-w-0").settle()
    assert b.start("j-w-1").settle().status["running"] == 1
    assert (b.start("j-w-2").settle().phase, b.status["running"]) == ("Running", 3)


@pytest.mark.parametrize("kind", [POD, POD_GROUP])
def test_what_vanishes_before_the_first_status_is_remade_only_for_a_job_that_is_alive(kind):
    b = under_backpressure()
    b.remove(kind, next(iter(b.named(kind))))
    match b.run_once().changes:
        case [After([ConfirmAlive(confirmed, _)], [Create(made, _)])]:
            assert (confirmed, made) == (JOB, kind)
        case other:
            raise AssertionError(other)


def test_a_pod_that_ended_and_is_being_deleted_counts_without_a_record():
    b = under_backpressure().end("j-w-0")
    b.lingers = True
    b.edit(POD, "j-w-0", {"metadata": {"deletionTimestamp": b.time(100), "deletionGracePeriodSeconds": 30}})
    b.restart()
    assert b.settle().status["succeeded"] == 1
