"""Pods that end for a cause not their own, and nodes that stop answering."""

import pytest

from lahar_api.kinds import JOB, NODE, POD
from lahar_kube.changes import Patch
from lahar_operator.jobs.evictions import MOST_FAILED_NODES
from lahar_operator.jobs.unreachable import install_force_deletion
from lahar_operator.reconciling import Context
from tests.e2e.support.objects import job, task
from tests.unit.operator.jobs.bench import Bench, policy

BOTH = {"j-w-0", "j-w-1"}


def evicted_by(reason):
    def evict(b):
        b.edit(
            POD, "j-w-0", {"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}}
        )
        return b.evict("j-w-0")

    return evict


def reboot(b):
    lost = {"name": "main", "state": {"terminated": {"exitCode": 255, "reason": "Unknown"}}}
    b.edit(POD, "j-w-0", {"status": {"phase": "Failed", "containerStatuses": [lost]}})
    return b


def preempt_without_grace(b):
    """The reply to the deletion takes the pod from the store before any view of it shows a deletionTimestamp."""
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    b.edit(POD, "j-w-0", {"status": {"conditions": [condition]}})
    b.remove(POD, "j-w-0")
    return b


BY_THE_NODE = {
    "ContainerStatusUnknown": reboot,
    "DeletionByPodGC": lambda b: b.disrupt("j-w-0", "DeletionByPodGC").evict("j-w-0"),
    "TerminationByKubelet, exit 0": lambda b: b.disrupt("j-w-0", "TerminationByKubelet", 0),
    "TerminationByKubelet, exit 143": lambda b: b.disrupt("j-w-0", "TerminationByKubelet"),
    "OutOfcpu": lambda b: b.reject("j-w-0"),
    "DeletionByTaintManager": evicted_by("DeletionByTaintManager"),
    "NodeLost": lambda b: b.place(n1="j-w-0").silence("n1").evict("j-w-0"),
}
CAUSES = BY_THE_NODE | {reason: evicted_by(reason) for reason in ("PreemptionByScheduler", "EvictionByEvictionAPI")}
CAUSES["PreemptionByScheduler, no grace"] = preempt_without_grace


def pair(policies=(), **spec):
    return Bench(task("w", 2), policies=list(policies), **spec)


@pytest.mark.parametrize(
    ("action", "replaced"), [(None, {"j-w-0"}), ("RestartPod", {"j-w-0"}), ("RestartTask", BOTH), ("RestartJob", BOTH)]
)
@pytest.mark.parametrize("cause", CAUSES)
def test_the_pod_is_made_again_at_no_cost_and_the_job_says_why(cause, action, replaced):
    b = pair((policy("PodEvicted", action) if action else []) + policy("PodFailed", "TerminateJob"), maxRetry=1)
    for count in (1, 2, 3):
        before = b.uids
        CAUSES[cause](b).settle().settle(60)
        assert (b.phase, b.retries, b.status["running"], b.replaced(before)) == ("Running", 0, 2, replaced)
        assert b.status["evictions"]["count"] == count
        assert cause.partition(",")[0] in b.state["message"]
    assert [reason for reason, _ in b.events].count("PodEvicted") == 3
    assert b.is_at_rest()


@pytest.mark.parametrize("cause", CAUSES)
def test_a_restart_policy_for_failures_answers_a_lost_node_too(cause):
    b = pair(policy("PodFailed", "RestartJob"))
    before = b.uids
    assert CAUSES[cause](b).settle().replaced(before) == (BOTH if cause in BY_THE_NODE else {"j-w-0"})
    assert b.retries == 0


@pytest.mark.parametrize(
    "policies", [policy(143, "RestartJob"), policy(143, "TerminateJob") + policy("PodFailed", "RestartJob")]
)
def test_so_does_one_for_the_exit_code(policies):
    b = pair(policies)
    before = b.uids
    assert (b.disrupt("j-w-0", "TerminationByKubelet", 143).settle().replaced(before), b.retries) == (BOTH, 0)


@pytest.mark.parametrize(("later", "retries"), [(0, 0), (400, 1)])
def test_a_restart_for_a_gang_that_an_eviction_left_short_is_free(later, retries):
    b = CAUSES["PreemptionByScheduler"](pair(policy("Unknown", "RestartJob"))).settle().settle(later)
    b.edit_group({"status": {"phase": "Unknown"}}).settle()
    assert ("Restarting" in b.phases, b.retries) == (True, retries)


def test_a_restart_that_waited_for_its_timeout_is_still_free():
    b = pair(policy("PodEvicted", "RestartJob", timeout="1m"))
    b.starts = False
    b.reject("j-w-0").settle().restart()
    assert ("Restarting" in b.settle(61).phases, b.retries) == (True, 0)


def test_a_plain_deletion_costs_a_retry_unless_nobody_saw_it():
    b = pair(policy("PodEvicted", "RestartJob"))
    assert b.evict("j-w-0").settle().retries == 1
    b.remove(POD, "j-w-0")
    b.restart()
    assert (b.settle().retries, b.phases.count("Restarting")) == (1, 2)


def test_a_pod_over_its_own_storage_limit_has_failed():
    b = pair(policy("PodFailed", "RestartJob"))
    b.edit(POD, "j-w-0", {"status": {"phase": "Failed", "reason": "Evicted", "message": "Usage exceeds the limit"}})
    assert (b.settle().retries, b.status.get("evictions")) == (1, None)


def test_an_end_that_is_on_record_stands():
    b = pair().end("j-w-0", code=1).settle()
    before = b.uids
    assert (b.disrupt("j-w-0", "TerminationByKubelet").settle().uids, b.status["failed"]) == (before, 1)


@pytest.mark.parametrize(("later", "retries"), [(0, 0), (30, 0), (400, 1)])
def test_peers_that_fail_for_want_of_an_evicted_pod_cost_no_retry(later, retries):
    b = pair(policy("PodFailed", "RestartJob")).settle(10)
    CAUSES["PreemptionByScheduler"](b)
    if later:
        b.settle().settle(later)
    assert b.end("j-w-1", code=1).settle().retries == retries
    assert b.end("j-w-1", code=1).settle().retries == retries + 1


def test_nor_do_the_peers_of_a_pod_whose_node_is_unreachable():
    b = pair(policy("PodFailed", "RestartPod")).settle(10).place(n1="j-w-0", n2="j-w-1").silence("n1")
    assert (b.end("j-w-1", code=1).settle().retries, b.status.get("failedNodes")) == (0, None)
    assert b.end("j-w-1", code=1).settle().retries == 1


@pytest.mark.parametrize("deleted", [True, False])
def test_nor_those_of_a_pod_whose_node_is_deleted_or_shutting_down(deleted):
    b = pair(policy("PodFailed", "RestartJob"), maxRetry=1).settle(10).place(n1="j-w-0", n2="j-w-1")
    taint = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule", "timeAdded": b.time()}
    b.remove(NODE, "n1") if deleted else b.edit(NODE, "n1", {"spec": {"taints": [taint]}})
    assert (b.end("j-w-1", code=1).settle().phase, b.retries) == ("Running", 0)


def test_an_eviction_is_answered_before_the_failures_that_it_causes():
    b = pair(policy("PodEvicted", "RestartJob") + policy("PodFailed", "TerminateJob"))
    b.end("j-w-0", code=1).disrupt("j-w-1", "TerminationByKubelet")
    assert b.settle(5).phase == "Running"


def rounds_of_refusals(b, seconds):
    refused = set()
    for _ in range(seconds):
        for name, uid in b.uids.items():
            if uid not in refused:
                refused.add(uid)
                b.reject(name)
        b.settle().settle(1)
    return len(refused) // 2


@pytest.mark.parametrize("policies", [[], policy("PodEvicted", "RestartJob")])
def test_a_kubelet_that_refuses_every_pod_is_tried_less_and_less_often(policies):
    b = pair(policies, starts=False)
    assert rounds_of_refusals(b, 200) == 9
    assert (b.state["reason"], b.retries) == ("EvictionBackOff", 0)
    b.starts = True
    assert b.settle(60).phase == "Running"


@pytest.mark.parametrize("policies", [[], policy("PodEvicted", "RestartJob")])
def test_a_crd_that_prunes_the_new_fields_still_sets_a_pace(policies):
    b = pair(policies, starts=False)

    def prune(change):
        if isinstance(change, Patch) and change.kind is JOB:
            change.body["status"].pop("evictions", None)
            change.body["status"].pop("failedNodes", None)

    b.refuse = prune
    assert (rounds_of_refusals(b, 100), b.retries) == (10, 0)
    b.starts = True
    assert b.settle(10).phase == "Running"


def test_failed_nodes_are_stored_before_the_pods_go_and_are_bounded():
    b = pair(policy("PodFailed", "RestartJob"), maxRetry=99).place(n0="j-w-0", good="j-w-1").end("j-w-0", code=1)
    b.writes.clear()
    b.settle()
    assert b.writes[0].body["status"]["failedNodes"] == ["n0"]
    assert b.place(full="j-w-0").reject("j-w-0").settle().status["failedNodes"] == ["n0", "full"]
    for number in range(20):
        b.place(**{f"n{number}": "j-w-0"}).end("j-w-0", code=1).settle()
    assert b.status["failedNodes"] == [f"n{number}" for number in range(20 - MOST_FAILED_NODES, 20)]


def test_an_exit_code_is_that_of_the_first_container_in_the_spec_that_failed():
    b = Bench(task("w"), policies=policy(3, "AbortJob") + policy(137, "TerminateJob"))
    ends = [{"name": name, "state": {"terminated": {"exitCode": code}}} for name, code in (("aux", 137), ("main", 3))]
    spec = {"containers": [{"name": "main"}, {"name": "aux"}]}
    b.edit(POD, "j-w-0", {"spec": spec, "status": {"phase": "Failed", "containerStatuses": ends}})
    assert (b.settle().phase, "exit code 3" in b.state["message"]) == ("Aborted", True)


@pytest.mark.parametrize(
    ("action", "held_in", "then"),
    [(None, "Running", "Running"), ("RestartJob", "Restarting", "Running"), ("AbortJob", "Aborting", "Aborted")],
)
def test_a_job_names_the_unreachable_node_for_as_long_as_it_is_held_up(action, held_in, then):
    b = pair(policy("PodEvicted", action) if action else []).place(dead="j-w-0")
    b.lingers = True
    assert b.evict("j-w-0").settle().phase == held_in
    assert "unreachable" not in b.state.get("message", "")
    assert "kubectl taint node dead" in b.silence("dead").settle().state["message"]
    assert [reason for reason, _ in b.events].count("NodeUnreachable") == 1
    assert b.is_at_rest()
    b.lingers = False
    assert (b.settle().phase, "unreachable" in b.state.get("message", "")) == (then, False)


def test_so_does_a_job_whose_namesake_left_the_pod():
    b = pair().place(dead="j-w-0").silence("dead")
    b.lingers = True
    b.remove(JOB, "j")
    b.evict("j-w-0").remove(POD, "j-w-1")
    b.add(JOB, job("j", task("w", 2)))
    b.documents = {key: each for key, each in b.documents.items() if key[0].name != "PodGroup"}
    b.restart()
    assert "kubectl taint node dead" in b.settle().state["message"]


def test_force_deletion_waits_for_the_grace_period_and_for_the_node():
    b = pair().place(dead="j-w-0").evict("j-w-0")
    install_force_deletion(b, 60)

    def outcome(later):
        return b._reconcile("ns/j-w-0", Context(b.store, b.now + later))

    assert not outcome(9999).changes
    b.silence("dead", "NoSchedule")
    assert not outcome(9999).changes
    b.silence("dead")
    assert (outcome(89).changes, outcome(89).requeue_at) == ((), b.now + 90)
    b.now += 1000
    b.silence("dead")
    assert not outcome(59).changes
    [deletion] = outcome(60).changes[0].first
    assert (deletion.target.key, deletion.force) == ("ns/j-w-0", True)
    b.edit(NODE, "dead", {"spec": {"taints": []}})
    assert not outcome(60).changes
