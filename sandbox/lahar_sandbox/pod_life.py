"""What a simulated pod does next. It executes nothing: its annotations say how it behaves."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from lahar_api.durations import parse_duration
from lahar_api.meta import Json, timestamp
from lahar_api.pod import Pod

START_DELAY = "lahar.sh/simulated-start-delay"
RUN_TIME = "lahar.sh/simulated-run-time"
EXIT_CODE = "lahar.sh/simulated-exit-code"
STOP_DELAY = "lahar.sh/simulated-stop-delay"
STOP_EXIT_CODE = "lahar.sh/simulated-stop-exit-code"

KUBELET_STATE = "lahar.sh/simulated-kubelet"  # An annotation of the node.
SHUTDOWN_GRACE_SECONDS = 30  # The kubelet's shutdownGracePeriod.

_SIGTERM, _SIGKILL = 143, 137
_RESTART_BACKOFF_SECONDS = 10
_SHUTDOWN_TERMINATED = "Pod was terminated in response to imminent node shutdown."
_SHUTDOWN_REJECTED = "Pod was rejected: Pod was rejected as the node is shutting down."


class KubeletState(StrEnum):
    RUNNING = "Running"
    SHUTTING_DOWN = "ShuttingDown"
    STOPPED = "Stopped"


@dataclass(frozen=True)
class Step:
    """`after` counts the seconds from when this first became the pod's next step."""

    action: Literal["start", "restart", "exit", "reject", "remove"]
    after: float = 0
    exit_code: int = 0
    restarts: int = 0
    reason: str = ""  # Why the kubelet rejects or terminates the pod.
    message: str = ""


def parse_time(text: str) -> float:
    seconds = math.inf if text == "forever" else parse_duration(text, days=True)
    if seconds < 0:
        raise ValueError(f"{text!r} is negative")
    return seconds


def api_time(seconds: float) -> str:
    return timestamp(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def next_step(pod: Pod, default_run_time: float, kubelet: KubeletState = KubeletState.RUNNING) -> Step | None:
    """Return None if the pod stays as it is."""
    if kubelet is KubeletState.STOPPED:
        return None
    if pod.finished:
        return Step("remove") if pod.metadata.deleting else None
    try:
        step = _shutdown_step(pod) if kubelet is KubeletState.SHUTTING_DOWN else _scripted_step(pod, default_run_time)
    except ValueError as error:
        return Step("reject", reason="InvalidSimulation", message=str(error))
    return step if step.after < math.inf else None


def _shutdown_step(pod: Pod) -> Step:
    if pod.status.phase == "Pending":
        return Step("reject", reason="NodeShutdown", message=_SHUTDOWN_REJECTED)
    grace = min(pod.spec.termination_grace_period_seconds, SHUTDOWN_GRACE_SECONDS)
    return replace(_termination(pod, grace), reason="Terminated", message=_SHUTDOWN_TERMINATED)


def _termination(pod: Pod, grace: float) -> Step:
    delay, exit_code = _time(pod, STOP_DELAY, 0), _exit_code(pod, STOP_EXIT_CODE, _SIGTERM)
    return Step("exit", grace, _SIGKILL) if delay > grace else Step("exit", delay, exit_code)


def _scripted_step(pod: Pod, default_run_time: float) -> Step:
    # Every annotation is read at once, so that a wrong one fails the pod before it starts.
    start_delay, termination = _time(pod, START_DELAY, 0), _termination(pod, pod.spec.termination_grace_period_seconds)
    run_time, exit_code = _time(pod, RUN_TIME, default_run_time), _exit_code(pod, EXIT_CODE, 0)
    if pod.metadata.deleting:
        return termination
    if pod.status.phase == "Pending":
        return Step("start", start_delay)
    if pod.spec.restart_policy == "Always" and RUN_TIME not in pod.metadata.annotations:
        run_time = math.inf
    if pod.spec.restart_policy == "Always" or (pod.spec.restart_policy == "OnFailure" and exit_code):
        return Step("restart", run_time + _RESTART_BACKOFF_SECONDS, exit_code, _restarts(pod) + 1)
    return Step("exit", run_time, exit_code)


def _time(pod: Pod, key: str, default: float) -> float:
    text = pod.metadata.annotations.get(key)
    try:
        return default if text is None else parse_time(text)
    except ValueError as error:
        raise ValueError(f"annotation {key}: {error}") from error


def _exit_code(pod: Pod, key: str, default: int) -> int:
    text = pod.metadata.annotations.get(key, str(default))
    if text not in map(str, range(256)):
        raise ValueError(f"annotation {key}: {text!r} is not a number from 0 to 255")
    return int(text)


def _restarts(pod: Pod) -> int:
    return max((container.restart_count for container in pod.status.container_statuses), default=0)


def status_after(pod: Pod, step: Step, now: float) -> Json:
    """Return what a kubelet would report, as a strategic merge patch of the status."""
    if step.action == "reject":
        return {"phase": "Failed", "reason": step.reason, "message": step.message}
    moment = api_time(now)
    running = step.action != "exit"
    reason = "Error" if step.exit_code else "Completed"
    ended = {"terminated": {"exitCode": step.exit_code, "reason": reason, "finishedAt": moment}}
    state = {"running": {"startedAt": moment}} if running else ended
    each = {"imageID": "", "ready": running, "state": state, "restartCount": step.restarts or _restarts(pod)}
    if step.action == "restart":
        each["lastState"] = ended
    conditions = {"Initialized": True} if step.action == "start" else {}
    if pod.condition("PodScheduled") is None:  # It was created on its node.
        conditions["PodScheduled"] = True
    conditions |= {"ContainersReady": running, "Ready": running}
    status: Json = {
        "phase": "Running" if running else "Failed" if step.exit_code else "Succeeded",
        **({} if pod.status.start_time else {"startTime": moment}),
        "containerStatuses": [{"name": c.name, "image": c.image, **each} for c in pod.spec.containers],
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": moment} for kind, holds in conditions.items()
        ],
    }
    if step.reason:
        target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
        status["conditions"].append(target | {"message": step.message, "lastTransitionTime": moment})
        status |= {"reason": step.reason, "message": step.message}
    return status
