"""What an update may change in a Job."""

import reprlib
from collections.abc import Iterator, Sequence
from typing import Any

from lahar_api.findings import Finding, introduced, judge
from lahar_api.job import Job
from lahar_api.job_outline import Outline, outline_of
from lahar_api.meta import Json, Object
from lahar_api.pod import Pod
from lahar_api.wording import plural
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.jobs.rules import excess_findings, job_findings
from lahar_webhooks.spelling import with_stored_spelling

_RULE = (
    "job updates may not change fields other than minAvailable, priorityClassName, queue "
    "and tasks' replicas and minAvailable"
)


def update_findings(job: Json, stored: Json) -> list[Finding]:
    job = with_stored_spelling(job, stored)
    if job.get("spec") == stored.get("spec"):
        now, before = (judge(each, Object, lambda read: key_findings(read.metadata, "Job")) for each in (job, stored))
        return introduced(now, before)
    new, old = outline_of(job), outline_of(stored)
    if new and old and len(new.tasks) != len(old.tasks):
        message = f"job updates may not add or remove tasks: it has {len(old.tasks)}, not {len(new.tasks)}"
        return [Finding("spec.tasks", f"{message}; to stop a task, set its replicas to 0")]
    forbidden = [
        Finding(path, f"{_RULE}: {_shown(before)} would become {_shown(after)}; delete the job and create it again")
        for path, before, after in _changes(_fixed_part(stored, old), _fixed_part(job, new), "spec")
    ]
    findings = [*forbidden, *introduced(job_findings(job, updating=True), job_findings(stored, updating=True))]
    if all(each.warning for each in findings) and (excess := excess_findings(job)) and not excess_findings(stored):
        findings += excess
    return findings


def move_findings(stored: Job, pods: Sequence[Pod]) -> Iterator[Finding]:
    """What a job holds was granted by its queue, and what it has used is on that queue's account."""
    meta = stored.metadata
    if stored.finished:
        yield Finding("spec.queue", f"a job that is {stored.status.state.phase} cannot move to another queue")
    elif placed := sum(pod.metadata.controller_uid == meta.uid and pod.placed for pod in pods):
        message = f"only a job with no placed pod can move to another queue, and this one has {plural(placed, 'pod')}"
        yield Finding("spec.queue", f"{message} on nodes; first: lahar suspend {meta.name} -n {meta.namespace}")


def _fixed_part(job: Json, outline: Outline | None) -> Any:
    if not outline:
        return job.get("spec")
    return {
        **_without(job["spec"], "minAvailable", "priorityClassName", "queue"),
        "tasks": [_without(task, "replicas", "minAvailable") for task in outline.tasks],
        "volumes": [_without(each, "volumeClaimName") if "volumeClaim" in each else each for each in outline.volumes],
        # A plugin with no arguments is not an absent one.
        "plugins": {name: tuple(arguments) for name, arguments in outline.plugins.items()},
    }


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _changes(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _changes(before.get(name), after.get(name), f"{path}.{name}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _changes(old, new, f"{path}[{position}]")
    else:
        yield path, before, after


def _shown(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxstring, brief.maxlevel = 80, 2
    return "nothing" if value is None else brief.repr(list(value) if isinstance(value, tuple) else value)
