"""What follows from pods that were evicted: who is to blame, what the job records, and how soon it tries again."""

from collections.abc import Sequence

from msgspec.structs import replace

from lahar_api.disruptions import CONTAINERS_LOST, Disruption, disruption_of
from lahar_api.job import Job
from lahar_api.job_status import UNDER_WAY, Evictions, JobStatus
from lahar_api.kinds import NODE
from lahar_api.meta import timestamp
from lahar_api.pod import Pod
from lahar_api.replicas import pod_name
from lahar_kube.store import Store
from lahar_operator.jobs.attempt import Attempt, LifecycleEvent
from lahar_operator.jobs.unreachable import down_since, unreachable_taints

MOST_FAILED_NODES = 16
# The peers of an evicted pod often fail for want of it. For this long, that is not held against the job.
AFTERMATH_SECONDS = 300
LONGEST_BACK_OFF_SECONDS = 60
STREAK_ENDS_SECONDS = 600
UNRECORDED_BACK_OFF_SECONDS = 10

_LONGEST_DETAIL = 600
_UNSEEN = Disruption("Unknown", "it went while Lahar was not watching")
# Somebody wanted the capacity. Every other disruption comes from the node.
_CHOSEN = ("PreemptionByScheduler", "EvictionByEvictionAPI", _UNSEEN.reason)


def assign_blame(job: Job, attempt: Attempt, store: Store, now: float) -> None:
    """Mark the events that are not the job's fault. A pod that somebody simply deleted is not among them."""
    events = [
        each._replace(disruption=cause, blameless=True)
        if each.event == "PodEvicted" and (cause := _cause(each.pod, store))
        else each
        for each in attempt.lifecycle_events
    ]
    if any(each.event == "PodFailed" for each in events):
        is_fresh = any(each.disruption for each in events)
        struck = now if is_fresh else _last_struck(job.status, attempt, store, now)
        events = [
            each._replace(blameless=True)
            if each.event == "PodFailed" and each.pod and (is_fresh or each.pod.metadata.created < struck)
            else each
            for each in events
        ]
    attempt.lifecycle_events = events


def lost_its_node(observed: LifecycleEvent) -> bool:
    return observed.disruption is not None and observed.disruption.reason not in _CHOSEN


def has_lately_lost_a_pod(status: JobStatus, attempt: Attempt, now: float) -> bool:
    return any(each.disruption for each in attempt.lifecycle_events) or bool(_last_evicted(status, now))


def eviction_of(observed: LifecycleEvent) -> str:
    """Say how a pod was evicted, to follow its name."""
    cause, node = observed.disruption, observed.pod.spec.node_name if observed.pod else ""
    if cause is None:
        return "was evicted"
    detail = ": ".join(filter(None, (cause.reason, cause.message[:_LONGEST_DETAIL].strip().rstrip("."))))
    if cause.rejected:
        return f"was refused by node {node} ({detail})"
    return f"was evicted from node {node} ({detail})" if node else f"was evicted ({detail})"


def record(job: Job, evicted: Sequence[LifecycleEvent], now: float) -> Evictions:
    """Return the job's record with these evictions added."""
    before, first = job.status.evictions or Evictions(), evicted[0]
    others = f", and {len(evicted) - 1} more with it" if len(evicted) > 1 else ""
    message = f"Pod {pod_name(job.metadata.name, *first.replica)} {eviction_of(first)}{others}"
    last = before.last_time.timestamp() if before.last_time else 0
    by_kubelets = [each.pod for each in evicted if each.pod and _is_by_kubelet(each.disruption)]
    if not by_kubelets:
        streak = 0
    elif now - last > STREAK_ENDS_SECONDS:
        streak = 1
    else:
        # Pods that were made together are one round, however far apart their ends are reported.
        streak = before.streak + any(pod.metadata.created >= last for pod in by_kubelets)
    return replace(before, count=before.count + len(evicted), message=message, last_time=timestamp(now), streak=streak)


def failed_nodes(status: JobStatus, events: Sequence[LifecycleEvent]) -> tuple[str, ...]:
    """If too many pods fail together, the first are kept: the later ones often only follow from them."""
    pods = [
        each.pod
        for each in events
        if each.pod
        and ((each.event == "PodFailed" and not each.blameless) or (each.disruption and each.disruption.rejected))
    ]
    pods.sort(key=lambda pod: pod.finish_time or 0)
    new = list(dict.fromkeys(pod.spec.node_name for pod in pods if pod.spec.node_name))[:MOST_FAILED_NODES]
    return (*(node for node in status.failed_nodes if node not in new), *new)[-MOST_FAILED_NODES:]


def back_off_ends(status: JobStatus) -> float:
    """Return when pods may be made again. No retry limit ends the rounds with a kubelet that refuses every pod."""
    evictions = status.evictions
    if evictions is None or evictions.last_time is None or evictions.streak < 2:
        return 0
    return evictions.last_time.timestamp() + min(1 << min(evictions.streak - 1, 30), LONGEST_BACK_OFF_SECONDS)


def kept_until(status: JobStatus, doomed: Sequence[Pod]) -> dict[str, float]:
    """Return when those may go that must wait, by name. An old CRD prunes `status.evictions`, so they set the pace."""
    if status.evictions is not None or status.state.phase not in UNDER_WAY:
        return {}
    ended = (pod.metadata for pod in doomed if _is_by_kubelet(disruption_of(pod)))
    return {meta.name: meta.created + UNRECORDED_BACK_OFF_SECONDS for meta in ended}


def _cause(pod: Pod | None, store: Store) -> Disruption | None:
    if pod is None:
        return _UNSEEN
    if disruption := disruption_of(pod, deleted=True):
        return disruption
    if not pod.spec.node_name:
        return None
    node = store.get(NODE, pod.spec.node_name)
    if node is None:
        return Disruption("NodeLost", "the node no longer exists")
    return Disruption("NodeLost", "the node is unreachable") if unreachable_taints(node) else None


def _is_by_kubelet(cause: Disruption | None) -> bool:
    return cause is not None and (cause.rejected or cause.reason in ("TerminationByKubelet", CONTAINERS_LOST.reason))


def _last_struck(status: JobStatus, attempt: Attempt, store: Store, now: float) -> float:
    """Return when the job lately lost a pod, or one of its nodes went down. Otherwise return 0."""
    names = {pod.spec.node_name for pod in attempt.pods if pod.spec.node_name and not pod.finished}
    # The pods of a deleted Node look well until the garbage collector comes, about a minute later.
    times = (down_since(node) if (node := store.get(NODE, name)) else now for name in names)
    return max([_last_evicted(status, now), *times])


def _last_evicted(status: JobStatus, now: float) -> float:
    last = status.evictions.last_time if status.evictions else None
    return last.timestamp() if last and now - last.timestamp() <= AFTERMATH_SECONDS else 0
