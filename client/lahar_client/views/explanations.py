"""How a job stands and why. The findings are the scheduler's and the job controller's; none is guessed here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec

from lahar_api.disruptions import disruption_of
from lahar_api.hold_ups import hold_up_in
from lahar_api.job import Job
from lahar_api.job_status import BACK_OFF
from lahar_api.kinds import BATCH_JOB
from lahar_api.meta import Object
from lahar_api.people import holder_of, person_of
from lahar_api.pod import Pod
from lahar_api.podgroup import EVICTED, PodGroup, Wait
from lahar_api.queue import Queue, lineage
from lahar_client.views.claimed_gpus import NO_CLAIMS, ClaimedGpus
from lahar_client.views.holdings import gpus_of_group, gpus_of_job, gpus_of_pods, seconds_allowed
from lahar_client.views.troubles import CRASH_LOOP, RESTARTED, Trouble, in_brief, troubles_of

_MOST_TROUBLES = 10
_HELD = "Held"
_ACTIVE = ("", "Pending", "Running")

# The job controller's causes of waiting. These keep pods from being made, so they go before the scheduler's.
_BLOCKS = {
    "QuotaExceeded": "Wait for pods in the namespace to finish, or raise the quota.",
    "ClaimMissing": "Create the PersistentVolumeClaim.",
    "NameTaken": "Delete the object that has the name, or rename the job.",
    "CreateRefused": "Mend what the API server objects to. It is tried again.",
    BACK_OFF: "Mend or cordon the node, or mend what its kubelet objects to. It is tried again.",
}
_DEPENDENCY = "WaitingForTask"
_UNSEEN = Wait("NotPickedUp", "Lahar has not looked at it yet", "If this lasts, check that Lahar is running.")
_UNREPORTED = Wait("Starting", "its status is not written yet", _UNSEEN.remedy)


class PodCounts(msgspec.Struct, frozen=True):
    total: int
    minimum: int
    pending: int
    running: int
    succeeded: int
    failed: int


class Eviction(msgspec.Struct, frozen=True):
    time: datetime
    message: str  # By whom and why.


class Explanation(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Its JSON is what `-o json` promises."""

    kind: str
    namespace: str
    name: str
    queue: str
    phase: str
    created: datetime | None
    since: datetime | None  # When it entered the phase.
    pods: PodCounts
    retries: int = 0  # As the status counts them, with the one that was refused when none were left.
    restarts: int = 0  # Those that took place.
    waiting: bool  # Whether any pod waits; also elastic ones of a running job.
    cause: str
    message: str
    remedy: str
    estimated_start: datetime | None
    troubles: tuple[Trouble, ...]  # The first few.
    trouble_count: int = 0
    uid: str
    user: str
    gpus: int
    seconds_allowed: int | None = None  # Of its maximum run time, as of `since`. Only phase Running uses them up.
    below_minimum_since: datetime | None = None  # From then on they are used up too.
    eviction: Eviction | None = None  # The latest, also after its pods have gone.
    warnings: tuple[str, ...] = ()  # About its queue and those above, while it waits.
    owner: str = ""  # Of a PodGroup, as kind/name.

    @property
    def title(self) -> str:
        """What a user knows it by."""
        return self.name if self.kind == "Job" else self.owner or f"{self.kind.lower()}/{self.name}"

    @property
    def names(self) -> set[str]:
        return {self.title, f"{self.kind.lower()}/{self.name}"}

    def seconds_left(self, now: float) -> int | None:
        if self.seconds_allowed is None:
            return None
        since = self.since if self.phase == "Running" else self.below_minimum_since
        running = max(0, now - since.timestamp()) if since else 0
        return max(0, self.seconds_allowed - int(running))


def owner_of(owned: Object) -> str:
    """As kubectl takes it. Kubernetes' own Job has its group, because `job/` is a vcjob here."""
    owner = owned.metadata.controller or next(iter(owned.metadata.owner_references), None)
    return f"{owner.kind.lower()}{'.batch' * BATCH_JOB.is_target_of(owner)}/{owner.name}" if owner else ""


