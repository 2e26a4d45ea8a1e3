"""One case for each row of the phase table."""

import pytest

from lahar_api.kinds import COMMAND, JOB, POD
from tests.e2e.support.objects import command, task
from tests.unit.operator.jobs.bench import Bench, policy

ENDINGS = {
    "AbortJob": ["Aborting", "Aborted"],
    "TerminateJob": ["Terminating", "Terminated"],
    "CompleteJob": ["Completing", "Completed"],
}
VERDICTS = {
    "all succeed": ([task("w", 2)], {}, "w-0 w-1", "", "Completed", "2 of 2 pods succeeded"),
    "minAvailable is met": ([task("w", 2)], {"minAvailable": 1}, "w-0", "w-1", "Completed", "1 of 2"),
    "minAvailable is missed": ([task("w", 2)], {}, "w-0", "w-1", "Failed", "is 2; Pod j-w-1 failed with exit code 7"),
    "minSuccess ends it early": ([task("w", 3)], {"minSuccess": 1}, "w-1", "", "Completed", "1 of 3"),
    "minSuccess is missed": (
        [task("w", 2)], {"minSuccess": 2, "minAvailable": 1}, "w-0", "w-1", "Failed", "minSuccess is 2",
    ),
    "a task misses its own minimum": (
        [task("a"), task("b", 2, minAvailable=1)], {}, "b-0 b-1", "a-0", "Failed", "0 pods of task a",
    ),
    "task minimums above the job's do not count": (
        [task("a"), task("b", 2)], {"minAvailable": 2}, "b-0 b-1", "a-0", "Completed", "2 of 3",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("tasks", "spec", "good", "bad", "phase", "message"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(tasks, spec, good, bad, phase, message):
    b = Bench(*tasks, **spec)
    good, bad = ([f"j-{name}" for name in names.split()] for names in (good, bad))
    b.end(*good).end(*bad, code=7).settle()
    assert b.phases == ["Pending", "Running", phase]
    assert message in b.state["message"]
    assert set(b.pods) == {*good, *bad}
    assert b.group is None
    assert (b.status["succeeded"], b.status.get("failed", 0), b.status["version"]) == (len(good), len(bad), 1)
    assert not {"running", "pending", "terminating"} & b.status.keys()
    assert b.is_at_rest()


def test_it_runs_once_its_minimum_has_started():
    b = Bench(task("w", 3), minAvailable=2, starts=False)
    assert b.start("j-w-0").settle().phase == "Pending"
    assert b.end("j-w-1").settle().phase == "Running"
    assert b.status["taskStatusCount"] == {"w": {"phase": {"Pending": 1, "Running": 1, "Succeeded": 1}}}


def test_it_is_pending_again_while_too_many_pods_are():
    b = Bench(task("w", 3), minAvailable=2)
    b.starts = False
    assert b.evict("j-w-0").settle().phase == "Running"
    assert b.evict("j-w-1").settle().phase == "Pending"
    assert [each["status"] for each in b.status["conditions"]] == ["Running", "Pending"]


def test_it_is_pending_again_when_it_has_lost_its_pods_and_its_place():
    b = Bench(task("w", 2))
    b.edit_group({"status": {"phase": "Pending"}}).evict("j-w-0", "j-w-1").settle()
    assert (b.phase, b.pods) == ("Pending", {})


def test_scaled_to_zero_it_stays_running():
    b = Bench(task("w", 2)).scale(0, 0).settle()
    assert (b.phase, b.pods) == ("Running", {})


@pytest.mark.parametrize("starts", [False, True], ids=["Pending", "Running"])
@pytest.mark.parametrize("action", ENDINGS)
def test_an_ending_waits_for_the_pods_and_keeps_finished_ones(action, starts):
    b = Bench(task("w", 3), starts=starts).end("j-w-0").settle()
    b.lingers = True
    b.command(action).settle()
    assert (b.phase, b.status["terminating"], b.group) == (ENDINGS[action][0], 2, None)
    b.lingers = False
    assert b.settle().phase == ENDINGS[action][1]
    assert (set(b.pods), b.status["succeeded"], b.named(COMMAND)) == ({"j-w-0"}, 1, {})
    assert action in b.state["message"]


@pytest.mark.parametrize("action", ENDINGS)
def test_an_ending_is_honoured_while_restarting(action):
    b = Bench(task("w", 2))
    b.lingers = True
    assert b.command("RestartJob").settle().phase == "Restarting"
    b.command(action).settle().lingers = False
    assert b.settle().phases[-3:] == ["Restarting", *ENDINGS[action]]
    assert not b.pods


@pytest.mark.parametrize("starts", [False, True], ids=["Pending", "Running"])
def test_a_restart_makes_everything_again(starts):
    b = Bench(task("w", 2), starts=starts).end("j-w-0").settle()
    before, group = b.uids, b.group["metadata"]["uid"]
    b.starts = True
    b.command("RestartJob").settle()
    assert b.phases[-3:] == ["Restarting", "Pending", "Running"]
    assert next(each for each in b.statuses if each["state"]["phase"] == "Restarting")["terminating"] == 2
    assert (b.replaced(before), b.retries, b.status["version"]) == (set(before), 1, 1)
    assert b.group["metadata"]["uid"] != group
    assert "succeeded" not in b.status


def test_a_restart_goes_on_once_enough_pods_are_gone():
    b = Bench(task("w", 3), minAvailable=2)
    before, b.lingers = b.uids, True
    b.command("RestartJob").settle().remove(POD, "j-w-0")
    assert b.settle().phase == "Restarting"
    b.remove(POD, "j-w-1")
    assert (b.settle().phase, b.replaced(before)) == ("Running", {"j-w-0", "j-w-1"})


@pytest.mark.parametrize("action", ["RestartJob", "RestartPod"])
def test_max_retry_is_the_number_of_attempts_and_the_last_keeps_its_failed_pod(action):
    b = Bench(task("w", 2), policies=policy("PodFailed", action))
    b.end("j-w-1", code=9).settle()
    assert b.state["message"] == (
        f"Pod j-w-1 failed with exit code 9; the policy for PodFailed is {action}; "
        "this is attempt 2 of 3, retries left: 1"
    )
    assert b.end("j-w-1", code=9).settle().phase == "Running"
    assert b.end("j-w-1", code=9).settle().phases[-2:] == ["Restarting", "Failed"]
    assert (b.retries, set(b.pods), b.status["failed"], b.state["reason"]) == (3, {"j-w-1"}, 1, "RetriesExhausted")
    assert "no retries are left" in b.state["message"]


@pytest.mark.parametrize("lingers", [False, True], ids=["Aborted", "Aborting"])
def test_resuming_costs_no_retry_and_reruns_nothing_that_finished(lingers):
    b = Bench(task("w", 3), minAvailable=1, maxRetry=1).end("j-w-0", "j-w-1").settle()
    b.remove(POD, "j-w-1")
    for _ in range(4):
        before, b.lingers = b.uids, lingers
        b.command("AbortJob").settle().command("ResumeJob").settle().lingers = False
        assert b.settle().phases[-3:] == ["Restarting", "Pending", "Running"]
        assert (b.replaced(before), b.retries, b.status["succeeded"]) == ({"j-w-2"}, 0, 2)


def test_a_resumed_job_is_pending_until_its_queue_takes_it():
    b = Bench(task("w", 2), minAvailable=1).end("j-w-0").command("AbortJob").settle()
    b.admits = False
    assert b.command("ResumeJob").settle().phase == "Pending"


@pytest.mark.parametrize("action", ["RestartJob", "AbortJob", "ResumeJob"])
@pytest.mark.parametrize("ending", ["TerminateJob", "CompleteJob"])
def test_a_finished_job_stays_finished(ending, action):
    b = Bench(task("w")).command(ending).settle().command(action).settle()
    assert (b.phase, b.pods, b.named(COMMAND), b.events[-1][0]) == (ENDINGS[ending][1], {}, {}, "CommandIgnored")


def test_a_pod_that_turns_up_after_the_end_is_deleted():
    b = Bench(task("w"))
    late = b.pods["j-w-0"]
    b.command("TerminateJob").settle().add(POD, late)
    assert not b.settle().pods


def test_commands_act_in_order():
    b = Bench(task("w")).command("AbortJob", "ResumeJob", "RestartPod", "Dance", "TerminateJob").settle()
    asked = [message.split()[-1] for reason, message in b.events if reason == "CommandIssued"]
    assert (asked, b.phase) == (["AbortJob", "ResumeJob", "TerminateJob"], "Terminated")
    ignored = [message.partition(": ")[2] for reason, message in b.events if reason == "CommandIgnored"]
    assert ignored == ["a Command cannot name a task or a pod", "'Dance' is not a job action"]


def test_a_command_for_a_job_that_is_gone_is_dropped_and_never_reaches_a_namesake():
    b = Bench(task("w"), admits=False)
    old = b.job
    b.remove(JOB, "j")
    b.add(COMMAND, command("AbortJob", old))
    assert not b.settle().named(COMMAND)
    b.add(COMMAND, command("AbortJob", old))
    b.add(JOB, {key: old[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": "j"}})
    assert (b.settle().settle(3).phase, b.named(COMMAND)) == ("Pending", {})


def test_a_command_finds_its_job_by_name():
    b = Bench(task("w"))
    b.add(COMMAND, command("AbortJob", b.job | {"metadata": {"name": "j", "uid": "made-up"}}) | {"metadata": {}})
    assert b.settle().phase == "Aborted"


def test_a_command_that_is_seen_late_does_not_reach_a_namesake_of_the_same_second():
    b = Bench(task("w"))
    b.add(COMMAND, command("AbortJob", b.job | {"metadata": {"name": "j", "uid": "of-the-deleted-job"}}))
    assert (b.settle().phase, b.named(COMMAND)) == ("Running", {})


def test_running_duration_leaves_out_the_wait():
    b = Bench(task("w"), starts=False).settle(600).start("j-w-0").settle().settle(90)
    assert b.end("j-w-0").settle().status["runningDuration"] == "1m30s"


@pytest.mark.parametrize(("action", "is_deleted"), [("CompleteJob", True), ("TerminateJob", True), ("AbortJob", False)])
def test_ttl_outlives_the_process(action, is_deleted):
    b = Bench(task("w"), ttlSecondsAfterFinished=60).settle(100).command(action).settle()
    assert b.settle(59).job
    b.restart()
    assert bool(b.settle().settle(1).job) != is_deleted


def test_a_job_fails_once_all_that_is_left_depends_on_pods_that_failed():
    b = Bench(task("a", 2), task("b", dependsOn={"name": ["a"]}), task("c", dependsOn={"name": ["b"]}), starts=False)
    assert b.end("j-a-0", code=2).settle().phase == "Pending"
    assert (b.end("j-a-1").settle().phase, b.state["reason"], b.group) == ("Failed", "DependencyFailed", None)
    assert b.state["message"] == "The tasks that are left can never start: Pod j-a-0 failed with exit code 2"


def test_a_job_goes_on_while_one_of_the_tasks_that_would_do_has_succeeded():
    b = Bench(task("a"), task("b"), task("c", dependsOn={"name": ["a", "b"], "iteration": "any"}), starts=False)
    b.end("j-a-0", code=2).end("j-b-0").settle()
    assert (b.phase, "j-c-0" in b.pods) == ("Pending", True)
