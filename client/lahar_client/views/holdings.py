"""What a job asks for and has left: GPUs and time."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from lahar_api import shared_gpus
from lahar_api.job import Job
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import parse_amounts
from lahar_api.queue import Queue, lineage
from lahar_api.requests import pod_requests, requests_in, template_usage
from lahar_api.run_times import max_run_time
from lahar_client.views.claimed_gpus import ClaimedGpus


def gpus_in(amounts: Mapping[str, int]) -> int:
    """Of any maker: `nvidia.com/gpu`, `amd.com/gpu`."""
    return sum(amount for resource, amount in amounts.items() if resource.endswith("/gpu"))


def _asked(requests: Mapping[str, int]) -> int:
    """A part of a shared card counts as one."""
    return gpus_in(requests) + requests.get(shared_gpus.NUMBER, 0)


def gpus_of_job(job: Job, claimed: ClaimedGpus) -> int:
    with suppress(ValueError):  # A malformed job gets no pods, and its status says so.
        each = (task.replicas * _asked(requests_in(dict(template_usage(task.template)))) for task in job.spec.tasks)
        return sum(each) + claimed.of_job(job)
    return 0


def gpus_of_group(group: PodGroup, pods: Sequence[Pod], claimed: ClaimedGpus) -> int:
    """Some controllers make their pods only once the gang is admitted."""
    least = 0
    with suppress(ValueError):
        least = _asked(requests_in(parse_amounts(group.spec.min_resources)))
    return max(least, gpus_of_pods([pod for pod in pods if not pod.finished], claimed))


def gpus_of_pods(pods: Sequence[Pod], claimed: ClaimedGpus) -> int:
    return sum(_asked(pod_requests(pod)) for pod in pods) + claimed.of_pods(pods)


def seconds_allowed(job: Job, queues: Mapping[str, Queue]) -> int | None:
    """What was left of its maximum run time when it entered its phase."""
    limit = max_run_time(job, list(lineage(job.spec.queue, queues.get).values()))
    return max(0, int(limit[0]) - job.status.seconds_run) if limit and not job.finished else None
