"""How long a job expects to run, and how long it may."""

from collections.abc import Iterable
from contextlib import suppress

from lahar_api.durations import parse_duration
from lahar_api.job import Job
from lahar_api.meta import Object
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue

RUNNING_ESTIMATE = "lahar.sh/running-estimate"  # On a PodGroup.
MAX_RUN_TIME = "lahar.sh/max-run-time"  # On a Job.
DEFAULT_MAX_RUN_TIME = "lahar.sh/default-max-run-time"  # On a Queue.
MAX_RUN_TIME_CEILING = "lahar.sh/max-run-time-ceiling"  # On a Queue.


def parse_run_time(text: str) -> float:
    """Raise ValueError unless the text is a duration above zero."""
    if (seconds := parse_duration(text, days=True)) <= 0:
        raise ValueError(f"{text!r} must be longer than 0s")
    return seconds


def annotated_seconds(obj: Object, key: str) -> float | None:
    """Admission refuses a malformed value. One that was stored while it was away counts as absent."""
    try:
        return parse_run_time(obj.metadata.annotations[key])
    except (KeyError, ValueError):
        return None


def running_estimate(job: Job | None, group: PodGroup | None) -> float | None:
    """Return a Job's `runningEstimate`, or else the annotation, which its PodGroup has a copy of."""
    if job and job.spec.running_estimate:
        with suppress(ValueError):
            return parse_run_time(job.spec.running_estimate)
    annotated = group or job
    return annotated_seconds(annotated, RUNNING_ESTIMATE) if annotated else None


def ceiling_of(lineage: Iterable[Queue]) -> tuple[float, str] | None:
    """Return the lowest ceiling of a queue and its ancestors, and the queue that sets it."""
    stated = ((annotated_seconds(queue, MAX_RUN_TIME_CEILING), queue.metadata.name) for queue in lineage)
    return min(((seconds, name) for seconds, name in stated if seconds), default=None)


def max_run_time(job: Object, lineage: list[Queue]) -> tuple[float, str] | None:
    """Return a job's limit in seconds, and where it comes from. `lineage` is its queue, then each ancestor."""
    choices = [(annotated_seconds(job, MAX_RUN_TIME), f"its annotation {MAX_RUN_TIME}")]
    choices += [(annotated_seconds(each, DEFAULT_MAX_RUN_TIME), f"the default of queue {each.key}") for each in lineage]
    limits = [(seconds, source) for seconds, source in choices if seconds][:1]
    if ceiling := ceiling_of(lineage):
        limits.append((ceiling[0], f"the ceiling of queue {ceiling[1]}"))
    return min(limits, key=lambda limit: limit[0], default=None)
