"""Direct start: a Job's pods are created on the nodes of their placeholders, and so need no bind.

The host proposes pods that it is about to create. Each takes over from its placeholder, as the pod itself would, and
is bound. From then on it keeps its node whatever happens, until the host says that every create has been answered.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from lahar_api.pod import Pod, PodSpec
from lahar_scheduler.binding import bind_assumed
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.intake.inbox import Inbox
from lahar_scheduler.intake.pods import Pods
from lahar_scheduler.placeholders import is_refused
from lahar_scheduler.placement.fit import View, still_fits
from lahar_scheduler.plan import Bind, Decision, Start
from lahar_scheduler.release import release_pods
from lahar_scheduler.shares.limits import over_limit
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import ASSUMED, BINDING, PENDING
from lahar_scheduler.state.signatures import Signature
from lahar_scheduler.state.transaction import Transaction

# The UID of a proposed pod. Such a pod names no owner, which keeps `release_if_stuck` off its gang.
PROPOSED = "proposed"
# From Kubernetes 1.35 on, admission copies these to a pod from its node. A dry run has no node, and so lacks them.
_LABELS_FROM_THE_NODE = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


def can_start_directly(spec: PodSpec) -> bool:
    """Claims are bound, and gates lifted, between a pod's creation and its bind."""
    has_claims = any(volume.persistent_volume_claim or volume.ephemeral for volume in spec.volumes)
    return not (has_claims or spec.resource_claims or spec.scheduling_gates)


def own_labels(pod: Pod) -> dict[str, str]:
    return {key: value for key, value in pod.metadata.labels.items() if key not in _LABELS_FROM_THE_NODE}


@dataclass(slots=True)
class _Proposed:
    member: Member
    signature: Signature
    node: str
    seen: Pod | None = None  # The pod of that name, as last observed.


@dataclass(slots=True)
class _Started:
    """The pods that a start has made. They go together if one is misplaced, or if the rest cannot be made."""

    gang: Gang
    pods: list[tuple[Pod, _Proposed]] = field(default_factory=list)
    checked: bool = False


