"""What a Pending or Running job says about itself in `status.state`."""

from collections.abc import Sequence

from lahar_api.hold_ups import NODE_UNREACHABLE, with_hold_up
from lahar_api.job import Job
from lahar_api.job_status import BACK_OFF, REFUSED, JobStatus
from lahar_api.kinds import CLAIM, JOB, POD, POD_GROUP
from lahar_api.pod import Pod
from lahar_kube.changes import Create, Delete, DeleteOwned, Ensure, Event
from lahar_operator.jobs.progress import Progress, first_failure
from lahar_operator.jobs.shared_objects import is_dispensable
from lahar_operator.jobs.supply import Supply, Why
from lahar_operator.reconciling import Refusal

_LONGEST_MESSAGE = 1024


def cause_of(progress: Progress, supply: Supply, stuck: Sequence[Pod]) -> Why:
    """Return the first of: what keeps pods from being made, or placed; what is about to happen; what has happened."""
    job, state = progress.job, progress.job.status.state
    if refusals := _refused_creations(supply.context.refusals):
        return _describe(refusals[0])
    if supply.blocked:
        return supply.blocked
    if supply.creates and state.reason in REFUSED:
        return Why(state.reason, state.message)  # It stands until the next try shows otherwise.
    if stuck:
        return Why(NODE_UNREACHABLE, with_hold_up("", stuck))
    if progress.group and (wait := progress.group.status.waiting):
        return Why(wait.cause, wait.message + "; further replicas get pods as these get nodes" * supply.is_limited)
    failure = first_failure(job, progress.attempt)
    if held := supply.held_back:
        return Why(held.reason, f"{held.message}; {failure}") if failure else held
    if timer := next((timer for timer in progress.timers if timer.event != "PodPending"), None):
        return Why(timer.event, f"{timer.describe(job)}, due at {timer.due:%Y-%m-%dT%H:%M:%SZ}")
    if failure:
        return Why("PodFailed", failure)
    return _last_mishap(progress.status)


def _last_mishap(status: JobStatus) -> Why:
    restarted = next((each.last_transition_time for each in status.conditions if each.status == "Restarting"), None)
    evicted = status.evictions.last_time if status.evictions else None
    if status.evictions and evicted and not (status.last_restart and restarted and restarted >= evicted):
        return Why("PodEvicted", f"{status.evictions.message}; evicted pods are made again")
    return Why("Restarted", status.last_restart) if status.last_restart else Why("", "")


def warnings_for(cause: Why, progress: Progress, supply: Supply) -> list[Event]:
    """Return the event for a cause of waiting that is new."""
    job, group = progress.job, progress.group
    if cause.reason == job.status.state.reason:
        return []
    if refusals := _refused_creations(supply.context.refusals):
        by_kind: dict[object, str] = {POD: "FailedCreate", POD_GROUP: "PodGroupError", CLAIM: "PVCError"}
        reason = by_kind.get(refusals[0].change.kind, "PluginError")
    elif cause.reason in (BACK_OFF, NODE_UNREACHABLE):
        reason = cause.reason
    elif supply.blocked:
        reason = "PVCError" if cause.reason == "ClaimMissing" else "FailedCreate"
    elif group and group.status.waiting and progress.status.state.phase == "Pending":
        reason = "PodGroupPending"
    else:
        return []
    return [Event(JOB, job, reason, cause.message, warning=True)]


def other_refusals(job: Job, refusals: Sequence[Refusal]) -> list[Event]:
    """Return an event for the first refused write that was not a creation."""
    for refusal in refusals:
        change = refusal.change
        if not isinstance(change, Create | Ensure):
            failed_write = "PodGroupError" if change.kind is POD_GROUP else "JobStatusError"
            reason = "FailedDelete" if isinstance(change, Delete | DeleteOwned) else failed_write
            return [Event(JOB, job, reason, refusal.message[:_LONGEST_MESSAGE], warning=True)]
    return []


def _refused_creations(refusals: Sequence[Refusal]) -> list[Refusal]:
    """Replies come in any order. The same refusals must give the same message, or each try would write it."""
    refused = (each for each in refusals if isinstance(each.change, Create | Ensure) and not is_dispensable(each))
    return sorted(refused, key=lambda refusal: refusal.message)


def _describe(refusal: Refusal) -> Why:
    message = refusal.message[:_LONGEST_MESSAGE]
    if refusal.reason == "AlreadyExists":
        return Why("NameTaken", message)
    return Why("QuotaExceeded" if "exceeded quota" in message else "CreateRefused", message)
