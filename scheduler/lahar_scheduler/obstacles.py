"""What stops a gang before any node is looked at."""

from collections import defaultdict

from lahar_api.oversize import claims_excess, gang_excess, group_excess, required_excess
from lahar_api.people import SUBMITTED_BY, groups_of_namespace
from lahar_api.podgroup import Wait
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause, Failure, inadmissible, subject, waiting_for
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.pod_states import GATED, PENDING
from lahar_scheduler.state.signatures import Signature


def obstacle(handle: Handle, gang: Gang) -> Failure | None:
    cluster, queue, name, admitted = handle.cluster, gang.queue, gang.queue_name, gang.lifecycle.admitted
    if admitted and gang.ready and not gang.members.pending and not gang.members.states[GATED] and queue:
        return None
    if gang.group is None:
        return inadmissible(Cause.NO_POD_GROUP, f"PodGroup {gang.key} does not exist", "Create the PodGroup.")
    if queue is None:
        return inadmissible(Cause.QUEUE_INVALID, f"queue {name} does not exist", "Create the queue.")
    if queue.error:
        return inadmissible(Cause.QUEUE_INVALID, queue.error, "Mend the queue.")
    if gang.is_held and gang.job:
        remedy = f"To let it start: lahar release {gang.job.metadata.name} -n {gang.namespace}"
        return inadmissible(Cause.HELD, f"held by {gang.held_by}", remedy)
    if refusal := refusal_of_access(gang):
        return inadmissible(Cause.NOT_ALLOWED, refusal, "Use another queue or priority, or ask an administrator.")
    if excess := excess_of(gang):
        return inadmissible(Cause.PAST_LIMIT, excess, "Make it smaller or simpler, and submit it again.")
    if queue.children and not admitted:
        return inadmissible(
            Cause.QUEUE_INVALID, f"queue {name} has child queues, and only leaves run jobs", "Use a leaf queue."
        )
    if queue.state != "Open" and not (admitted or gang.is_under_way):
        return inadmissible(Cause.QUEUE_CLOSED, f"queue {name} is {queue.state}", "Open the queue, or use another.")
    if gang.waiting.backoff.until > cluster.now:
        cluster.changes.requeue_at(gang, gang.waiting.backoff.until)
        message = f"the API server refused a change to {gang.waiting.backoff.refusal}"
        return waiting_for(Wait(Cause.WRITE_REFUSED, message, "It will be tried again."))
    return next(filter(None, (hook(gang) for hook in handle.hooks.pre_filter)), None)


def excess_of(gang: Gang) -> str:
    """Say which stated limit the gang is past. Admission sees neither plain pods nor what was stored before it."""
    if gang.placeholders.excess:
        return str(gang.placeholders.excess)
    if gang.is_under_way or gang.members.placed or gang.lifecycle.reached_minimum:
        # It may have started before there was such a limit, and an upgrade must not cost it its replacements.
        past = (member for member in gang.members.pending if member.signature.excess)
        return next((f"{subject(member)}: {each}" for member in past for each in required_excess(member.pod.spec)), "")
    counts: dict[Signature, int] = defaultdict(int)
    for member in gang.members.pending:
        if excess := member.signature.excess or (member.claims and next(claims_excess(member.pod.spec), None)):
            return f"{subject(member)}: {excess}"
        counts[member.signature] += member.count
    if finding := next(group_excess(gang.spec), None):
        return str(finding)
    # Pods that are alike, and independent of others, can pass no limit together that they do not pass alone.
    pods = [(each.spec, count) for each, count in counts.items() if len(counts) > 1 or each.rules or each.ports]
    finding = next(gang_excess(pods, gang.members.minimum.pods), None) if pods else None
    return finding.message if finding else ""


def refusal_of_access(gang: Gang) -> str:
    """Admission sees neither plain pods nor a PriorityClass that comes later, but only it knows a user's groups."""
    job = gang.own_job
    if not (gang.queue and gang.group and (access := gang.queue.access)) or (job and job.is_under_way):
        return ""
    judged = job is not None or SUBMITTED_BY in gang.group.metadata.annotations
    priority = max([gang.priority, *(member.pod.spec.priority or 0 for member in gang.members.pending)])
    return (
        access.refuses_namespace(gang.namespace)
        or ("" if judged else access.refuses_groups("", groups_of_namespace(gang.namespace)))
        or access.refuses_priority(priority)
    )


def too_few_pods(handle: Handle, gang: Gang) -> Failure:
    """Say why the pending members make up neither the minimum nor a whole subgroup."""
    if gated := [member for member in gang.members if member.state is GATED]:
        gates = ", ".join(sorted({gate.name for member in gated for gate in member.pod.spec.scheduling_gates}))
        message = f"scheduling gates hold back {plural(len(gated), 'pod')}: {gates}"
        return inadmissible(Cause.GATE, message, "Whoever set the gates has to remove them.")
    policy = handle.policy
    for member in gang.members.pending:
        if not (policy.backfills if member.signature.best_effort else policy.allocates):
            action = "backfill" if member.signature.best_effort else "allocate"
            message = f"the scheduler's configuration lacks the action {action}, which places such pods"
            return inadmissible(Cause.UNSUPPORTED, message, f"Add {action} to its actions.")
    remedy = "Create the missing pods, or lower the minimum."
    present = gang.members.counted + gang.members.states[PENDING]
    if present < gang.members.minimum.pods:
        return inadmissible(
            Cause.MISSING_PODS, f"has {present} of the {plural(gang.members.minimum.pods, 'pod')} that it needs", remedy
        )
    by_role = gang.members.counted_by_role.copy()
    for member in gang.members.pending:
        by_role[member.role] += member.count
    for role, count in sorted(gang.members.minimum.by_role.items()):
        if by_role[role] < count:
            message = f"has {by_role[role]} of the {plural(count, 'pod')} of task {role} that it needs"
            return inadmissible(Cause.MISSING_TASK_PODS, message, remedy)
    return inadmissible(Cause.MISSING_PODS, "has too few pods to make its subgroups whole", remedy)
