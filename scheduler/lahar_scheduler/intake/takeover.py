"""What an earlier scheduler decided stands. It is read from a PodGroup's status when that is first seen."""

from lahar_api.podgroup import BELOW_MINIMUM, EVICTED, FIRST_IN_LINE, OVER_SHARE, SCHEDULED, PodGroup, PodGroupStatus
from lahar_scheduler.causes import Cause
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.lifecycle import Eviction, Fit, Lifecycle, Phase, Run

_UNSEEN = "pods went while Lahar was not watching"


def adopt(gang: Gang, group: PodGroup) -> None:
    status, lifecycle = group.status, gang.lifecycle
    scheduled, marks = status.condition(SCHEDULED), {condition.type for condition in status.conditions}
    phase, started_at = Phase.ADMITTED if group.admitted else Phase.PENDING, lifecycle.run.started_at
    if group.admitted and (scheduled or status.phase in ("Running", "Completed")):
        phase = Phase.COMPLETED if status.phase == "Completed" else Phase.STARTED
        since = scheduled.last_transition_time if scheduled else None
        started_at = since.timestamp() if since else group.metadata.created
    lifecycle.restore(phase, Run(started_at), status.succeeded)
    gang.waiting.restore(status.waiting, first_in_line=FIRST_IN_LINE in marks)
    if group.admitted and status.waiting and status.waiting.cause in (Cause.TOO_LARGE, Cause.NO_NODES):
        lifecycle.note_fit(Fit.INFEASIBLE)  # Few such gangs are admitted, so it must count before its first attempt.
    _recall_losses(lifecycle, status)
    if OVER_SHARE in marks:
        lifecycle.note_over_share()


def _recall_losses(lifecycle: Lifecycle, status: PodGroupStatus) -> None:
    scheduled, evicted = status.condition(SCHEDULED), status.condition(EVICTED)
    if evicted and evicted.last_transition_time:
        recorded = Eviction(evicted.last_transition_time.timestamp(), evicted.reason, evicted.message)
        lifecycle.note_eviction(max(recorded, lifecycle.eviction or recorded))
    if scheduled and scheduled.reason == BELOW_MINIMUM and scheduled.last_transition_time:
        lifecycle.note_loss(scheduled.message, replaces=True)
        lifecycle.note_below_minimum(scheduled.last_transition_time.timestamp())
        lifecycle.interrupt()
    elif scheduled:
        lifecycle.note_loss(_UNSEEN)  # Its first attempt clears this, unless it is below its minimum.
