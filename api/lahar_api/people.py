"""Whose work an object is."""

from lahar_api.meta import Object

SUBMITTED_BY = "lahar.sh/submitted-by"


def person_of(work: Object) -> str:
    """The namespace stands in where no submitter is on record: for older objects, and those of other controllers."""
    return work.metadata.annotations.get(SUBMITTED_BY) or work.metadata.namespace
