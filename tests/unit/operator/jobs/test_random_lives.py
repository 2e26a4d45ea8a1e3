"""Seeded lives of one job, with events in bursts and a process that is killed at random."""

import random

import pytest

from lahar_api.indexes import parse_indexes
from lahar_api.kinds import COMMAND, POD, POD_GROUP, SERVICE
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench, Killed, policy

EVENTS = ["PodFailed", "PodEvicted", "TaskCompleted", "TaskFailed", "Unknown", "PodPending", "*"]
ACTIONS = ["RestartJob", "RestartTask", "RestartPod", "RestartPod", "AbortJob", "CompleteJob"]


def disturb(b, dice):
    running = [name for name, pod in b.pods.items() if pod.get("status", {}).get("phase") == "Running"]
    choices = [
        lambda: b.command(dice.choice(["AbortJob", "ResumeJob", "ResumeJob", "RestartJob"])),
        lambda: b.scale(dice.randint(1, 4), 1),
        lambda: setattr(b, "lingers", not b.lingers),
        lambda: setattr(b, "starts", not b.starts),
        lambda: setattr(b, "backpressure", True),
        lambda: setattr(b, "now", b.now + 40),
    ]
    if b.pods:
        choices += [lambda: b.delete(POD, dice.choice(list(b.pods)))] * 2
    if running:
        choices += [lambda: b.end(dice.choice(running), code=dice.choice([0, 1]))] * 4
        choices += [lambda: b.disrupt(dice.choice(running), "TerminationByKubelet", dice.choice([0, 143]))]
        choices += [lambda: b.start(dice.choice(running), restarts=3)]
    if b.group:
        choices += [lambda: b.edit_group({"status": {"phase": dice.choice(["Unknown", "Running"])}})]
        choices += [lambda: b.remove(POD_GROUP, b.group["metadata"]["name"])]
    dice.choice(choices)()


@pytest.mark.parametrize("seed", range(60))
def test_a_job_always_comes_to_a_sound_rest(seed):
    dice = random.Random(seed)
    timeout = dice.choice([{}, {"timeout": "1m"}])
    policies = policy(dice.choice(EVENTS), dice.choice(ACTIONS), **timeout)
    spec = {"minAvailable": 1, "maxRetry": 8, "policies": policies, "plugins": {"svc": []}}
    b = Bench(task("w", 3, minAvailable=1), task("x", 2), starts=seed % 4 > 0, backpressure=seed % 2 == 0, **spec)
    for _ in range(20):
        for _ in range(dice.randint(1, 3)):
            disturb(b, dice)
        b.writes_left = dice.choice([None, None, dice.randint(0, 6)])
        try:
            b.settle()
        except Killed:
            b.restart()
    b.writes_left, b.lingers, b.starts = None, False, True
    b.settle().settle(60).ease()

    assert b.is_at_rest()
    assert not b.named(COMMAND)
    live = [pod for pod in b.pods.values() if pod["status"]["phase"] == "Running"]
    assert b.status.get("running", 0) == len(live)
    if b.phase == "Running":
        finished = b.status.get("succeeded", 0) + b.status.get("failed", 0)
        assert len(live) + finished == sum(each["replicas"] for each in b.job["spec"]["tasks"])
        assert b.group
        assert b.get(SERVICE, "j")
    else:
        assert b.phase in ("Aborted", "Completed", "Failed")
        assert (live, b.group, b.get(SERVICE, "j")) == ([], None, {})
    for before, after in zip(b.statuses, b.statuses[1:], strict=False):
        if before.get("retryCount") == after.get("retryCount") and "taskRecords" in before:
            old, new = (parse_indexes(each["taskRecords"]["x"].get("succeeded", "")) for each in (before, after))
            assert old <= new, "only a restart undoes a success"
