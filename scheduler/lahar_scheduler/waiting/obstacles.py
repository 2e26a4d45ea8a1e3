"""What stops a gang before any node is looked at."""

from collections import Counter

from lahar_api.podgroup import Wait
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, Failure, sideline
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import GATED


def obstacle(cluster: Cluster, gang: Gang) -> Failure | None:
    queue, name = gang.queue, gang.queue_name
    if gang.admitted and gang.ready and not gang.pending and not gang.states[GATED] and queue:
        return None
    if gang.group is None:
        return sideline(Cause.NO_POD_GROUP, f"PodGroup {gang.key} does not exist", "Create the PodGroup.")
    if queue is None:
        return sideline(Cause.QUEUE_INVALID, f"queue {name} does not exist", "Create the queue.")
    if queue.flaw:
        return sideline(Cause.QUEUE_INVALID, queue.flaw, "Mend the queue.")
    if queue.children and not gang.admitted:
        return sideline(
            Cause.QUEUE_INVALID, f"queue {name} has child queues, and only leaves run jobs", "Use a leaf queue."
        )
    if queue.state != "Open" and not (gang.admitted or gang.is_under_way):
        return sideline(Cause.QUEUE_CLOSED, f"queue {name} is {queue.state}", "Open the queue, or use another.")
    if gang.retry_at > cluster.now:
        cluster.alarms.set(("turn", gang.key), gang.retry_at)
        wait = Wait(
            Cause.WRITE_REFUSED, f"the API server refused a change to {gang.refusal}", "It will be tried again."
        )
        return Failure(lambda: wait)
    return None


def too_few_pods(cluster: Cluster, gang: Gang) -> Failure:
    """Say why the pending members make up neither the minimum nor a whole subgroup."""
    if gated := [member for member in gang.members if member.state is GATED]:
        gates = ", ".join(sorted({gate.name for member in gated for gate in member.pod.spec.scheduling_gates}))
        message = f"scheduling gates hold back {plural(len(gated), 'pod')}: {gates}"
        return sideline(Cause.GATE, message, "Whoever set the gates has to remove them.")
    policy = cluster.policy
    for member in gang.pending:
        if not (policy.backfills if member.shape.best_effort else policy.allocates):
            action = "backfill" if member.shape.best_effort else "allocate"
            message = f"the scheduler's configuration lacks the action {action}, which places such pods"
            return sideline(Cause.UNSUPPORTED, message, f"Add {action} to its actions.")
    remedy = "Create the missing pods, or lower the minimum."
    present = gang.counted + len(gang.pending)
    if present < gang.minimum.pods:
        return sideline(
            Cause.MISSING_PODS, f"has {present} of the {plural(gang.minimum.pods, 'pod')} that it needs", remedy
        )
    by_role = gang.counted_by_role + Counter(member.role for member in gang.pending)
    for role, count in sorted(gang.minimum.by_role.items()):
        if by_role[role] < count:
            message = f"has {by_role[role]} of the {plural(count, 'pod')} of task {role} that it needs"
            return sideline(Cause.MISSING_TASK_PODS, message, remedy)
    return sideline(Cause.MISSING_PODS, "has too few pods to make its subgroups whole", remedy)
