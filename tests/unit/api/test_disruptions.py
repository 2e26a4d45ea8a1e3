"""Each status is what the kubelet, the pod garbage collector or an evictor writes."""

import msgspec
import pytest

from lahar_api.disruptions import disruption_of
from lahar_api.pod import Pod

NOON, LATER = "2026-01-01T12:00:00Z", "2026-01-01T12:10:00Z"
REBOOTED, NOT_FOUND = {"reason": "Unknown", "exitCode": 255}, {"reason": "ContainerStatusUnknown", "exitCode": 137}


def pod(phase, target=None, *, holds="True", marked=NOON, deleting=False, ends=({},), **status):
    if target:
        condition = {"type": "DisruptionTarget", "status": holds, "reason": target, "lastTransitionTime": marked}
        status["conditions"] = [condition]
    if phase != "Running":
        status["containerStatuses"] = [{"state": {"terminated": {"finishedAt": NOON, **end}}} for end in ends]
    metadata = {"deletionTimestamp": LATER} if deleting else {}
    return msgspec.convert({"metadata": metadata, "status": {"phase": phase, **status}}, Pod)


@pytest.mark.parametrize(
    ("ended", "reason", "rejected"),
    [
        (pod("Failed", "DeletionByPodGC", marked=LATER), "DeletionByPodGC", False),
        (pod("Succeeded", "TerminationByKubelet", marked=LATER, reason="Terminated"), "TerminationByKubelet", False),
        (pod("Failed", "TerminationByKubelet", reason="Evicted"), "TerminationByKubelet", False),
        (pod("Running", "DeletionByTaintManager", deleting=True), "DeletionByTaintManager", False),
        (pod("Succeeded", "PreemptionByScheduler", deleting=True), "PreemptionByScheduler", False),
        (pod("Failed", reason="OutOfnvidia.com/gpu"), "OutOfnvidia.com/gpu", True),
        (pod("Failed", reason="UnexpectedAdmissionError"), "UnexpectedAdmissionError", True),
        (pod("Failed", reason="Evicted", message="Pod was rejected: The node had condition"), "Evicted", True),
        (pod("Failed", ends=[{}, REBOOTED]), "ContainerStatusUnknown", False),
        (pod("Failed", ends=[NOT_FOUND]), "ContainerStatusUnknown", False),
    ],
)
def test_a_cause_not_its_own(ended, reason, rejected):
    disruption = disruption_of(ended)
    assert (disruption.reason, disruption.rejected) == (reason, rejected)


@pytest.mark.parametrize(
    "own",
    [
        pod("Succeeded"),
        pod("Failed"),
        pod("Failed", reason="DeadlineExceeded", ends=[NOT_FOUND]),
        pod("Failed", deleting=True, ends=[NOT_FOUND]),
        pod("Failed", ends=[{"reason": "Error", "exitCode": 255}, REBOOTED]),
        pod("Failed", reason="Evicted", message="Pod ephemeral local storage usage exceeds the total limit"),
        pod("Failed", "PreemptionByScheduler", holds="False"),
        pod("Running", "PreemptionByScheduler"),
        pod("Succeeded", "EvictionByEvictionAPI"),
        pod("Succeeded", "EvictionByEvictionAPI", marked=LATER, deleting=True),
        pod("Failed", "DeletionByTaintManager", marked=LATER, deleting=True),
    ],
)
def test_no_such_cause(own):
    assert disruption_of(own) is None
