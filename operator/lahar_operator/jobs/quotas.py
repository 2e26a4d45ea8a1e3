"""Jobs that each hold a part of a ResourceQuota would wait for each other for ever, so all but one give way."""

from collections.abc import Iterator

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, RESOURCE_QUOTA
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import Amounts, add_to, format_amount, parse_amounts
from lahar_api.replicas import group_key
from lahar_api.requests import quota_usage
from lahar_kube.store import Index, Store
from lahar_operator.jobs.attempt import Attempt
from lahar_operator.jobs.supply import Why

QUOTA_EXCEEDED = "QuotaExceeded"

OVER_QUOTA = Index(JOB, lambda job: (job.metadata.namespace,) if job.status.state.reason == QUOTA_EXCEEDED else ())
_UNSCOPED = Index(RESOURCE_QUOTA, lambda quota: (quota.metadata.namespace,) if quota.covers_all_pods else ())


def cause_to_give_way(job: Job, attempt: Attempt, store: Store) -> Why | None:
    """Return why the job must hold no pods. The oldest that the quota could take whole keeps what it gets."""
    if not (_waits(job) and _cannot_start(job, attempt)):
        return None
    rest = _minimum(job, store)
    for pod in attempt.pods:
        add_to(rest, quota_usage(pod), -1)
    if not (shortage := _shortage(job, rest, store, counting_use=True)):
        return None
    age = job.metadata.created, job.key
    older = (each for each in _rivals(job, store) if (each.metadata.created, each.key) < age)
    is_alone = next(_rivals(job, store), None) is None
    if is_alone or (_could_fit(job, store) and not any(_could_fit(each, store) for each in older)):
        return None
    return Why(QUOTA_EXCEEDED, f"{shortage}; it makes no pods until there is room for its whole minAvailable")


def has_room_for(job: Job, group: PodGroup, store: Store) -> bool:
    """Whether the quotas, as they last showed, could take the job's whole minimum on top of what they count."""
    if not store.find(_UNSCOPED, job.metadata.namespace):
        return True
    return not _shortage(job, parse_amounts(group.spec.min_resources), store, counting_use=True)


def _rivals(job: Job, store: Store) -> Iterator[Job]:
    """Thousands of jobs can wait for one quota, and each of them asks every few seconds. The first mostly decides."""
    return (each for each in store.find(OVER_QUOTA, job.metadata.namespace) if each.key != job.key and _waits(each))


def _waits(job: Job) -> bool:
    return (job.status.state.phase, job.status.state.reason) == ("Pending", QUOTA_EXCEEDED)


def _cannot_start(job: Job, attempt: Attempt) -> bool:
    """With `dependsOn` or finished pods, a part of the minimum is enough to go on."""
    return (
        len(attempt.pods) < job.spec.minimum
        and not any(task.dependencies for task in job.spec.tasks)
        and not any(ledger.succeeded or ledger.failed for ledger in attempt.ledgers.values())
        and not any(pod.spec.node_name for pod in attempt.pods)
    )


def _could_fit(job: Job, store: Store) -> bool:
    return not _shortage(job, _minimum(job, store), store, counting_use=False)


def _minimum(job: Job, store: Store) -> Amounts:
    group = store.get(POD_GROUP, group_key(job))
    return parse_amounts(group.spec.min_resources) if group else {}


def _shortage(job: Job, needed: Amounts, store: Store, *, counting_use: bool) -> str:
    for quota in sorted(store.find(_UNSCOPED, job.metadata.namespace), key=lambda each: each.key):
        used = parse_amounts(quota.status.used) if counting_use else {}
        for name, hard in sorted(parse_amounts(quota.status.hard).items()):
            if needed.get(name, 0) > max(0, hard - used.get(name, 0)):
                return f"exceeded quota: {quota.metadata.name}, limited: {name}={format_amount(name, hard)}"
    return ""
