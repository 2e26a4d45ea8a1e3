"""What a gang remembers of pods that have ended or gone: why it lost them, and which had succeeded."""

from lahar_api import keys
from lahar_api.disruptions import disruption_of
from lahar_api.kinds import JOB
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod, PodSpec
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.lifecycle import Eviction
from lahar_scheduler.state.pod_states import SUCCEEDED, State

_LONGEST_DETAIL = 600


def note_departure(cluster: Cluster, member: Member, pod: Pod, state: State | None) -> None:
    """Call this before the member takes the state that `pod` shows, which is None if it is of no more account."""
    if (gang := member.gang) is None or (state and state.counts) or not pod.spec.node_name:
        return
    lifecycle, name = gang.lifecycle, f"pod {pod.metadata.name}"
    if disruption := disruption_of(pod, deleted=True):
        marked = pod.condition("DisruptionTarget")
        when = marked.last_transition_time.timestamp() if marked and marked.last_transition_time else pod.finish_time
        when = when or (cluster.now if member.state.counts else 0)  # Without a time of its own, it is noted only once.
        if int(when) > (lifecycle.eviction.time if lifecycle.eviction else 0):
            lifecycle.note_loss(
                f"{name} was evicted from node {pod.spec.node_name} ({disruption.reason})", replaces=True
            )
            message = ": ".join(filter(None, (lifecycle.loss, disruption.message[:_LONGEST_DETAIL])))
            lifecycle.note_eviction(Eviction(int(when), disruption.reason, message))
            cluster.changes.requeue(gang)
            return
    if not member.state.counts:
        return
    if pod.status.phase == "Succeeded" and not disruption:
        _keep_counting(cluster, gang, pod.metadata, member.role)
    else:
        failed = pod.status.phase == "Failed" and state is not None
        lifecycle.note_loss(f"{name} {'was evicted' if disruption else 'failed' if failed else 'was deleted'}")


def note_arrival(cluster: Cluster, gang: Gang, pod: Pod) -> None:
    """A new pod takes over from its namesake. If nothing of the gang runs, it begins a new run."""
    if gang.cleaned_up and not pod.finished:
        forget_cleaned_up(cluster, gang, pod.metadata.name if gang.members.placed else None)


def forget_cleaned_up(cluster: Cluster, gang: Gang, only: str | None = None) -> None:
    for name in [only] if only else list(gang.cleaned_up):
        if member := gang.cleaned_up.pop(name, None):
            cluster.remove_member(member)


def recall_cleaned_up(cluster: Cluster, gang: Gang) -> None:
    """Once all pods are known: those that the status counts as succeeded, and that are not there, were cleaned up."""
    members, recorded = gang.members, gang.lifecycle.take_succeeded_on_record()
    if not (recorded and (members.placed or members.finished)):
        return
    for number in range(min(recorded - members.states[SUCCEEDED], gang.spec.min_member)):
        short = (role for role, least in members.minimum.by_role.items() if members.counted_by_role[role] < least)
        _keep_counting(cluster, gang, ObjectMeta(f"cleaned up {number}", gang.namespace), next(short, ""))


def _keep_counting(cluster: Cluster, gang: Gang, meta: ObjectMeta, role: str) -> None:
    """Leave a placeholder for a pod that has succeeded. A Job has its own record of those."""
    if gang.group is None or JOB.is_target_of(gang.group.metadata.controller) or gang.lifecycle.completed:
        return
    if len(gang.cleaned_up) < gang.spec.min_member and meta.name not in gang.cleaned_up:
        pod = Pod(ObjectMeta(meta.name, meta.namespace, labels=meta.labels | {keys.TASK_NAME: role}), PodSpec())
        member = Member(pod, cluster.pods.signature_of(pod))
        gang.cleaned_up[meta.name] = cluster.add_placeholder(member, gang, SUCCEEDED)
