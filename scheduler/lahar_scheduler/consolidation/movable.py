"""Which gangs may be moved: those that are marked, that would come back unharmed, and that nothing protects."""

from lahar_api.job import Job
from lahar_api.kinds import JOB
from lahar_api.moves import MOVABLE
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.policy import Eviction
from lahar_scheduler.preemption.protections import are_protected
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import BOUND, RUNNING
from lahar_scheduler.state.transaction import Transaction
from lahar_scheduler.windows.clearing import was_placed_by_lahar

ACTION = "consolidate"

# These replace an evicted pod, and hold it against nobody. A batch/v1 Job would count it towards its backoffLimit.
_REPLACE_THEIR_PODS = (("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"))
_END_THE_JOB = ("AbortJob", "TerminateJob", "CompleteJob")


def mark_of(gang: Gang) -> bool | None:
    """Return what the job says, or else its queue or the nearest ancestor, or None if none says anything."""
    for obj in (gang.job or gang.group, *(level.queue for level in (gang.queue.path if gang.queue else ()))):
        if obj and MOVABLE in obj.metadata.annotations:
            return obj.metadata.annotations[MOVABLE] == "true"
    return None


def note_mark(cluster: Cluster, gang: Gang) -> None:
    """Keep the set of marked gangs up to date, so that no attempt need look for them."""
    marked = cluster.gangs.movable
    if not (gang.group and mark_of(gang)):
        marked.pop(gang, None)
    elif gang not in marked:
        marked[gang] = None
        if gang.members.placed:
            cluster.changes.requeue_all()


def running(gang: Gang) -> list[Member]:
    return [member for member in gang.members if member.state in (BOUND, RUNNING)]


def would_come_back(cluster: Cluster, gang: Gang) -> bool:
    """Whether the gang runs whole, and would be made again as it is now if all its pods were evicted."""
    members, pods = gang.members, running(gang)
    if not (gang.queue and gang.queue.state == "Open" and not gang.queue.error and not gang.queue.children):
        return False
    if (
        gang.held_by
        or not gang.ready
        or len(pods) + members.finished != members.size
        or cluster.withheld.grants_nodes_to(gang)
    ):
        return False
    if gang.job and not (gang.own_job and _survives_eviction(gang.job, has_finished_pods=members.finished > 0)):
        return False
    return not never_movable(gang) and all(was_placed_by_lahar(cluster, each) for each in pods)


def never_movable(gang: Gang) -> str:
    """Say why such pods are not moved, however they are marked. A port or a device cannot be held by amounts."""
    for member in running(gang):
        if member.signature.ports:
            return "no place can be held for pods with host ports"
        if member.signature.has_devices:
            return "no place can be held for pods with ResourceClaims or shared GPUs"
        if not _is_replaced(gang, member):
            return "only the pods of a Job of Lahar's, a ReplicaSet or a StatefulSet are replaced at no cost"
    return ""


def is_protected(handle: Handle, transaction: Transaction, members: list[Member]) -> bool:
    """What protects pods from either preemption or reclaim protects them from a move."""
    return any(are_protected(handle, transaction, Eviction(ACTION, across), members) for across in (False, True))


def _is_replaced(gang: Gang, member: Member) -> bool:
    owner = member.pod.metadata.controller
    if owner is None or JOB.is_target_of(owner):
        return gang.job is not None and member.pod.metadata.controller_uid == gang.job.metadata.uid
    return (owner.api_version, owner.kind) in _REPLACE_THEIR_PODS


def _survives_eviction(job: Job, *, has_finished_pods: bool) -> bool:
    """A restart would run the finished pods again too, and no place is held for those."""
    if job.metadata.deleting or job.status.pending_actions or job.status.state.phase not in ("", "Pending", "Running"):
        return False
    for task in job.spec.tasks:
        policies = (*task.policies, *job.spec.policies)
        action = next((each.action for each in policies if {"PodEvicted", "*"} & {*each.triggers}), None)
        if action in _END_THE_JOB or (action and action != "RestartPod" and has_finished_pods):
            return False
    return True
