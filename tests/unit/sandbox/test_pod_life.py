import math
from datetime import UTC, datetime

import msgspec
import pytest

from lahar_api.disruptions import disruption_of
from lahar_api.meta import ObjectMeta
from lahar_api.pod import ContainerStatus, Pod, PodSpec, PodStatus
from lahar_sandbox.pod_life import STOP_EXIT_CODE, KubeletState, Step, next_step, status_after
from tests.e2e.support.objects import simulated


def pod(phase="Running", policy="Never", deleted=False, restarts=0, stop_exit_code=None, **script):
    annotations = simulated(**script) | ({STOP_EXIT_CODE: stop_exit_code} if stop_exit_code else {})
    meta = ObjectMeta(annotations=annotations, deletion_timestamp=datetime.now(UTC) if deleted else None)
    status = PodStatus(phase, container_statuses=(ContainerStatus(restart_count=restarts),))
    return Pod(meta, PodSpec(restart_policy=policy), status)


CASES = {
    "a bound pod starts at once": (pod("Pending"), Step("start")),
    "or after its delay": (pod("Pending", start_delay="2s"), Step("start", 2)),
    "or never": (pod("Pending", start_delay="forever"), None),
    "it succeeds after the default time": (pod(), Step("exit", 30)),
    "or exits as it is told": (pod(run_time="1m", exit_code=3), Step("exit", 60, 3)),
    "or runs for ever": (pod(run_time="forever"), None),
    "a service has no default time": (pod(policy="Always"), None),
    "a service that exits restarts": (pod(policy="Always", run_time="1s"), Step("restart", 11, restarts=1)),
    "OnFailure restarts a failure": (
        pod(policy="OnFailure", exit_code=1, restarts=2),
        Step("restart", 40, exit_code=1, restarts=3),
    ),
    "OnFailure lets a success end": (pod(policy="OnFailure"), Step("exit", 30)),
    "a finished pod stays": (pod("Failed"), None),
    "a deleted pod is terminated": (pod(deleted=True, stop_delay="3s"), Step("exit", 3, 143)),
    "with the exit code that it is told": (pod(deleted=True, stop_exit_code="0"), Step("exit", 0, 0)),
    "and killed when its grace ends": (pod(deleted=True, stop_delay="forever"), Step("exit", 30, 137)),
    "and then removed": (pod("Failed", deleted=True), Step("remove")),
    "even if its annotations are wrong": (pod("Failed", deleted=True, run_time="soon"), Step("remove")),
}


@pytest.mark.parametrize(("subject", "step"), CASES.values(), ids=CASES)
def test_next_step(subject, step):
    assert next_step(subject, default_run_time=30) == step


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ({"run_time": "10"}, "lahar.sh/simulated-run-time: '10' is not a duration"),
        ({"stop_delay": "-1s"}, "lahar.sh/simulated-stop-delay: '-1s' is negative"),
        ({"stop_exit_code": "no"}, "lahar.sh/simulated-stop-exit-code: 'no' is not a number"),
        ({"exit_code": 256}, "lahar.sh/simulated-exit-code: '256' is not a number from 0 to 255"),
    ],
)
def test_a_wrong_annotation_fails_the_pod_before_it_starts(script, message):
    step = next_step(pod("Pending", **script), math.inf)
    assert step.action == "reject"
    assert message in step.message


@pytest.mark.parametrize("subject", [subject for subject, _ in CASES.values()], ids=CASES)
def test_a_stopped_kubelet_does_nothing(subject):
    assert next_step(subject, 30, KubeletState.STOPPED) is None


@pytest.mark.parametrize(
    ("subject", "after", "phase", "reason", "disruption"),
    [
        (pod(policy="Always"), 0, "Failed", "Terminated", "TerminationByKubelet"),
        (pod(stop_delay="2s", stop_exit_code="0"), 2, "Succeeded", "Terminated", "TerminationByKubelet"),
        (pod(stop_delay="forever", stop_exit_code="0"), 30, "Failed", "Terminated", "TerminationByKubelet"),
        (pod("Pending"), 0, "Failed", "NodeShutdown", "NodeShutdown"),
    ],
)
def test_a_shutdown_ends_a_pod_as_a_disruption(subject, after, phase, reason, disruption):
    subject = msgspec.structs.replace(
        subject, spec=msgspec.structs.replace(subject.spec, termination_grace_period_seconds=600)
    )
    step = next_step(subject, 30, KubeletState.SHUTTING_DOWN)
    status = msgspec.convert(status_after(subject, step, 0), PodStatus)
    assert (step.after, status.phase, status.reason) == (after, phase, reason)
    assert disruption_of(msgspec.structs.replace(subject, status=status)).reason == disruption


def test_a_shutdown_leaves_a_finished_pod_alone():
    assert next_step(pod("Succeeded"), 30, KubeletState.SHUTTING_DOWN) is None
