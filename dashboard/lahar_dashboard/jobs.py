"""The list of jobs: filtered here and sent a page at a time, so that its length costs the browser nothing."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import msgspec

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD, POD_GROUP
from lahar_api.meta import Json, key_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.replicas import group_key
from lahar_client.views.explanations import Explanation, explain_group, explain_job
from lahar_client.views.queue_tree import QueueView
from lahar_kube.store import Index, Store

PAGE_SIZE = 50

_STANDINGS = {
    **dict.fromkeys(("Pending", "Inqueue", "Restarting"), "waiting"),
    **dict.fromkeys(("Running", "Completing", "Unknown"), "running"),
    "Completed": "completed",
    "Failed": "failed",
}
_BY_GROUP = Index(POD, lambda pod: [key_of(pod.metadata.namespace, pod.group_name)])


class Choice(msgspec.Struct, frozen=True):
    """What the user has picked on the page."""

    search: str = ""
    standing: str = ""
    queue: str = ""
    page: Annotated[int, msgspec.Meta(ge=0)] = 0
    job: str = ""  # kind/namespace/name


def all_jobs(store: Store) -> list[Explanation]:
    """Return Jobs, and the PodGroups of other workloads: the unfinished first, and then the newest first."""
    groups = (group for group in store.all(POD_GROUP) if not JOB.is_target_of(group.metadata.controller))
    subjects: list[Job | PodGroup] = [*store.all(JOB), *groups]
    subjects.sort(key=lambda subject: (-subject.metadata.created, subject.key))
    jobs = (explain(store, subject) for subject in subjects)
    return sorted(jobs, key=lambda job: standing_of(job) not in ("waiting", "running"))


def explain(store: Store, subject: Job | PodGroup) -> Explanation:
    pods = pods_of(store, subject)
    if isinstance(subject, PodGroup):
        return explain_group(subject, pods)
    return explain_job(subject, store.get(POD_GROUP, group_key(subject)), pods)


def pods_of(store: Store, subject: Job | PodGroup) -> list[Pod]:
    if isinstance(subject, PodGroup):
        return list(store.find(_BY_GROUP, subject.key))
    return list(store.owned_by(POD, subject.metadata.uid))


def standing_of(job: Explanation) -> str:
    return _STANDINGS.get(job.phase, "stopped")


def row_of(job: Explanation) -> Json:
    fields: Json = msgspec.to_builtins(job)
    return fields | {"id": f"{job.kind}/{job.namespace}/{job.name}", "standing": standing_of(job)}


def page_of(jobs: Sequence[Explanation], queues: Sequence[QueueView], choice: Choice) -> Json:
    """The counts leave out the choice of a standing, so that they tell what each would show."""
    if choice.queue:
        within = _subtree(queues, choice.queue)
        jobs = [job for job in jobs if job.queue in within]
    if words := choice.search.casefold().split():
        jobs = [job for job in jobs if _mentions(job, words)]
    counts = Counter(map(standing_of, jobs))
    if choice.standing:
        jobs = [job for job in jobs if standing_of(job) == choice.standing]
    page = min(choice.page, max(len(jobs) - 1, 0) // PAGE_SIZE)
    first = page * PAGE_SIZE
    rows = [row_of(job) for job in jobs[first : first + PAGE_SIZE]]
    return {"counts": dict(counts), "matching": len(jobs), "page": page, "first": first, "rows": rows}


def _subtree(queues: Sequence[QueueView], top: str) -> set[str]:
    names = {top}
    for queue in queues:  # Parents come first.
        if queue.parent in names:
            names.add(queue.name)
    return names


def _mentions(job: Explanation, words: Sequence[str]) -> bool:
    text = f"{job.namespace}/{job.name} {job.queue} {job.phase} {job.cause} {job.message}".casefold()
    return all(word in text for word in words)
