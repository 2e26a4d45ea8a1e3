"""Rules for lifecycle policies."""

from collections.abc import Iterator
from typing import get_args

from lahar_api.findings import Finding, FindingType, judge
from lahar_api.job import Action, Trigger
from lahar_api.meta import Json, Model
from lahar_webhooks.run_times import duration_findings

ACTIONS: tuple[str, ...] = get_args(Action)
EVENTS = tuple(event for event in get_args(Trigger) if event not in ("PodRunning", "OutOfSync", "CommandIssued"))


class _Policy(Model, frozen=True):
    """A policy as it was written, with any word for its action and events."""

    action: str = ""
    event: str = ""
    events: tuple[str, ...] = ()
    exit_code: int | None = None
    timeout: str = ""


class _Task(Model, frozen=True):
    policies: tuple[_Policy, ...] = ()


class _Spec(_Task, frozen=True):
    tasks: tuple[_Task, ...] = ()


class _Job(Model, frozen=True):
    spec: _Spec = _Spec()


def policy_findings(job: Json) -> list[Finding]:
    return judge(job, _Job, _all_lists)


def _all_lists(job: _Job) -> Iterator[Finding]:
    yield from _one_list(job.spec.policies, "spec.policies", of_task=False)
    for position, task in enumerate(job.spec.tasks):
        yield from _one_list(task.policies, f"spec.tasks[{position}].policies", of_task=True)


def _one_list(policies: tuple[_Policy, ...], path: str, of_task: bool) -> Iterator[Finding]:
    events: dict[str, str] = {}
    codes: dict[int, str] = {}
    for position, policy in enumerate(policies):
        here = f"{path}[{position}]"
        yield from _one_policy(policy, here)
        for event, field in _events(policy, here).items():
            if event not in EVENTS:
                message = f"invalid policy event {event!r}; use one of {', '.join(EVENTS)}"
                yield Finding(field, message, type=FindingType.NOT_SUPPORTED)
            elif events.setdefault(event, field) != field:
                yield Finding(field, f"duplicate event {event}, also in {events[event]}; keep one of them")
            elif reason := _never_fires(event, policy, of_task):
                yield Finding(field, f"{event} has no effect: {reason}", warning=True)
        if policy.exit_code and codes.setdefault(policy.exit_code, here) != here:
            message = f"duplicate exitCode {policy.exit_code}, also in {codes[policy.exit_code]}; keep one of them"
            yield Finding(f"{here}.exitCode", message)
    if "*" in events and len(events) > 1:
        others = ", ".join(event for event in events if event != "*")
        yield Finding(events["*"], f"if there's * here, no other policy should be here; remove * or {others}")


def _one_policy(policy: _Policy, path: str) -> Iterator[Finding]:
    has_event = bool(policy.event or policy.events)
    if has_event and policy.exit_code is not None:
        message = f"must not specify event and exitCode simultaneously; give exitCode {policy.exit_code} its own policy"
        yield Finding(path, message)
    if not has_event and policy.exit_code is None:
        yield Finding(path, "either event and exitCode should be specified; add one, such as event: PodFailed")
    if policy.exit_code == 0:
        yield Finding(f"{path}.exitCode", "0 is not a valid error code; to act on success, use event: TaskCompleted")
    if not policy.action and not has_event:
        yield Finding(f"{path}.action", "a policy without an action has no effect", warning=True)
    elif policy.action not in ACTIONS:
        message = f"invalid policy action {policy.action!r}; use one of {', '.join(ACTIONS)}"
        yield Finding(f"{path}.action", message, type=FindingType.NOT_SUPPORTED)
    yield from duration_findings(policy.timeout, f"{path}.timeout")


def _events(policy: _Policy, path: str) -> dict[str, str]:
    """Return the field that names each event. One policy may name an event twice."""
    fields = {event: f"{path}.events[{position}]" for position, event in enumerate(policy.events)}
    return fields | {policy.event: f"{path}.event"} if policy.event else fields


def _never_fires(event: str, policy: _Policy, of_task: bool) -> str | None:
    if event == "JobUpdated":
        return "it is never raised"
    if event == "PodPending" and not policy.timeout:
        return "it needs a timeout, such as 10m"
    if event == "Unknown" and of_task:
        return "it is raised for the whole job; move the policy to spec.policies"
    return None