def explain_job(
    job: Job,
    group: PodGroup | None,
    pods: Sequence[Pod] = (),
    queues: Mapping[str, Queue] | None = None,
    claimed: ClaimedGpus = NO_CLAIMS,
) -> Explanation:
    """The group is the one named `replicas.group_name(job)`. Without pods there are no troubles."""
    meta, status, state = job.metadata, job.status, job.status.state
    wait = hold_up_in(state.message) or (_wait_of(job, group, pods) if state.phase in _ACTIVE else None)
    troubles = troubles_of(pods)
    # The job controller knows of pods that have failed or were evicted, and what its policies do about them.
    unfinished = troubles_of(pod for pod in pods if not pod.finished) if troubles and state.phase in _ACTIVE else ()
    finding = wait or _mishap(unfinished, meta.namespace) or Wait(state.reason, state.message)
    pending = status.pending if state.phase else sum(pod.status.phase == "Pending" for pod in pods)
    if state.phase == "Aborted":
        finding = Wait(state.reason, state.message, f"To start it again: lahar resume {meta.name} -n {meta.namespace}")
    if (holder := holder_of(job)) and finding.cause != _HELD and not job.finished:
        # The scheduler names a hold only once that is what keeps the job from starting.
        message = "; ".join(filter(None, (finding.message, f"held by {holder}, so it will not start anew")))
        remedy = finding.remedy or f"To end the hold: lahar release {meta.name} -n {meta.namespace}"
        finding = msgspec.structs.replace(finding, message=message, remedy=remedy)
    return Explanation(
        kind="Job",
        namespace=job.metadata.namespace,
        name=job.metadata.name,
        queue=job.spec.queue,
        phase=state.phase or "Pending",
        created=job.metadata.creation_timestamp,
        since=state.last_transition_time or job.metadata.creation_timestamp,
        pods=PodCounts(job.spec.replicas, job.spec.minimum, pending, status.running, status.succeeded, status.failed),
        retries=status.retry_count,
        restarts=status.retry_count - (status.retry_count >= max(job.spec.max_retry, 1)),
        waiting=wait is not None,
        cause=finding.cause,
        message=finding.message,
        remedy=finding.remedy,
        estimated_start=finding.estimated_start,
        troubles=tuple(troubles[:_MOST_TROUBLES]),
        trouble_count=len(troubles),
        uid=job.metadata.uid,
        user=person_of(job),
        gpus=gpus_of_job(job, claimed),
        seconds_allowed=seconds_allowed(job, queues or {}),
        below_minimum_since=status.below_minimum_since,
        eviction=_last_eviction(job, group),
        warnings=_warnings(job.spec.queue, queues or {}) if wait else (),
    )


def explain_group(
    group: PodGroup,
    pods: Sequence[Pod] = (),
    queues: Mapping[str, Queue] | None = None,
    claimed: ClaimedGpus = NO_CLAIMS,
) -> Explanation:
    wait = group.status.waiting or (_wait_of_pods(pods) if group.status.phase or _any_placed(pods) else _UNSEEN)
    found = _explain_pods(group, _phase_of(group, pods), group.spec.queue, group.spec.min_member, wait, pods, claimed)
    warnings = _warnings(group.spec.queue, queues or {}) if wait else ()
    return msgspec.structs.replace(found, eviction=_last_eviction(None, group), warnings=warnings)


def explain_pod(pod: Pod, group: PodGroup | None, claimed: ClaimedGpus = NO_CLAIMS) -> Explanation:
    unplaced = not (pod.spec.node_name or pod.finished)
    wait = (group.status.waiting if group and unplaced else None) or _wait_of_pods([pod])
    found = _explain_pods(pod, pod.status.phase, group.spec.queue if group else "", 1, wait, [pod], claimed)
    return msgspec.structs.replace(found, user=person_of(group or pod))


def _last_eviction(job: Job | None, group: PodGroup | None) -> Eviction | None:
    """A Job's record outlives its PodGroup, but only the group's tells of a release."""
    found = []
    if job and (record := job.status.evictions) and record.last_time:
        found.append(Eviction(record.last_time, record.message))
    if group and (condition := group.status.condition(EVICTED)) and condition.last_transition_time:
        found.append(Eviction(condition.last_transition_time, condition.message))
    return max(found, key=lambda each: each.time, default=None)


def _warnings(name: str, queues: Mapping[str, Queue]) -> tuple[str, ...]:
    above = lineage(name, queues.get).values()
    return tuple(f"queue {queue.key}: {warning}" for queue in above for warning in queue.status.warnings)


