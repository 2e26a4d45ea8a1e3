"""Parts of an explanation as text for people."""

from lahar_client.views.explanations import Explanation


def in_short(job: Explanation) -> str:
    return f"job {job.name} is {job.phase}" + (f": {job.message}" if job.message else "")
