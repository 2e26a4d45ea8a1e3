"""Pods coming, changing and going. The informer lags behind the scheduler's own decisions, which therefore stand."""

from lahar_api import keys
from lahar_api.disruptions import disruption_of
from lahar_api.kinds import JOB
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_scheduler import placeholders
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.intake.departures import note_arrival, note_departure
from lahar_scheduler.intake.groups import Groups
from lahar_scheduler.planning.nominations import Nomination
from lahar_scheduler.state import pod_states as states
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.pod_states import State

_STUCK_AFTER_SECONDS = 60  # Past the end of its grace period.


class Pods:
    def __init__(self, handle: Handle, groups: Groups) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._groups = groups

    def put(self, pod: Pod) -> None:
        cluster, member = self._cluster, self._cluster.pods.by_key.get(pod.key)
        if pod.status.nominated_node_name or cluster.withheld.by_owner:
            self._follow_nomination(pod)
        state = self._observed_state(pod)
        if member and member.pod.metadata.uid == pod.metadata.uid:
            note_departure(cluster, member, pod, state)
        if member and (state is None or member.pod.metadata.uid != pod.metadata.uid):
            self._remove(member)
            member = None
        if state is None:
            return
        node = pod.spec.node_name
        if member and _lags(member.state, state):
            state, node = member.state, cluster.nodes.names[member.row]
        if member and self._same_to_the_scheduler(member, pod):
            cluster.pods.update(member, pod)
            cluster.set_state(member, state, node)
            return
        if member:
            state, node = (states.PENDING, "") if member.assumed else (state, node)
            self._remove(member)
        self._add(pod, state, node)

    def remove(self, pod: Pod) -> None:
        """`pod` is as it was last seen."""
        self._cluster.withheld.release((Nomination, pod.key))
        if member := self._cluster.pods.by_key.get(pod.key):
            note_departure(self._cluster, member, pod, None)
            self._remove(member)

    def refused(self, pod: Pod, message: str, of_an_eviction: bool) -> None:
        """Take back a bind or an eviction that did not happen, and have the gang back off before the next."""
        cluster, member = self._cluster, self._cluster.pods.by_key.get(pod.key)
        if not (member and member.gang and member.pod.metadata.uid == pod.metadata.uid):
            return
        state, node = self._observed_state(member.pod), member.pod.spec.node_name
        if of_an_eviction and state is states.PENDING:  # Its bind stands, although the informer does not show it yet.
            if member.state is not states.LEAVING:
                return
            state, node = states.BINDING, cluster.nodes.names[member.row]
        if state is not None and state is not member.state:
            cluster.set_state(member, state, node)
            member.gang.waiting.backoff.note_refusal(
                cluster.now, f"pod {member.name}: {message}", of_a_bind=not state.bound
            )

    def check_stuck(self, key: str) -> None:
        if member := self._cluster.pods.by_key.get(key):
            self.put(member.pod)

    def renew_signatures(self) -> None:
        """Plugins now read other labels. Only pods that are still to be placed need know."""
        for gang in list(self._cluster.gangs):
            placeholders.clear(self._cluster, gang)
            for member in [each for each in gang.members if each.real and not each.state.bound]:
                self.put(member.pod)

    def _observed_state(self, pod: Pod) -> State | None:
        """Return None for a pod that takes no capacity and means nothing to a gang."""
        meta, spec, cluster = pod.metadata, pod.spec, self._cluster
        grouped = keys.GROUP_NAME in meta.annotations
        if pod.finished and JOB.is_target_of(meta.controller) and disruption_of(pod):
            return None  # It was evicted, and its Job makes it again.
        if pod.status.phase == "Succeeded":
            # A pod that is told to stop may exit with 0 too. `note_departure` tells that from a clean-up.
            stopped = meta.deleting and not JOB.is_target_of(meta.controller)
            return states.SUCCEEDED if grouped and not stopped else None
        if pod.status.phase == "Failed":
            job = self._groups.jobs.get(meta.controller_uid)
            if job and job.spec.restarts_in_part:
                return None  # A placeholder stands for it, until the Job's record shows that no policy replaces it.
            failed = states.SPENT if JOB.is_target_of(meta.controller) else states.FAILED
            return failed if grouped and not meta.deleting else None
        if spec.node_name and meta.deletion_timestamp:
            overdue = meta.deletion_timestamp.timestamp() + _STUCK_AFTER_SECONDS
            if cluster.now >= overdue:
                return states.STUCK
            cluster.clock.set(Timer.STUCK_POD, overdue, pod.key)
            return states.LEAVING
        if spec.node_name:
            return states.RUNNING if pod.status.phase == "Running" else states.BOUND
        if meta.deleting or not grouped or spec.scheduler_name not in cluster.scheduler_names:
            return None
        return states.GATED if spec.scheduling_gates else states.PENDING

    def _follow_nomination(self, pod: Pod) -> None:
        cluster, node, owner = self._cluster, pod.status.nominated_node_name, (Nomination, pod.key)
        foreign = node and pod.spec.scheduler_name not in cluster.scheduler_names
        if foreign and not (pod.spec.node_name or pod.finished or pod.metadata.deleting):
            requests = cluster.pods.signature_of(pod).requests
            cluster.withheld.put(owner, Nomination(cluster.nodes, node, requests, pod.spec.priority or 0))
        elif cluster.withheld.by_owner:
            cluster.withheld.release(owner)

    def _add(self, pod: Pod, state: State, node: str) -> None:
        cluster = self._cluster
        member = Member(pod, cluster.pods.signature_of(pod))
        gang = self._groups.gang(key_of(pod.metadata.namespace, name), pod) if (name := pod.group_name) else None
        if gang:
            note_arrival(cluster, gang, pod)
        cluster.pods.add(member, gang)
        if pod.spec.node_name:
            note_departure(cluster, member, pod, state)  # It may have been evicted while Lahar was away.
        cluster.set_state(member, state, node)
        if gang:
            placeholders.hand_over(self._handle, gang, member)

    def _remove(self, member: Member) -> None:
        self._cluster.clock.cancel(Timer.STUCK_POD, member.pod.key)
        self._cluster.remove_member(member)
        if member.gang:
            self._cluster.gangs.reconsider(member.gang)

    def _same_to_the_scheduler(self, member: Member, pod: Pod) -> bool:
        old, new = member.pod.metadata, pod.metadata
        read = (keys.GROUP_NAME, keys.TASK_NAME, keys.TASK_PRIORITY)
        return (
            old.labels == new.labels
            and all(old.annotations.get(key) == new.annotations.get(key) for key in read)
            and self._cluster.pods.signature_of(pod) is member.signature.base
        )


def _lags(decided: State, observed: State) -> bool:
    if observed is states.PENDING:
        return decided.stays or decided.occupies
    return decided is states.LEAVING and observed in (states.BOUND, states.RUNNING)
