"""How a Job stands, or the gang of another workload."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD, POD_GROUP, Kind
from lahar_api.meta import Model, Object, key_of
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.replicas import group_key
from lahar_api.run_times import running_estimate
from lahar_client.views.claimed_gpus import NO_CLAIMS, ClaimedGpus
from lahar_client.views.explanations import Explanation, explain_group, explain_job
from lahar_client.views.troubles import RESTARTED, Trouble, in_brief
from lahar_dashboard.rows import Row, Standing, id_of, owner_of
from lahar_kube.store import Index, Store

Gang = Job | PodGroup

# A kubelet forgets a container's crashes once it has run this long.
_RECOVERY_SECONDS = 600
_CAUSES_IN_PODS = ("PodFailed", "PodCrashLooping", "PodCannotStart")
_STANDINGS: dict[str, Standing] = {
    "Pending": "waiting",
    "Inqueue": "waiting",
    "Restarting": "waiting",
    "Running": "running",
    "Completing": "running",
    "Unknown": "troubled",
    "Completed": "completed",
    "Failed": "failed",
}
_BY_GROUP = Index(POD, lambda pod: [key_of(pod.metadata.namespace, pod.group_name)])


class Condition(Model, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class BatchJobStatus(Model, frozen=True):
    conditions: tuple[Condition, ...] = ()


class BatchJob(Object, frozen=True):
    status: BatchJobStatus = BatchJobStatus()


BATCH_JOB = Kind("batch/v1", "Job", "jobs", BatchJob)


def pods_of(store: Store, gang: Gang) -> list[Pod]:
    if isinstance(gang, PodGroup):
        return list(store.find(_BY_GROUP, gang.key))
    return list(store.owned_by(POD, gang.metadata.uid))


def gang_id_of(pod: Pod) -> str:
    """Empty for a pod that is in no gang."""
    if key := JOB.controller_key(pod):
        return id_of(JOB, key)
    return pod.group_name and id_of(POD_GROUP, key_of(pod.metadata.namespace, pod.group_name))


def standing_of(phase: str) -> Standing:
    return _STANDINGS.get(phase, "stopped")


def explain(store: Store, gang: Gang, queues: Mapping[str, Queue], claimed: ClaimedGpus = NO_CLAIMS) -> Explanation:
    pods = pods_of(store, gang)
    if isinstance(gang, PodGroup):
        return explain_group(gang, pods, queues, claimed)
    return explain_job(gang, store.get(POD_GROUP, group_key(gang)), pods, queues, claimed)


def gang_row(store: Store, gang: Gang, queues: Mapping[str, Queue], claimed: ClaimedGpus, now: float) -> Row:
    found = explain(store, gang, queues, claimed)
    row = Row(
        id=f"{found.kind}/{gang.key}",
        uid=found.uid,
        kind=found.kind,
        name=found.name,
        namespace=found.namespace,
        user=found.user,
        created=gang.metadata.created,
        phase=found.phase,
        standing=standing_of(found.phase),
        queue=found.queue,
        owner=owner_of(gang),
        progress=(found.pods.running, found.pods.total),
        gpus=found.gpus,
        cause=found.cause,
        message=found.message,
        remedy=found.remedy,
        expected_start=found.estimated_start.timestamp() if found.estimated_start else None,
    )
    if row.standing in ("waiting", "running"):
        row = _with_times(_with_trouble(row, found, now), found, gang, store, now)
    if isinstance(gang, PodGroup) and (owner := row.owner):
        row = replace(row, kind=owner.kind, name=owner.name, owner=None, aliases=frozenset({found.name, *found.names}))
        if batch_job := _batch_job_of(store, gang):
            row = _as_kubernetes_has_it(replace(row, owner=owner_of(batch_job)), batch_job)
    return row


def is_current(trouble: Trouble, now: float) -> bool:
    """A container in a crash loop runs now and then, and must not look healthy for those moments."""
    if trouble.reason != RESTARTED:
        return True
    return trouble.exit_time is not None and now - trouble.exit_time.timestamp() < _RECOVERY_SECONDS


def _with_trouble(row: Row, found: Explanation, now: float) -> Row:
    if found.cause in _CAUSES_IN_PODS:
        return replace(row, standing="troubled")
    if found.phase != "Running" or not (trouble := next((t for t in found.troubles if is_current(t, now)), None)):
        return row
    message = in_brief(trouble) + (f". {found.cause}: {found.message}" if found.message else "")
    return replace(row, standing="troubled", cause=trouble.reason, message=message)


def _with_times(row: Row, found: Explanation, gang: Gang, store: Store, now: float) -> Row:
    """As the scheduler expects: a gang ends with its estimate or with its maximum run time, whichever comes first."""
    estimate = running_estimate(gang, None) if isinstance(gang, Job) else running_estimate(None, gang)
    left = found.seconds_left(now)
    if found.phase == "Running":
        started, counted_from = found.since.timestamp() if found.since else _first_start(pods_of(store, gang)), now
    elif row.expected_start:
        started = counted_from = row.expected_start
    else:
        return row
    ends = [started + estimate] if started and estimate else []
    ends += [] if left is None else [counted_from + left]
    return replace(row, expected_end=min(ends, default=None))


def _first_start(pods: Sequence[Pod]) -> float | None:
    starts = (pod.status.start_time for pod in pods if not pod.finished)
    return min((start.timestamp() for start in starts if start), default=None)


def _batch_job_of(store: Store, group: PodGroup) -> BatchJob | None:
    job = store.get(BATCH_JOB, BATCH_JOB.controller_key(group) or "")
    return job if job and job.metadata.uid == group.metadata.controller_uid else None


def _as_kubernetes_has_it(row: Row, job: BatchJob) -> Row:
    """Only the Job knows whether it will try again, and it may have deleted the pods that failed."""
    holding = {each.type: each for each in job.status.conditions if each.status == "True"}
    over = replace(row, cause="", message="", remedy="", expected_start=None, expected_end=None)
    if failed := holding.get("Failed") or holding.get("FailureTarget"):
        own = row.message if row.cause in _CAUSES_IN_PODS else ""
        message = "; ".join(filter(None, (failed.message, own)))
        return replace(over, phase="Failed", standing="failed", cause=failed.reason, message=message)
    if "Complete" in holding or "SuccessCriteriaMet" in holding:
        return replace(over, phase="Completed", standing="completed")
    if "Suspended" in holding:
        return replace(over, phase="Suspended", standing="stopped")
    if row.standing in ("failed", "completed"):  # It is between two pods.
        return replace(row, phase="Running", standing="troubled" if row.standing == "failed" else "running")
    return row
