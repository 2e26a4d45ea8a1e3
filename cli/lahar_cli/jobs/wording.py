"""Explanations as text for people."""

from datetime import datetime

from lahar_cli.printing import Row, Styled, age
from lahar_client.views.explanations import Eviction, Explanation
from lahar_client.views.troubles import trouble_in_words

HEADER = ("NAME", "USER", "QUEUE", "PHASE", "RUNNING", "GPUS", "TIME-LEFT", "AGE", "WHY")

_COLOURS = {"Pending": "yellow", "Running": "green", "Completed": "blue", "Failed": "red", "Terminated": "red"}


def headline(job: Explanation, now: float) -> Row:
    since = f" for {age(now - job.since.timestamp())}" if job.since else ""
    queue = f", in queue {job.queue}" if job.queue else ""
    return f"{job.kind} {job.name} {'has been' if since else 'is'} ", _phase(job), f"{since}{queue}"


def explanation_rows(job: Explanation, now: float) -> list[Row]:
    elastic = job.waiting and job.phase == "Running"
    untold = job.trouble_count - len(job.troubles)
    rows = [
        ("Pods", _counts(job)),
        ("Retries", str(job.restarts or "")),
        ("Cause", f"{job.cause}, for the pods that do not run yet" if elastic else job.cause),
        ("Why", job.message),
        ("Remedy", job.remedy),
        ("Start", f"{_start(job.estimated_start, now)} (an estimate, from run times)" if job.estimated_start else ""),
        ("Evicted", _eviction(job.eviction, job.message, now) if job.eviction else ""),
        *(("Warning", warning) for warning in job.warnings),
        *(("Pod", trouble_in_words(trouble)) for trouble in job.troubles),
        ("", f"and {untold} more" if untold > 0 else ""),
    ]
    return [(f"  {label}", text) for label, text in rows if text]


def list_row(job: Explanation, now: float) -> Row:
    why = job.message if job.phase != "Completed" else ""
    if job.estimated_start:
        why += f" (estimated start: {_start(job.estimated_start, now)})"
    created = age(now - job.created.timestamp()) if job.created else ""
    running, seconds = f"{job.pods.running}/{job.pods.total}", job.seconds_left(now)
    left = "-" if seconds is None else age(seconds)
    return job.title, job.user, job.queue, _phase(job), running, str(job.gpus), left, created, why


def _phase(job: Explanation) -> Styled:
    return Styled(job.phase, _COLOURS.get(job.phase))


def _counts(job: Explanation) -> str:
    pods = job.pods
    parts = [f"{pods.running} of {pods.total} running"]
    parts += [f"{n} {word}" for n, word in ((pods.succeeded, "succeeded"), (pods.failed, "failed")) if n]
    needs = f"; {pods.minimum} must start together" if job.waiting and pods.running < pods.minimum > 1 else ""
    return ", ".join(parts) + needs


def _eviction(eviction: Eviction, already_said: str, now: float) -> str:
    when = f"{age(now - eviction.time.timestamp())} ago, at {eviction.time:%Y-%m-%dT%H:%M:%SZ}"
    return when if eviction.message in already_said else f"{when}: {eviction.message}"


def _start(moment: datetime, now: float) -> str:
    left = moment.timestamp() - now
    return f"in about {age(left)}" if left >= 1 else "any moment now"
