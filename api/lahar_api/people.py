"""Whose work an object is, how they have steered it, and how much of a queue each person may hold."""

from contextlib import suppress
from datetime import datetime

import msgspec

from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_api.quantities import PODS, Amounts, ResourceList, can_be_requested, parse_amounts

# Admission writes these, whatever the request says.
SUBMITTED_BY = "lahar.sh/submitted-by"
SUBMITTER_GROUPS = "lahar.sh/submitter-groups"  # On a CronJob or JobFlow, whose Jobs come later. A JSON list.
HELD_BY = "lahar.sh/held-by"  # On a Job.

TOP = "lahar.sh/top"  # On a Job: when it was put first among its submitter's.
USER_CAPABILITY = "lahar.sh/user-capability"  # On a Queue.
USER_MAX_JOBS = "lahar.sh/user-max-jobs"  # On a Queue.


def person_of(work: Object) -> str:
    """The namespace stands in where no submitter is on record: for older objects, and those of other controllers.

    Admission does not see pods, so what a pod claims counts for nothing. Ask its PodGroup.
    """
    claimed = None if isinstance(work, Pod) else work.metadata.annotations.get(SUBMITTED_BY)
    return claimed or work.metadata.namespace


def groups_of_namespace(namespace: str) -> tuple[str, ...]:
    """Where a namespace stands in for a person, it has the groups that Kubernetes gives its service accounts."""
    return f"system:serviceaccounts:{namespace}", "system:serviceaccounts", "system:authenticated"


def holder_of(job: Object) -> str:
    """Return who has put the job on hold, or nothing if nobody has."""
    notes = job.metadata.annotations
    return (notes[HELD_BY] or "somebody") if HELD_BY in notes else ""


def topped_at(job: Object) -> float:
    """Return 0 for a job that was never put first."""
    if text := job.metadata.annotations.get(TOP):
        with suppress(ValueError):  # Admission refuses it.
            return max(0, parse_moment(text))
    return 0


def parse_moment(text: str) -> float:
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.timestamp()
    raise ValueError(f"{text!r} is not a time such as 2027-01-15T09:00:00Z; lahar top writes it")


def parse_user_capability(text: str) -> Amounts:
    try:
        amounts = parse_amounts(msgspec.json.decode(text, type=ResourceList))
    except ValueError as error:
        raise ValueError(f'must be JSON such as {{"nvidia.com/gpu": "16", "cpu": "200"}}: {error}') from error
    for resource, amount in amounts.items():
        if amount < 0:
            raise ValueError(f"{resource} must not be negative")
        if not (can_be_requested(resource) or resource == PODS):
            raise ValueError(f"{resource!r} is no resource that a pod can ask for; name one like cpu or nvidia.com/gpu")
    return amounts


def parse_user_max_jobs(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 10):
        raise ValueError(f"{text!r} is not a number of jobs; write a whole number such as 10")
    return int(text)
