import math
from datetime import UTC, datetime

import pytest

from lahar_api.meta import ObjectMeta
from lahar_api.pod import ContainerStatus, Pod, PodSpec, PodStatus
from lahar_sandbox.pod_life import Step, next_step
from tests.e2e.support.objects import simulated


def pod(phase="Running", policy="Never", deleted=False, restarts=0, **script):
    meta = ObjectMeta(annotations=simulated(**script), deletion_timestamp=datetime.now(UTC) if deleted else None)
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
    "OnFailure restarts a failure": (pod(policy="OnFailure", exit_code=1, restarts=2), Step("restart", 40, restarts=3)),
    "OnFailure lets a success end": (pod(policy="OnFailure"), Step("exit", 30)),
    "a finished pod stays": (pod("Failed"), None),
    "a deleted pod is terminated": (pod(deleted=True, stop_delay="3s"), Step("exit", 3, 143)),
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
        ({"exit_code": 256}, "lahar.sh/simulated-exit-code: '256' is not a number from 0 to 255"),
    ],
)
def test_a_wrong_annotation_fails_the_pod_before_it_starts(script, message):
    step = next_step(pod("Pending", **script), math.inf)
    assert step.action == "reject"
    assert message in step.message
