"""Chooses jobs, and the gangs of other workloads, and says how each stands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, QUEUE
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.replicas import group_key
from lahar_client.connection import Connection, if_allowed
from lahar_client.jobs.finding import claimed_gpus, queues_of
from lahar_client.views.claimed_gpus import NO_CLAIMS, ClaimedGpus
from lahar_client.views.explanations import Explanation, explain_group, explain_job

PODS_OF_OTHERS = f"!{keys.JOB_NAME}"  # A label selector.


@dataclass(frozen=True)
class Choice:
    """What is empty does not narrow it."""

    names: frozenset[str] = frozenset()
    queue: str = ""
    user: str = ""
    labels: str = ""  # The API server applies these.

    def among(self, views: Iterable[Explanation]) -> list[Explanation]:
        chosen = (
            view
            for view in views
            if self.queue in ("", view.queue)
            and self.user in ("", view.user)
            and (not self.names or self.names & view.names)
        )
        return sorted(chosen, key=lambda view: (view.namespace, view.title))

    async def check(self, connection: Connection, views: Sequence[Explanation]) -> None:
        """A mistyped job or queue must not pass for one that has nothing to show."""
        if missing := sorted(self.names.difference(*(view.names for view in views))):
            raise await connection.not_found(JOB, missing[0])
        if self.queue and not any(view.queue == self.queue for view in views):
            await if_allowed(connection.require(QUEUE, self.queue))


async def read_jobs(connection: Connection, labels: str) -> tuple[list[Explanation], list[PodGroup]]:
    """Also return every PodGroup that was read for them."""
    jobs, groups = await connection.all(JOB, labels=labels), await if_allowed(connection.all(POD_GROUP)) or []
    return job_views(jobs, groups, await queues_of(connection), await claimed_gpus(connection, jobs)), groups


def job_views(
    jobs: Iterable[Job], groups: Iterable[PodGroup], queues: Mapping[str, Queue], claimed: ClaimedGpus = NO_CLAIMS
) -> list[Explanation]:
    by_key = {group.key: group for group in groups}
    return [explain_job(job, by_key.get(group_key(job)), (), queues, claimed) for job in jobs]


def other_gangs(groups: Iterable[PodGroup]) -> list[PodGroup]:
    return [group for group in groups if not JOB.is_target_of(group.metadata.controller)]


def gang_views(groups: Iterable[PodGroup], pods: Iterable[Pod], claimed: ClaimedGpus = NO_CLAIMS) -> list[Explanation]:
    members = defaultdict(list)
    for pod in pods:
        members[key_of(pod.metadata.namespace, pod.group_name)].append(pod)
    return [explain_group(group, members[group.key], claimed=claimed) for group in groups]