class DirectStarts:
    def __init__(self, handle: Handle, pods: Pods) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._pods = pods
        self._proposals: dict[str, Sequence[Pod]] = {}  # By gang.
        self._under_way: dict[str, list[_Proposed]] = {}  # By gang.
        self._by_pod: dict[str, _Proposed] = {}
        self._started: list[_Started] = []

    def take_from(self, inbox: Inbox) -> None:
        """Hold back what is observed of the pods of a start, and put it back in the inbox once all are answered.

        A create whose reply was lost is sent again, so the node is needed even if the pod has come and gone.
        """
        self._proposals = inbox.proposals
        if not self._by_pod:
            return
        for entry in [each for each in inbox.objects if each[0] is Pod and each[1] in self._by_pod]:
            pod, exists = inbox.objects.pop(entry)
            assert isinstance(pod, Pod)
            self._by_pod[pod.key].seen = pod if exists else None
        for key in inbox.finished_starts:
            self._finish(key, inbox)

    def review(self) -> list[Decision]:
        """Give back the pods of starts that have gone wrong. The Job makes them again, at no cost in retries."""
        decisions: list[Decision] = []
        started, self._started = self._started, []
        for start in started:
            gang = start.gang
            if not (gang.group and gang.job):
                continue
            is_whole = gang.ready and not gang.starting and not gang.members.states[BINDING]
            fault = "" if start.checked else self._misplacement(start)
            if not (fault or is_whole) and is_refused(gang.job):
                fault = f"the rest of the gang cannot be created: {gang.job.status.state.message}"
            start.checked = True
            if (is_whole and not fault) or not (placed := self._still_placed(start)):
                continue
            if fault:
                decisions.append(release_pods(self._cluster, gang, placed, fault))
            else:
                self._started.append(start)
        return decisions

    def answer(self) -> Iterator[list[Decision]]:
        """Yield a step for each proposal. Call this after the attempts, which find the placeholders their nodes."""
        proposals, self._proposals = self._proposals, {}
        for key, pods in proposals.items():
            gang = self._cluster.gangs.by_key.get(key)
            decisions = self._bind(gang, pods) if gang and self._has_nodes_for(gang, pods) else []
            binds = tuple(each for each in decisions if isinstance(each, Bind) and _is_proposed(each.pod))
            others = (each for each in decisions if not (isinstance(each, Bind) and _is_proposed(each.pod)))
            yield [*others, Start(key, binds)]

    def _has_nodes_for(self, gang: Gang, pods: Sequence[Pod]) -> bool:
        """Whether each has a placeholder on a free node, and none would have to wait for a pod that is not proposed."""
        placeholders = set()
        for pod in pods:
            placeholder = gang.placeholders.by_name.get(pod.metadata.name)
            if placeholder is None or placeholder.state is not ASSUMED or placeholder.signature.has_devices:
                return False
            placeholders.add(placeholder)
        together = {each.assumed for each in placeholders}
        others = (each for assumed in together if assumed for each in assumed.members if each not in placeholders)
        return all(each.held_back for each in others) and not any(pod.key in self._cluster.pods.by_key for pod in pods)

    def _bind(self, gang: Gang, pods: Sequence[Pod]) -> list[Decision]:
        cluster = self._cluster
        for pod in pods:
            self._pods.put(pod)
        members = [member for pod in pods if (member := cluster.pods.by_key.get(pod.key))]
        decisions = [] if any(each.signature.has_devices for each in members) else bind_assumed(self._handle, gang)[0]
        for member in members:
            if member.state is BINDING:
                proposed = _Proposed(member, member.signature, cluster.nodes.names[member.row])
                self._by_pod[member.pod.key] = proposed
                self._under_way.setdefault(gang.key, []).append(proposed)
            else:
                self._pods.remove(member.pod)
        cluster.queues.account(gang)
        return decisions

    def _finish(self, key: str, inbox: Inbox) -> None:
        if not (all_proposed := self._under_way.pop(key, None)):
            return
        start = _Started(self._cluster.gangs.by_key[key])
        for proposed in all_proposed:
            member, pod = proposed.member, proposed.seen
            del self._by_pod[member.pod.key]
            if pod:
                inbox.note(pod, exists=True)
            if pod and pod.spec.node_name and pod.group_name == member.pod.group_name:
                start.pods.append((pod, proposed))
                if pod.spec.node_name == proposed.node and can_start_directly(pod.spec):
                    # From here on it is like any pod that the scheduler has bound.
                    member.pod = Pod(replace(member.pod.metadata, uid=pod.metadata.uid), member.pod.spec)
                    continue
            else:
                start.gang.waiting.note_displaced()
            self._pods.remove(member.pod)
        self._started.append(start)

    def _still_placed(self, start: _Started) -> list[Member]:
        return [member for pod, _ in start.pods if (member := self._placed_member(pod))]

    def _placed_member(self, pod: Pod) -> Member | None:
        member = self._cluster.pods.by_key.get(pod.key)
        is_it = member and member.pod.metadata.uid == pod.metadata.uid
        return member if member and is_it and member.state.bound and member.state.counts else None

    def _misplacement(self, start: _Started) -> str:
        """A pod that is not as it was proposed has become a new member. It stays if it could have been bound there."""
        for pod, proposed in start.pods:
            member = self._placed_member(pod)
            if member and member is not proposed.member and not self._may_stay(start.gang, member, proposed):
                return f"admission changed pod {member.name}, which was created on node {proposed.node}"
        return ""

    def _may_stay(self, gang: Gang, member: Member, proposed: _Proposed) -> bool:
        handle, signature, spec = self._handle, member.signature, member.pod.spec
        if spec.node_name != proposed.node or signature.has_devices or not can_start_directly(spec):
            return False
        if signature.key == proposed.signature.key and own_labels(member.pod) == own_labels(proposed.member.pod):
            return True
        transaction, row = Transaction(self._cluster), member.row
        transaction.move(member, PENDING)
        limits = handle.limits_of(gang) if gang.queue and signature.requests != proposed.signature.requests else []
        fits = still_fits(handle, member, row, View.NOW) and not over_limit(gang, limits, [member])
        transaction.undo()
        return fits and signature.rules == proposed.signature.rules


def _is_proposed(pod: Pod) -> bool:
    return pod.metadata.uid == PROPOSED
