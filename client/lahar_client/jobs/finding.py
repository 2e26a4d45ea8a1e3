"""From the names that a user types to jobs, their groups and their pods."""

from collections.abc import Iterable, Sequence

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.kinds import DEVICE_CLASS, JOB, POD, POD_GROUP, QUEUE, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE
from lahar_api.pod import Pod
from lahar_api.queue import Queue
from lahar_api.replicas import group_name
from lahar_client.connection import Connection, NotFound, if_allowed, if_available
from lahar_client.views.claimed_gpus import NO_CLAIMS, ClaimedGpus, claims_in
from lahar_client.views.explanations import Explanation, explain_job

JOB_WORDS = ("job", "jobs", "vcjob", "vj", "job.batch.volcano.sh", JOB.resource)


def bare_name(typed: str) -> str:
    """Take `job/train`, as `submit` and `kubectl -o name` print it, for `train`."""
    word, _, name = typed.partition("/")
    return name if name and word.lower() in JOB_WORDS else typed


async def jobs_named(connection: Connection, names: Sequence[str]) -> list[Job]:
    """All are found before any is acted on, so that a mistyped name changes nothing."""
    bare = dict.fromkeys(map(bare_name, names))
    if other := next((name for name in bare if "/" in name), None):
        raise NotFound(f'job "{other}" not found: a namespace goes after -n, and other kinds than jobs need kubectl')
    return [await connection.require(JOB, name) for name in bare]


def pod_selector(job: Job) -> str:
    return f"{keys.JOB_NAME}={job.metadata.name}"


def owns(job: Job, pod: Pod) -> bool:
    """Pods of an earlier job of that name may still be on their way out."""
    return pod.metadata.controller_uid == job.metadata.uid


async def pods_of(connection: Connection, job: Job) -> list[Pod]:
    return [pod for pod in await connection.all(POD, labels=pod_selector(job)) if owns(job, pod)]


async def queues_of(connection: Connection) -> dict[str, Queue]:
    """They only add their limits on run time, so a user who may not read them goes without."""
    return {queue.key: queue for queue in await if_allowed(connection.all(QUEUE)) or ()}


async def claimed_gpus(connection: Connection, jobs: Iterable[Job] = (), pods: Iterable[Pod] = ()) -> ClaimedGpus:
    """Nothing is read unless one of these has claims."""
    templates = (task.template for job in jobs for task in job.spec.tasks)
    if not (any(map(claims_in, templates)) or any(pod.spec.resource_claims for pod in pods)):
        return NO_CLAIMS
    return ClaimedGpus(
        await if_available(connection.all(RESOURCE_CLAIM_TEMPLATE)) or (),
        await if_available(connection.all(RESOURCE_CLAIM)) or (),
        await if_available(connection.all(DEVICE_CLASS)) or (),
    )


async def explained(connection: Connection, job: Job) -> Explanation:
    group = await if_allowed(connection.find(POD_GROUP, group_name(job)))
    pods = await if_allowed(pods_of(connection, job)) or ()
    return explain_job(job, group, pods, await queues_of(connection), await claimed_gpus(connection, [job]))
