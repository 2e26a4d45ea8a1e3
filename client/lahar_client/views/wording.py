"""Parts of an explanation as text for people."""

from lahar_client.views.explanations import Explanation, Trouble


def in_short(job: Explanation) -> str:
    return f"job {job.name} is {job.phase}" + (f": {job.message}" if job.message else "")


def trouble_in_words(trouble: Trouble) -> str:
    place = f"{trouble.pod} on node {trouble.node}" if trouble.node else trouble.pod
    container = f"container {trouble.container}" if trouble.container else ""
    if trouble.exit_code is not None:
        what = f"{container} exited with code {trouble.exit_code} ({trouble.reason})"
    else:
        what = f"{container} is in {trouble.reason}" if container else trouble.reason
    return ": ".join(filter(None, (place, what, trouble.message)))
