import contextlib
import itertools

import pytest

from lahar_api import keys
from lahar_api.kinds import COMMAND, CONFIG_MAP, JOB, POD, SERVICE
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench, Killed, policy

HALVES = {"totalPartitions": 2, "partitionSize": 2}
CAUSES = {
    "PodFailed": lambda b: b.end("j-w-0", code=3),
    3: lambda b: b.end("j-w-0", code=3),
    "PodEvicted": lambda b: b.evict("j-w-0"),
    "TaskCompleted": lambda b: b.end("j-w-0", "j-w-1"),
    "TaskFailed": lambda b: b.start("j-w-0", restarts=2).start("j-w-1", restarts=1),
    "Unknown": lambda b: b.edit_group({"status": {"phase": "Unknown"}}),
}


def two_tasks(policies, **spec):
    return Bench(task("w", 2), task("x"), policies=policies, **spec)


@pytest.mark.parametrize("is_down", [False, True], ids=["up", "down"])
@pytest.mark.parametrize("by_star", [False, True], ids=["named", "star"])
@pytest.mark.parametrize("event", CAUSES)
def test_each_event_fires_once_in_every_attempt(event, by_star, is_down):
    b = two_tasks(policy("*" if by_star else event, "RestartJob"), maxRetry=9)
    for attempt in (1, 2):
        before = b.uids
        CAUSES[event](b)
        if is_down:
            b.restart()
        assert (b.settle().phase, b.retries, b.replaced(before)) == ("Running", attempt, set(before))


@pytest.mark.parametrize("event", CAUSES)
def test_each_timeout_outlives_the_process(event):
    b = two_tasks(policy(event, "AbortJob", timeout="1m"), minAvailable=1)
    b.starts = False
    CAUSES[event](b).settle().settle(30)
    assert b.state["message"].endswith("is AbortJob, due at 2027-01-15T08:01:00Z")
    assert b.events == [("ExecuteAction", "Execute action AbortJob after 1m")]
    assert b.is_at_rest()
    assert b.settle().settle(29).phase == "Running"
    assert b.settle(1).phase == "Aborted"


NOT_CAUSES = {
    "another exit code": (4, CAUSES[3]),
    "a task that is partly done": ("TaskCompleted", lambda b: b.end("j-w-0")),
    "too few container restarts": ("TaskFailed", lambda b: b.start("j-w-0", restarts=2).start("j-x-0", restarts=2)),
    "scaling down": ("*", lambda b: b.scale(1, 1)),
    "cleaning up a finished pod": ("PodEvicted", lambda b: b.end("j-w-0").settle().evict("j-w-0")),
    "cleaning it up at once": ("PodEvicted", lambda b: b.end("j-w-0").evict("j-w-0")),
    "failing while being deleted": ("PodFailed", lambda b: b.evict("j-w-0").end("j-w-0", code=143)),
    "being pending, without a timeout": (
        "PodPending",
        lambda b: b.edit(POD, "j-w-0", {"status": {"phase": "Pending"}}),
    ),
}


@pytest.mark.parametrize(("event", "cause"), NOT_CAUSES.values(), ids=NOT_CAUSES)
def test_what_sets_off_nothing(event, cause):
    b = two_tasks(policy(event, "TerminateJob"), minAvailable=1)
    cause(b)
    assert b.settle().settle(3600).phase == "Running"


@pytest.mark.parametrize("code", [0, 143])
def test_a_pod_that_ends_while_being_deleted_was_evicted(code):
    b = Bench(task("w"), policies=policy("PodEvicted", "RestartJob"))
    b.lingers = True
    b.evict("j-w-0").end("j-w-0", code=code).settle().lingers = False
    assert (b.settle().phase, b.retries) == ("Running", 1)


def test_a_pod_that_ended_before_its_deletion_has_finished_even_if_a_finalizer_holds_it():
    b = Bench(task("w")).end("j-w-0")
    b.edit(POD, "j-w-0", {"metadata": {"deletionTimestamp": b.time(60)}})
    b.lingers = True
    b.restart()
    assert b.settle().phase == "Completed"


@pytest.mark.parametrize("code", [0, 143])
def test_the_last_delete_by_the_kubelet_does_not_turn_an_eviction_into_an_end(code):
    b = Bench(task("w"), policies=policy("PodFailed", "AbortJob"))
    b.lingers, before = True, b.uids
    b.evict("j-w-0").end("j-w-0", code=code)
    b.edit(POD, "j-w-0", {"metadata": {"deletionTimestamp": b.time(2), "deletionGracePeriodSeconds": 0}})
    b.settle(2).lingers = False
    assert (b.settle().phase, b.replaced(before)) == ("Running", {"j-w-0"})


