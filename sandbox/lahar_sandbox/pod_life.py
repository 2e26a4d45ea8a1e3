"""What a simulated pod does next. It executes nothing: its annotations say how it behaves."""

import math
from dataclasses import dataclass
from typing import Literal

from lahar_api.durations import parse_duration
from lahar_api.meta import Json, timestamp
from lahar_api.pod import Pod

START_DELAY = "lahar.sh/simulated-start-delay"
RUN_TIME = "lahar.sh/simulated-run-time"
EXIT_CODE = "lahar.sh/simulated-exit-code"
STOP_DELAY = "lahar.sh/simulated-stop-delay"

_SIGTERM, _SIGKILL = 143, 137
_RESTART_BACKOFF_SECONDS = 10


@dataclass(frozen=True)
class Step:
    """`after` counts the seconds from when this first became the pod's next step."""

    action: Literal["start", "restart", "exit", "reject", "remove"]
    after: float = 0
    exit_code: int = 0
    restarts: int = 0
    message: str = ""


def parse_time(text: str) -> float:
    seconds = math.inf if text == "forever" else parse_duration(text)
    if seconds < 0:
        raise ValueError(f"{text!r} is negative")
    return seconds


def next_step(pod: Pod, default_run_time: float) -> Step | None:
    """Return None if the pod stays as it is."""
    if pod.finished:
        return Step("remove") if pod.metadata.deleting else None
    try:
        step = _scripted_step(pod, default_run_time)
    except ValueError as error:
        return Step("reject", message=str(error))
    return step if step.after < math.inf else None


def _scripted_step(pod: Pod, default_run_time: float) -> Step:
    start_delay, stop_delay = _time(pod, START_DELAY, 0), _time(pod, STOP_DELAY, 0)
    run_time, exit_code = _time(pod, RUN_TIME, default_run_time), _exit_code(pod)
    if pod.metadata.deleting:
        grace = pod.spec.termination_grace_period_seconds
        return Step("exit", grace, _SIGKILL) if stop_delay > grace else Step("exit", stop_delay, _SIGTERM)
    if pod.status.phase == "Pending":
        return Step("start", start_delay)
    if pod.spec.restart_policy == "Always" and RUN_TIME not in pod.metadata.annotations:
        run_time = math.inf
    if pod.spec.restart_policy == "Always" or (pod.spec.restart_policy == "OnFailure" and exit_code):
        return Step("restart", run_time + _RESTART_BACKOFF_SECONDS, restarts=_restarts(pod) + 1)
    return Step("exit", run_time, exit_code)


def _time(pod: Pod, key: str, default: float) -> float:
    text = pod.metadata.annotations.get(key)
    try:
        return default if text is None else parse_time(text)
    except ValueError as error:
        raise ValueError(f"annotation {key}: {error}") from error


def _exit_code(pod: Pod) -> int:
    text = pod.metadata.annotations.get(EXIT_CODE, "0")
    if text not in map(str, range(256)):
        raise ValueError(f"annotation {EXIT_CODE}: {text!r} is not a number from 0 to 255")
    return int(text)


def _restarts(pod: Pod) -> int:
    return max((container.restart_count for container in pod.status.container_statuses), default=0)


def status_after(pod: Pod, step: Step, now: float) -> Json:
    """Return what a kubelet would report, as a strategic merge patch of the status."""
    if step.action == "reject":
        return {"phase": "Failed", "reason": "InvalidSimulation", "message": step.message}
    moment = timestamp(now).strftime("%Y-%m-%dT%H:%M:%SZ")
    running = step.action != "exit"
    state: Json = {"running": {"startedAt": moment}}
    if not running:
        reason = "Error" if step.exit_code else "Completed"
        state = {"terminated": {"exitCode": step.exit_code, "reason": reason, "finishedAt": moment}}
    each = {"imageID": "", "ready": running, "state": state, "restartCount": step.restarts or _restarts(pod)}
    conditions = {"Initialized": True} if step.action == "start" else {}
    conditions |= {"ContainersReady": running, "Ready": running}
    return {
        "phase": "Running" if running else "Failed" if step.exit_code else "Succeeded",
        **({} if pod.status.start_time else {"startTime": moment}),
        "containerStatuses": [{"name": c.name, "image": c.image, **each} for c in pod.spec.containers],
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": moment} for kind, holds in conditions.items()
        ],
    }
