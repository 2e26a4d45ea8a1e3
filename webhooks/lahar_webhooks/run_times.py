"""The rules for durations, and for the annotations that give run times."""

from collections.abc import Iterator, Sequence

from lahar_api.durations import format_duration, parse_duration
from lahar_api.findings import Finding
from lahar_api.meta import Object
from lahar_api.queue import Queue
from lahar_api.run_times import MAX_RUN_TIME, annotated_seconds, ceiling_of


def duration_findings(text: str, path: str) -> Iterator[Finding]:
    try:
        if text and parse_duration(text) < 0:
            yield Finding(path, f"{text!r} is negative, and counts as no time at all", warning=True)
    except ValueError as error:
        yield Finding(path, str(error))


def is_raised(job: Object, stored: Object) -> bool:
    """A job that is above a ceiling already, which was lowered since, may still lower its own maximum."""
    return (annotated_seconds(job, MAX_RUN_TIME) or 0) > (annotated_seconds(stored, MAX_RUN_TIME) or 0)


def ceiling_findings(obj: Object, key: str, lineage: Sequence[Queue]) -> Iterator[Finding]:
    seconds, ceiling = annotated_seconds(obj, key), ceiling_of(lineage)
    if seconds and ceiling and seconds > ceiling[0]:
        message = (
            f"{format_duration(seconds)} is above the ceiling of queue {ceiling[1]}, {format_duration(ceiling[0])}"
        )
        remedy = "lower it, or use another queue" if key == MAX_RUN_TIME else "lower it"
        yield Finding(f"metadata.annotations[{key}]", f"{message}; {remedy}")