def test_a_pod_that_is_cleaned_up_before_it_is_on_record_does_not_run_again():
    b = Bench(task("w", 3), minAvailable=1).end("j-w-0").end("j-w-1", code=1).evict("j-w-0", "j-w-1").settle()
    assert (set(b.pods), b.status["succeeded"], b.status["failed"]) == ({"j-w-2"}, 1, 1)


def test_the_first_match_wins_and_a_task_goes_before_its_job():
    own = policy(3, "AbortJob") + policy("PodFailed", "CompleteJob")
    outcomes = [
        Bench(task("w", policies=own), task("x"), policies=policy("PodFailed", "TerminateJob"))
        .end(pod, code=code)
        .settle()
        .phase
        for pod, code in (("j-w-0", 3), ("j-w-0", 4), ("j-x-0", 3))
    ]
    assert outcomes == ["Aborted", "Completed", "Terminated"]


SCOPES = {
    "RestartPod": {"j-w-2"},
    "RestartPartition": {"j-w-2", "j-w-3"},
    "RestartTask": {"j-w-0", "j-w-1", "j-w-2", "j-w-3"},
}


@pytest.mark.parametrize("event", ["PodFailed", "PodEvicted"])
@pytest.mark.parametrize("action", SCOPES)
def test_a_partial_restart_leaves_the_rest_alone(action, event):
    b = Bench(task("w", 4, partitionPolicy=HALVES), task("x"), policies=policy(event, action), plugins={"svc": []})
    before, kept = b.uids, [b.group, b.get(SERVICE, "j"), b.get(CONFIG_MAP, "j-svc")]
    (b.end("j-w-2", code=1) if event == "PodFailed" else b.evict("j-w-2")).settle()
    assert b.phases[-3:] == ["Restarting", "Pending", "Running"]
    assert (b.replaced(before), b.retries, b.status.get("version", 0)) == (SCOPES[action], 1, 0)
    assert [b.group, b.get(SERVICE, "j"), b.get(CONFIG_MAP, "j-svc")] == kept


def test_restart_partition_does_nothing_without_partitions():
    b = two_tasks(policy("PodFailed", "RestartPartition")).end("j-w-0", code=1).settle()
    assert (b.phases, b.retries) == (["Pending", "Running"], 0)


@pytest.mark.parametrize(("action", "retries"), [("RestartJob", 1), ("RestartTask", 1), ("RestartPod", 2)])
def test_one_restart_answers_every_failure_in_its_scope(action, retries):
    b = two_tasks(policy("PodFailed", action)).end("j-w-0", "j-w-1", code=1).settle()
    assert (b.phase, b.retries, b.status["running"]) == ("Running", retries, 3)


def test_a_failure_during_a_partial_restart_waits_its_turn():
    b = two_tasks(policy("PodFailed", "RestartTask"))
    before, b.lingers = b.uids, True
    b.end("j-w-0", code=1).settle().end("j-x-0", code=1).settle().lingers = False
    assert (b.settle().phase, b.retries, b.replaced(before)) == ("Running", 2, set(before))


def test_the_failure_that_aborted_a_job_does_not_abort_it_again():
    b = two_tasks(policy("PodFailed", "AbortJob")).end("j-w-0", code=1).settle()
    assert (b.command("ResumeJob").settle().phase, b.status["failed"]) == ("Running", 1)


def test_only_a_pod_that_is_still_pending_times_out():
    b = two_tasks(policy("PodPending", "RestartPod", timeout="1m"), starts=False, minAvailable=1)
    before = b.start("j-w-0").start("j-w-1").settle().settle(60).uids
    b.restart()
    assert not b.settle().retries
    assert (b.settle(1).replaced(before), b.retries) == ({"j-x-0"}, 1)


def test_pending_pods_time_out_by_age_and_then_by_index():
    b = Bench(task("w", 12), policies=policy("PodPending", "RestartPod", timeout="1m"), starts=False, maxRetry=20)
    b.start("j-w-0").start("j-w-1").settle(30).evict("j-w-2").settle().settle(31)
    assert [message.split()[6] for reason, message in b.events if reason == "ExecuteAction"] == [
        f"j-w-{index}" for index in range(3, 12)
    ]


def test_an_eviction_is_forgiven_if_the_pod_runs_again_in_time():
    b = two_tasks(policy("PodEvicted", "AbortJob", timeout="1m")).evict("j-w-0").settle()
    assert (b.settle(3600).phase, b.status.get("pendingActions")) == ("Running", None)


