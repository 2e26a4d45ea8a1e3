"""A PodGroup's status, from its gang."""

from lahar_api.meta import timestamp
from lahar_api.podgroup import PodGroupCondition, PodGroupStatus
from lahar_scheduler.causes import Cause
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import BINDING, BOUND, FAILED, GATED, RUNNING, SPENT, SUCCEEDED

SCHEDULED_REASON = "tasks in gang are ready to be scheduled"

_REASONS = {Cause.MISSING_PODS.value: "NotEnoughTasks", Cause.MISSING_TASK_PODS.value: "NotEnoughPodsOfTask"}


def note_progress(gang: Gang) -> None:
    """Record what the pods now show: that the minimum is bound, or that all is done."""
    if gang.ready and not gang.starting and not gang.states[BINDING] and (gang.placed or gang.finished):
        gang.reached_minimum = gang.admitted = True
    if gang.members:
        expected = gang.job.spec.replicas if gang.job else gang.spec.min_member
        gang.completed = len(gang.members) == gang.finished >= expected


def status_of(cluster: Cluster, gang: Gang, before: PodGroupStatus) -> PodGroupStatus:
    states = gang.states
    # Pods that are only on their way out will be replaced: that is no failure to schedule.
    short = not (gang.ready and gang.admitted and not gang.starting) or not (gang.placed or gang.finished)
    replacing = gang.terminating and gang.wait is not None and gang.wait.cause in _REASONS
    unschedulable = short and gang.wait is not None and not replacing and not gang.completed
    conditions = {condition.type: condition for condition in before.conditions}

    def set_condition(kind: str, holds: bool, reason: str, message: str = "") -> None:
        old = conditions.get(kind)
        if old and (old.status, old.reason, old.message) == (str(holds), reason, message):
            return
        since = old.last_transition_time if old and old.status == str(holds) else timestamp(cluster.now)
        conditions[kind] = PodGroupCondition(kind, str(holds), f"{cluster.now:.6f}", since, reason, message)

    if unschedulable and gang.wait:
        set_condition("Unschedulable", True, _REASONS.get(gang.wait.cause, "NotEnoughResources"), gang_message(gang))
    elif "Unschedulable" in conditions:
        set_condition("Unschedulable", False, "RoomFound")
    # Only a gang that has reached its minimum has this condition, which is how a restart learns of it.
    if gang.reached_minimum:
        set_condition("Scheduled", not unschedulable, "BelowMinimum" if unschedulable else SCHEDULED_REASON)
    else:
        conditions.pop("Scheduled", None)
    return PodGroupStatus(
        phase=_phase(gang, unschedulable=unschedulable),
        conditions=tuple(conditions.values()),
        running=states[RUNNING],
        succeeded=states[SUCCEEDED],
        failed=max(0, states[FAILED] + states[SPENT] - gang.stranded),
        waiting=gang.wait,
    )


def gang_message(gang: Gang) -> str:
    assert gang.wait
    total, minimum = len(gang.members), gang.spec.min_member
    waiting = total - gang.placed - gang.finished - gang.terminating
    lacking = max(0, minimum - gang.placed - gang.states[SUCCEEDED]) or waiting - gang.states[GATED]
    counts = f"pod group is not ready, {waiting} Pending, {minimum} minAvailable"
    return f"{lacking}/{total} tasks in gang unschedulable: {counts}; {gang.wait.message}"


def anchor_of(cluster: Cluster, gang: Gang) -> str:
    """Return the lowest HyperNode that holds all the gang's placed pods, if it cares about the network."""
    if not gang.has_any_topology:
        return ""
    rows = {member.row for member in gang.members if member.state.bound and member.state.counts}
    common = cluster.network.holding_all(rows) if rows else []
    return common[0].name if common else ""


def _phase(gang: Gang, *, unschedulable: bool) -> str:
    if gang.completed:
        return "Completed"
    if not gang.admitted:
        return "Pending"
    # Unknown can restart a job, so it waits until eviction has had its chance, which needs real pods.
    final = not gang.holds and not any(each.awaited for each in gang.stand_ins.values())
    if unschedulable and final and gang.states[RUNNING]:
        return "Unknown"
    scheduled = gang.states[BOUND] + gang.states[RUNNING] + gang.finished + gang.terminating
    if gang.reached_minimum and scheduled and (not unschedulable or scheduled >= gang.spec.min_member):
        return "Running"
    return "Inqueue"