def _wait_of(job: Job, group: PodGroup | None, pods: Sequence[Pod]) -> Wait | None:
    state = job.status.state
    if not state.phase:  # In a burst, a job gets its group and its pods before its status.
        return (group.status.waiting or _wait_of_pods(pods) or _UNREPORTED) if group else _UNSEEN
    if state.reason in _BLOCKS:
        return Wait(state.reason, state.message, _BLOCKS[state.reason])
    if group and (wait := group.status.waiting):
        adds_to_it = state.reason == wait.cause and state.message.startswith(f"{wait.message}; ")
        return msgspec.structs.replace(wait, message=state.message) if adds_to_it else wait
    if state.reason == _DEPENDENCY:
        return Wait(state.reason, state.message, "Its pods are made as soon as those are ready or have succeeded.")
    if state.phase == "Pending":
        return _wait_of_pods(pods) or Wait(state.reason or "Starting", state.message or "its pods have not started yet")
    return None


def _any_placed(pods: Sequence[Pod]) -> bool:
    return any(pod.spec.node_name for pod in pods)


def _wait_of_pods(pods: Sequence[Pod]) -> Wait | None:
    """For when the gang has no finding: its pods are placed already, or are another scheduler's to place."""
    pending = [pod for pod in pods if pod.status.phase == "Pending" and not pod.metadata.deleting]
    for pod in (pod for pod in pending if not pod.spec.node_name):
        condition = pod.condition("PodScheduled")
        if condition and condition.message:
            return Wait("Unscheduled", f"pod {pod.metadata.name}: {condition.message}")
        return Wait("Unscheduled", f"scheduler {pod.spec.scheduler_name} has not placed pod {pod.metadata.name} yet")
    if pending and (mishap := _mishap(troubles_of(pending), pending[0].metadata.namespace)):
        return Wait("PodCannotStart", mishap.message, mishap.remedy)
    return Wait("Starting", f"placed pods that are still starting: {len(pending)}") if pending else None


def _explain_pods(
    subject: PodGroup | Pod,
    phase: str,
    queue: str,
    minimum: int,
    wait: Wait | None,
    pods: Sequence[Pod],
    claimed: ClaimedGpus,
) -> Explanation:
    counts = Counter(pod.status.phase for pod in pods if not (pod.finished and disruption_of(pod)))
    troubles = troubles_of(pods)
    # A workload may have replaced the pods that have failed.
    telling = troubles if phase == "Failed" else troubles_of(pod for pod in pods if not pod.finished)
    finding = wait or _mishap(telling, subject.metadata.namespace) or Wait()
    return Explanation(
        kind=type(subject).__name__,
        namespace=subject.metadata.namespace,
        name=subject.metadata.name,
        queue=queue,
        phase=phase,
        created=subject.metadata.creation_timestamp,
        since=None,
        pods=PodCounts(len(pods), minimum, *(counts[each] for each in ("Pending", "Running", "Succeeded", "Failed"))),
        waiting=wait is not None,
        cause=finding.cause,
        message=finding.message,
        remedy=finding.remedy,
        estimated_start=finding.estimated_start,
        troubles=tuple(troubles[:_MOST_TROUBLES]),
        trouble_count=len(troubles),
        uid=subject.metadata.uid,
        user=person_of(subject),
        gpus=gpus_of_group(subject, pods, claimed) if isinstance(subject, PodGroup) else gpus_of_pods(pods, claimed),
        owner=owner_of(subject) if isinstance(subject, PodGroup) else "",
    )


def _mishap(troubles: Sequence[Trouble], namespace: str) -> Wait | None:
    """Name the first pod that is in trouble now."""
    if not troubles or (trouble := troubles[0]).reason == RESTARTED:
        return None
    message, target = in_brief(trouble), f"{trouble.pod} -n {namespace}"
    if trouble.exit_code is None or (trouble.waits and trouble.reason != CRASH_LOOP):
        cause = "PodCannotStart" if trouble.waits else "PodFailed"
        return Wait(cause, message, f"For the kubelet's words: kubectl describe pod {target}")
    cause = "PodCrashLooping" if trouble.waits or trouble.restarts else "PodFailed"
    return Wait(cause, message, f"For its output: kubectl logs {target} -c {trouble.container}")


def _phase_of(group: PodGroup, pods: Sequence[Pod]) -> str:
    """A PodGroup is Completed once its pods have ended, however they did. Earlier failures were retried."""
    if group.status.phase != "Completed":
        return group.status.phase or "Pending"
    last = max(pods, key=lambda pod: (pod.finish_time or 0, pod.status.phase == "Failed"), default=None)
    failed = last.status.phase == "Failed" if last else group.status.failed and not group.status.succeeded
    return "Failed" if failed else "Completed"
