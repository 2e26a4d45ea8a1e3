"""Pods coming, changing and going. The mirror lags behind the scheduler's own decisions, which therefore stand."""

from lahar_api import keys
from lahar_api.disruptions import disruption_of
from lahar_api.kinds import JOB
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_scheduler import holds, stand_ins
from lahar_scheduler.intake.groups import Groups
from lahar_scheduler.state import members
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import NO_ROW, Member, State
from lahar_scheduler.state.shapes import shape_key

_STUCK_AFTER_SECONDS = 60  # Past the end of its grace period.
_LONGEST_BACKOFF_SECONDS = 30


class Pods:
    def __init__(self, cluster: Cluster, groups: Groups) -> None:
        self._cluster = cluster
        self._groups = groups

    def put(self, pod: Pod) -> None:
        cluster, member = self._cluster, self._cluster.pods.get(pod.key)
        state = self._observed_state(pod)
        if state is None or (member and member.pod.metadata.uid != pod.metadata.uid):
            self.remove(pod.key)
            member = None
        if state is None:
            return
        node = pod.spec.node_name
        if member and _lags(member.state, state):
            state, node = member.state, cluster.nodes.names[member.row]
        if member and _same_to_the_scheduler(member, pod):
            member.pod = pod
            self._change(member, state, node)
        else:
            if member and member.hold:
                state, node = members.PENDING, ""
            self.remove(pod.key)
            self._add(pod, state, node)

    def remove(self, key: str) -> None:
        cluster = self._cluster
        if (member := cluster.pods.pop(key, None)) is None:
            return
        if member.hold and member.gang:
            holds.drop(cluster, member.gang, member.hold)
        if member.row != NO_ROW:
            cluster.wake()
        cluster.alarms.cancel(("pod", key))
        cluster.remove(member)
        if member.gang:
            self._groups.reconsider(member.gang)

    def refused(self, pod: Pod, message: str) -> None:
        """Take back a bind or an eviction that did not happen, and let the gang rest before the next."""
        cluster, member = self._cluster, self._cluster.pods.get(pod.key)
        if not (member and member.gang and member.pod.metadata.uid == pod.metadata.uid):
            return
        gang, state = member.gang, self._observed_state(member.pod)
        if state is not None and state is not member.state:
            self._change(member, state, member.pod.spec.node_name)
            if gang.retry_at <= cluster.now:
                gang.retry_at = cluster.now + min(2.0**gang.refusals / 2, _LONGEST_BACKOFF_SECONDS)
                gang.refusals = min(gang.refusals + 1, 16)
            gang.refusal = f"pod {member.name}: {message}"

    def check_stuck(self, key: str) -> None:
        if member := self._cluster.pods.get(key):
            self.put(member.pod)

    def _observed_state(self, pod: Pod) -> State | None:
        """Return None for a pod that takes no room and means nothing to a gang."""
        meta, spec = pod.metadata, pod.spec
        grouped = keys.GROUP_NAME in meta.annotations
        if pod.finished and JOB.is_target_of(meta.controller) and disruption_of(pod):
            return None  # It was evicted, and its Job makes it again.
        if pod.status.phase == "Succeeded":
            return members.SUCCEEDED if grouped else None
        if pod.status.phase == "Failed":
            job = self._cluster.jobs.get(meta.controller.uid) if meta.controller else None
            if job and job.spec.restarts_in_part:
                return None  # A stand-in keeps its room, until the Job's record shows that no policy replaces it.
            failed = members.SPENT if JOB.is_target_of(meta.controller) else members.FAILED
            return failed if grouped and not meta.deleting else None
        if spec.node_name and meta.deletion_timestamp:
            overdue = meta.deletion_timestamp.timestamp() + _STUCK_AFTER_SECONDS
            if self._cluster.now >= overdue:
                return members.STUCK
            self._cluster.alarms.set(("pod", pod.key), overdue)
            return members.LEAVING
        if spec.node_name:
            return members.RUNNING if pod.status.phase == "Running" else members.BOUND
        if meta.deleting or not grouped or spec.scheduler_name not in self._cluster.scheduler_names:
            return None
        return members.GATED if spec.scheduling_gates else members.PENDING

    def _add(self, pod: Pod, state: State, node: str) -> None:
        cluster, gang = self._cluster, None
        member = Member(pod, cluster.shape_of(pod))
        if name := pod.group_name:
            gang = self._groups.gang(key_of(pod.metadata.namespace, name), pod)
        cluster.pods[pod.key] = member
        cluster.add(member, gang)
        self._change(member, state, node)
        if gang:
            self._replace_stand_in(gang, member)

    def _replace_stand_in(self, gang: Gang, member: Member) -> None:
        gang.awaited_since = None
        stand_in = gang.stand_ins.get(member.name)
        if stand_in and member.state not in (members.LEAVING, members.STUCK):
            self._cluster.last_arrival = self._cluster.now
            if stand_in.hold:
                holds.pass_on(self._cluster, gang, stand_in, member)
            stand_ins.remove(self._cluster, gang, stand_in)
        if gang.stalled and (gang.stand_ins or len(gang.members) >= gang.minimum.pods):
            self._groups.stale[gang] = None

    def _change(self, member: Member, state: State, node: str) -> None:
        cluster, gang, old = self._cluster, member.gang, member.state
        row = cluster.nodes.row(node) if state.stays or state.occupies else NO_ROW
        if state is old and row == member.row:
            return
        if member.hold and gang:
            holds.drop(cluster, gang, member.hold)
        old_row = member.row
        cluster.move(member, state, row)
        if old.counts and old.bound and state.counts and state.bound and row == old_row:
            if gang:
                cluster.needing_report[gang] = None
            return
        cluster.changes += 1
        if old_row != NO_ROW or member.selections:
            cluster.wake()
        if old_row != NO_ROW:
            cluster.recycle(old_row)
        if state.stays:
            self._took_room(member)
        if gang and old is not members.ABSENT and not state.counts:
            self._groups.reconsider(gang)
        elif gang:
            cluster.touch(gang)

    def _took_room(self, member: Member) -> None:
        """A pod that the scheduler did not place may be in the way of a hold, on its node or by its rules."""
        cluster = self._cluster
        holds.suspect_row(cluster, member.row)
        for gang in cluster.holding if member.selections or member.shape.rules else ():
            for hold in gang.holds:
                hold.suspect = True
            cluster.touch(gang)


def _lags(decided: State, observed: State) -> bool:
    if observed is members.PENDING:
        return decided.stays or decided.occupies
    return decided is members.LEAVING and observed in (members.BOUND, members.RUNNING)


def _same_to_the_scheduler(member: Member, pod: Pod) -> bool:
    old, new = member.pod.metadata, pod.metadata
    return (
        old.labels == new.labels
        and all(
            old.annotations.get(key) == new.annotations.get(key)
            for key in (keys.GROUP_NAME, keys.TASK_NAME, keys.TASK_PRIORITY)
        )
        and shape_key(pod) == member.shape.key
    )
