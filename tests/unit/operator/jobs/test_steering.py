"""A job that is suspended, requeued, or moved to another queue."""

from lahar_api.keys import QUEUE_NAME
from lahar_api.kinds import JOB
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench


def test_a_suspended_job_says_so_in_the_words_of_the_command_line():
    state = Bench(task("w")).command("AbortJob").settle().state
    assert (state["phase"], state["reason"]) == ("Aborted", "CommandIssued")
    assert state["message"].startswith("Someone asked to suspend it (AbortJob, by Command ")


def test_requeueing_gives_up_the_group_costs_no_retry_and_keeps_finished_pods():
    bench = Bench(task("w", 2), maxRetry=1).end("j-w-0").settle()
    pods, group = bench.uids, bench.group["metadata"]["uid"]
    bench.command("RequeueJob").settle()
    assert bench.phases[-3:] == ["Restarting", "Pending", "Running"]
    assert (bench.retries, bench.replaced(pods)) == (0, {"j-w-1"})
    assert bench.group["metadata"]["uid"] != group


def test_a_moved_job_keeps_its_group_and_gets_pods_that_name_the_new_queue():
    bench = Bench(task("w", 2), starts=False, policies=[{"event": "PodEvicted", "action": "AbortJob"}])
    group = bench.group["metadata"]["uid"]
    bench.edit(JOB, "j", {"spec": {"queue": "other"}})
    bench.settle()
    assert (bench.group["metadata"]["uid"], bench.group["spec"]["queue"]) == (group, "other")
    assert [pod["metadata"]["labels"][QUEUE_NAME] for pod in bench.pods.values()] == ["other", "other"]
    assert (bench.phase, bench.retries) == ("Pending", 0)
    assert bench.is_at_rest()