def test_a_timeout_runs_from_the_failure_and_holds_the_verdict_back():
    b = Bench(task("w"), policies=policy("PodFailed", "RestartJob", timeout="1m")).end("j-w-0", code=1)
    b.restart()
    assert (b.settle(50).phase, b.retries) == ("Running", 0)
    assert (b.settle(11).phase, b.retries) == ("Running", 1)


@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "only marked"])
def test_released_pods_are_made_again_and_a_later_eviction_still_counts(is_deleted):
    b = Bench(task("w", 2), policies=policy("PodEvicted", "AbortJob"), starts=False)
    before = b.uids
    b.edit_group({"metadata": {"annotations": {keys.RELEASED_PODS: f"j-w-0:{before['j-w-0']}"}}})
    if is_deleted:
        b.remove(POD, "j-w-0")
    b.restart()
    assert (b.settle().phase, b.replaced(before)) == ("Pending", {"j-w-0"})
    assert b.evict("j-w-0").settle().phase == "Aborted"


STORIES = {
    "RestartJob": ("RestartJob", lambda b: b.end("j-w-0", code=1), 1, {"j-w-0", "j-w-1", "j-x-0"}),
    "RestartTask": ("RestartTask", lambda b: b.end("j-w-0", code=1), 1, {"j-w-0", "j-w-1"}),
    "a shutdown": ("RestartTask", lambda b: b.disrupt("j-w-0", "TerminationByKubelet", 0), 0, {"j-w-0", "j-w-1"}),
    "two Commands": ("AbortJob", lambda b: b.command("AbortJob", "ResumeJob"), 0, {"j-w-0", "j-w-1", "j-x-0"}),
    "one Command": ("AbortJob", lambda b: b.command("RestartJob"), 1, {"j-w-0", "j-w-1", "j-x-0"}),
    "scaling": ("AbortJob", lambda b: b.scale(1, 1), 0, set()),
}


@pytest.mark.parametrize(("action", "cause", "retries", "replaced"), STORIES.values(), ids=STORIES)
def test_being_killed_between_any_two_writes_changes_nothing(action, cause, retries, replaced):
    for writes in itertools.count():
        b = two_tasks(policy("*", action), plugins={"svc": []})
        before, b.writes_left = b.uids, writes
        with contextlib.suppress(Killed):
            cause(b).settle()
        was_killed, b.writes_left = b.writes_left == 0, None
        b.restart()
        assert (b.settle().phase, b.retries, b.replaced(before)) == ("Running", retries, replaced)
        assert b.get(CONFIG_MAP, "j-svc")["data"]["VC_W_NUM"] == str(len(b.pods) - 1)
        assert not b.named(COMMAND)
        assert b.is_at_rest()
        if not was_killed:
            break
    assert writes > 3


def test_a_decision_on_an_old_view_of_the_job_has_no_effect():
    b = two_tasks(policy("PodFailed", "RestartJob")).end("j-w-0", code=1)
    before = b.uids
    b.job["metadata"]["resourceVersion"] = "newer than the store's"
    b.run_once()
    assert (b.uids, b.retries) == (before, 0)
    assert not any("deletionTimestamp" in pod["metadata"] for pod in b.pods.values())


def as_volcano_leaves_it(b, **status):
    state = {"phase": b.phase, "lastTransitionTime": b.time()}
    b.job["status"] = {"state": state, "version": 4, "retryCount": 1, **status}
    b.edit(JOB, "j", {})
    b.restart()
    return b.settle()


def test_a_running_job_without_a_record_is_taken_over_as_it_is():
    b = Bench(task("w", 3), minAvailable=1).end("j-w-0").end("j-w-1", code=1).settle()
    before = b.uids
    b.job["spec"]["policies"] = policy("*", "RestartJob")
    assert (as_volcano_leaves_it(b).phase, b.uids, b.retries) == ("Running", before, 1)
    assert b.status["taskRecords"] == {"w": {"created": "0-2", "succeeded": "0", "failed": "1"}}
    assert b.end("j-w-2", code=1).settle().retries == 2


def test_a_finished_job_without_a_record_keeps_its_counters():
    b = Bench(task("w")).end("j-w-0").settle().evict("j-w-0")
    assert as_volcano_leaves_it(b, succeeded=1).status["succeeded"] == 1


def test_a_crash_loop_leaves_its_exit_code_in_the_status():
    b = two_tasks(policy("TaskFailed", "TerminateJob"))
    last = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    b.edit(POD, "j-w-1", {"status": {"containerStatuses": [{"name": "main", "restartCount": 3, "lastState": last}]}})
    assert b.settle().phase == "Terminated"
    assert "(container main of pod j-w-1: exit code 137, OOMKilled)" in b.state["message"]
