"""A PodGroup's status, from its gang."""

from msgspec.structs import replace

from lahar_api.meta import timestamp
from lahar_api.podgroup import (
    BELOW_MINIMUM,
    EVICTED,
    FIRST_IN_LINE,
    OVER_SHARE,
    SCHEDULED,
    PodGroupCondition,
    PodGroupStatus,
)
from lahar_scheduler.causes import Cause
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.network import Topology
from lahar_scheduler.state.pod_states import BOUND, FAILED, GATED, RUNNING, SPENT, SUCCEEDED

SCHEDULED_REASON = "tasks in gang are ready to be scheduled"

_NO_STATUS = PodGroupStatus()
_REASONS = {Cause.MISSING_PODS.value: "NotEnoughTasks", Cause.MISSING_TASK_PODS.value: "NotEnoughPodsOfTask"}


def status_of(gang: Gang, before: PodGroupStatus, now: float) -> PodGroupStatus:
    states, wait = gang.members.states, gang.waiting.reason
    # Pods that are only on their way out will be replaced: that is no failure to schedule.
    short = not (gang.ready and gang.lifecycle.admitted and not gang.starting) or not (
        gang.members.placed or gang.members.finished
    )
    replacing = gang.members.terminating and wait is not None and wait.cause in _REASONS
    unschedulable = short and wait is not None and not replacing and not gang.lifecycle.completed
    conditions = {condition.type: condition for condition in before.conditions}

    def set_condition(kind: str, is_true: bool, reason: str, message: str = "") -> None:
        old = conditions.get(kind)
        if old and (old.status, old.reason, old.message) == (str(is_true), reason, message):
            return
        since = old.last_transition_time if old and old.status == str(is_true) else timestamp(now)
        conditions[kind] = PodGroupCondition(kind, str(is_true), f"{now:.6f}", since, reason, message)

    # A restart learns from these which queue leads the line, and which gangs were let past their share.
    for kind, is_true in ((FIRST_IN_LINE, gang.waiting.first_in_line), (OVER_SHARE, gang.lifecycle.run.over_share)):
        set_condition(kind, True, "Planned") if is_true else conditions.pop(kind, None)
    if unschedulable and wait:
        set_condition("Unschedulable", True, _REASONS.get(wait.cause, "NotEnoughResources"), gang_message(gang))
    elif "Unschedulable" in conditions:
        set_condition("Unschedulable", False, "RoomFound")
    # Only a gang that has reached its minimum has this condition, which is how a restart learns of it.
    if not gang.lifecycle.reached_minimum:
        conditions.pop(SCHEDULED, None)
    elif unschedulable:
        set_condition(SCHEDULED, False, BELOW_MINIMUM, gang.lifecycle.loss)
    else:
        set_condition(SCHEDULED, True, SCHEDULED_REASON)
    if last := gang.lifecycle.eviction:
        when = timestamp(last.time)
        conditions[EVICTED] = PodGroupCondition(EVICTED, "True", f"{last.time:.6f}", when, last.reason, last.message)
    # A completed gang keeps its counts when its pods are cleaned up.
    kept = before if gang.lifecycle.completed else _NO_STATUS
    return PodGroupStatus(
        phase=_phase(gang, unschedulable=unschedulable),
        conditions=tuple(conditions.values()),
        running=states[RUNNING],
        succeeded=max(kept.succeeded, states[SUCCEEDED]),
        failed=max(kept.failed, states[FAILED] + states[SPENT] - gang.placeholders.stranded),
        waiting=replace(wait, planned_hyper_nodes=gang.waiting.planned_racks) if wait else None,
    )


def gang_message(gang: Gang) -> str:
    wait = gang.waiting.reason
    assert wait
    total, minimum = gang.members.size, gang.spec.min_member
    waiting = total - gang.members.placed - gang.members.finished - gang.members.terminating
    lacking = (
        max(0, minimum - gang.members.placed - gang.members.states[SUCCEEDED]) or waiting - gang.members.states[GATED]
    )
    counts = f"pod group is not ready, {waiting} Pending, {minimum} minAvailable"
    return f"{lacking}/{total} tasks in gang unschedulable: {counts}; {wait.message}"


def anchor_of(gang: Gang, topology: Topology) -> str:
    """Return the lowest HyperNode that holds all the gang's placed pods, if it cares about the network."""
    if not gang.has_any_topology:
        return ""
    rows = {member.row for member in gang.members if member.state.bound and member.state.counts}
    common = topology.network.holding_all(rows) if rows else []
    return common[0].name if common else ""


def _phase(gang: Gang, *, unschedulable: bool) -> str:
    if gang.lifecycle.completed:
        return "Completed"
    if not gang.lifecycle.admitted:
        return "Pending"
    # Unknown can restart a job, so it waits until eviction has had its chance, which needs real pods.
    final = not gang.assumed and not gang.placeholders.awaits_pods
    if unschedulable and final and gang.members.states[RUNNING]:
        return "Unknown"
    scheduled = (
        gang.members.states[BOUND] + gang.members.states[RUNNING] + gang.members.finished + gang.members.terminating
    )
    if gang.lifecycle.reached_minimum and scheduled and (not unschedulable or scheduled >= gang.spec.min_member):
        return "Running"
    return "Inqueue"
