"""A gang and its members. They refer to each other, and each part keeps its own counts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from lahar_api import keys
from lahar_api.findings import Finding
from lahar_api.job import Job
from lahar_api.meta import key_of
from lahar_api.pod import Pod, PodSpec
from lahar_api.podgroup import NetworkTopology, PodGroup, PodGroupSpec, SubGroupPolicy
from lahar_api.quantities import Amounts, add_to
from lahar_api.replicas import group_key
from lahar_scheduler.state.lifecycle import Lifecycle
from lahar_scheduler.state.pod_states import (
    ABSENT,
    BINDING,
    BOUND,
    FAILED,
    LEAVING,
    PENDING,
    RUNNING,
    SPENT,
    STUCK,
    SUCCEEDED,
    State,
)
from lahar_scheduler.state.queues import Entry, Pool, QueueNode, Usage
from lahar_scheduler.state.selections import Selection, SelectionIndex
from lahar_scheduler.state.signatures import Signature
from lahar_scheduler.state.waiting import Waiting

K = TypeVar("K")

NO_ROW = -1
_NO_SPEC = PodGroupSpec()


class Member:
    """A pod, or a placeholder for pods of a Job that do not exist. Only a placeholder without a node counts several."""

    __slots__ = (
        "assumed",
        "bound_at",
        "claims",
        "count",
        "gang",
        "held_back",
        "index",
        "nominated",
        "pod",
        "priority",
        "real",
        "role",
        "row",
        "selection_index",
        "signature",
        "state",
        "subgroup",
    )

    def __init__(self, pod: Pod, signature: Signature, *, count: int = 1, held_back: bool = False) -> None:
        meta = pod.metadata
        self.pod = pod
        self.signature = signature
        self.count = count
        self.real = bool(meta.uid)
        self.held_back = held_back  # A placeholder for a pod that waits for other tasks.
        self.role = meta.annotations.get(keys.TASK_NAME) or meta.labels.get(keys.TASK_NAME, "")
        self.priority = _priority(pod)
        self.index = _index(meta.name)
        self.claims = _claims(pod) if pod.spec.volumes else ()
        self.state = ABSENT
        self.row = NO_ROW
        self.bound_at = 0.0  # Known only for pods that this process bound.
        self.gang: Gang | None = None
        self.subgroup: Subgroup | None = None
        self.assumed: AssumedPods | None = None
        self.selection_index: SelectionIndex | None = None  # Once it is taken in.
        self.nominated = pod.status.nominated_node_name

    @property
    def name(self) -> str:
        return self.pod.metadata.name

    @property
    def awaited(self) -> bool:
        """Whether it is a placeholder for a pod that is being created."""
        return not self.real and not self.held_back

    @property
    def selections(self) -> tuple[Selection, ...]:
        """Those that it is in: some pod has a rule about it."""
        return self.selection_index.selecting(self.pod) if self.selection_index else ()

    @property
    def may_be_selected(self) -> bool:
        """True if it has `selections`, and seldom otherwise. It is cheap however many rules there are."""
        return self.selection_index is not None and self.selection_index.may_select(self.pod)

    @property
    def plain(self) -> bool:
        """Whether its own requests and the node are all that decide where it may run."""
        return not self.signature.has_devices and self.independent

    @property
    def independent(self) -> bool:
        """Whether it has no volumes, and no rules or ports that relate it to other pods."""
        signature = self.signature
        if signature.rules or signature.ports or self.claims:
            return False
        selections = self.selections
        return not (selections and any(each.owners for each in selections))


def pods_in(members: Iterable[Member]) -> int:
    return sum(member.count for member in members)


def requests_of(members: Iterable[Member]) -> Amounts:
    counts: dict[Signature, int] = {}
    for member in members:
        counts[member.signature] = counts.get(member.signature, 0) + member.count
    total: Amounts = {}
    for signature, count in counts.items():
        add_to(total, signature.requests, count)
    return total


@dataclass(slots=True, eq=False)
class Subgroup:
    position: int  # Of its policy.
    values: tuple[str, ...]
    policy: SubGroupPolicy
    size: int
    members: dict[Member, None] = field(default_factory=dict)
    counted: int = 0


@dataclass(slots=True, eq=False, weakref_slot=True)
class AssumedPods:
    """Members whose nodes are chosen. They are bound together once nothing is in the way."""

    members: dict[Member, None]
    elastic: bool  # They were chosen when the gang had its minimum.
    for_minimum: bool  # The gang starts with them, and none of them is bound yet.
    suspect: bool = False  # One of the nodes has changed, so the choice must be checked again.


@dataclass(frozen=True, slots=True)
class Minimum:
    pods: int = 0
    by_role: dict[str, int] = field(default_factory=dict)
    subgroups: dict[int, int] = field(default_factory=dict)  # By the position of their policy.
    subgroups_start_whole: bool = False


NO_MINIMUM = Minimum()


class Members:
    """A gang's members, with the counts that say whether its minimum is met."""

    def __init__(self) -> None:
        self.all: dict[Member, None] = {}
        self.pending: dict[Member, None] = {}
        self.size = 0  # In pods, like every count here.
        self.asked: Amounts = {}  # By the pending members.
        self.states: dict[State, int] = defaultdict(int)
        self.counted = 0  # Those whose state counts towards the minimum.
        self.counted_by_role: dict[str, int] = defaultdict(int)
        self.subgroups: dict[tuple[int, tuple[str, ...]], Subgroup] = {}
        self.whole_subgroups: dict[int, int] = defaultdict(int)
        self.minimum = NO_MINIMUM
        self.lowest_priority = math.inf  # Of all that it ever had.
        self._policies: tuple[SubGroupPolicy, ...] = ()

    def __iter__(self) -> Iterator[Member]:
        return iter(self.all)

    def __bool__(self) -> bool:
        return bool(self.all)

    @property
    def placed(self) -> int:
        return self.states[BINDING] + self.states[BOUND] + self.states[RUNNING]

    @property
    def terminating(self) -> int:
        return self.states[LEAVING] + self.states[STUCK]

    @property
    def finished(self) -> int:
        return self.states[SUCCEEDED] + self.states[FAILED] + self.states[SPENT]

    def is_elastic(self, member: Member) -> bool:
        """Whether each minimum that the member counts towards would hold without it."""
        subgroup, minimum = member.subgroup, self.minimum
        return (
            self.counted > minimum.pods
            and self.counted_by_role[member.role] > minimum.by_role.get(member.role, 0)
            and (
                subgroup is None
                or subgroup.counted != subgroup.size
                or self.whole_subgroups[subgroup.position] > minimum.subgroups.get(subgroup.position, 0)
            )
        )

    def regroup(self, minimum: Minimum, policies: tuple[SubGroupPolicy, ...]) -> None:
        self.minimum, self._policies = minimum, policies
        for member in self.all:
            self.count(member, -1)
        self.subgroups.clear()
        for member in self.all:
            self._join_subgroup(member)
            self.count(member, 1)

    def add(self, member: Member) -> None:
        self.all[member] = None
        self.size += member.count
        self.lowest_priority = min(self.lowest_priority, member.priority)
        self._join_subgroup(member)
        self.count(member, 1)

    def remove(self, member: Member) -> None:
        self.count(member, -1)
        del self.all[member]
        self.size -= member.count
        if subgroup := member.subgroup:
            del subgroup.members[member]
            if not subgroup.members:
                del self.subgroups[subgroup.position, subgroup.values]

    def set_state(self, member: Member, state: State) -> None:
        if member.state.counts and state.counts:  # No other count changes.
            self.states[member.state] -= member.count
            self.states[state] += member.count
            member.state = state
        else:
            self.count(member, -1)
            member.state = state
            self.count(member, 1)

    def count(self, member: Member, sign: int) -> None:
        """Add the member to the counts for its state, or take it out of them."""
        state, pods = member.state, sign * member.count
        self.states[state] += pods
        if state is PENDING:
            add_to(self.asked, member.signature.requests, pods)
            if sign > 0:
                self.pending[member] = None
            else:
                del self.pending[member]
        elif state.counts:
            self.counted += pods
            self.counted_by_role[member.role] += pods
            if subgroup := member.subgroup:
                was_whole = subgroup.counted >= subgroup.size
                subgroup.counted += pods
                self.whole_subgroups[subgroup.position] += (subgroup.counted >= subgroup.size) - was_whole

    def _join_subgroup(self, member: Member) -> None:
        """The first policy that selects the member decides."""
        member.subgroup, labels = None, member.pod.metadata.labels
        for position, each in enumerate(self._policies):
            values = tuple(labels.get(key, "") for key in each.match_label_keys)
            if all(values) and (each.label_selector.matches(labels) if each.label_selector else values):
                if (subgroup := self.subgroups.get((position, values))) is None:
                    size = each.sub_group_size if self.minimum.subgroups_start_whole else 1
                    subgroup = self.subgroups[position, values] = Subgroup(position, values, each, size)
                subgroup.members[member] = None
                member.subgroup = subgroup
                return


@dataclass(slots=True)
class Placeholders:
    """A gang's members that stand for pods of its Job. `lahar_scheduler.placeholders` keeps them up to date."""

    by_name: dict[str, Member] = field(default_factory=dict)  # One that counts several has the name of the first.
    indexes: dict[Member, Collection[int]] = field(default_factory=dict)  # Of those that count several.
    dry_runs: Mapping[str, PodSpec] = field(default_factory=dict)  # By task: its pod as admission would leave it.
    stranded: int = 0  # Pods that count as failed, because what they depend on can never be ready.
    rounded_up: int = 0  # In a pipeline, those beyond the minimum that make a later task's partition whole.
    all_replicas: Amounts = field(default_factory=dict)  # What the Job asks for, elastic pods included.
    excess: Finding | None = None  # A limit that the Job is past. It then has no placeholders.
    awaited_since: float | None = None
    given_up: bool = False  # Its pods did not come in time, so no capacity is kept for them.

    @property
    def awaits_pods(self) -> bool:
        return any(each.awaited for each in self.by_name.values())


class Gang:
    """It lives while its PodGroup exists or a pod names it."""

    def __init__(self, key: str) -> None:
        self.key = key
        # What its objects say, kept by `intake`.
        self.group: PodGroup | None = None
        self.job: Job | None = None
        self.queue_name = ""
        self.person = self.namespace
        self.held_by = ""
        self.top = 0.0  # When it was put first among its person's gangs, if ever.
        self.traded_age: float | None = None  # Another gang's time of creation, which it has got by that.
        self.priority = 0
        self.min_resources: Amounts = {}
        self.estimate: float | None = None  # Of its run time, in seconds.
        # Where it is counted, kept by `QueueTree`.
        self.queue: QueueNode | None = None
        self.pools: tuple[Pool, ...] = ()  # Its queue, each ancestor, and the pools that plugins have put it in.
        self.entry: Entry | None = None

        self.members = Members()
        self.usage = Usage()
        self.usages = [self.usage]  # Its own, and those of its pools.
        self.placeholders = Placeholders()
        self.cleaned_up: dict[str, Member] = {}  # Placeholders for succeeded pods that are gone, if it has no Job.
        self.assumed: list[AssumedPods] = []
        self.lifecycle = Lifecycle()
        self.waiting = Waiting()

    def begin_new_lifecycle(self) -> None:
        """Its PodGroup has gone. What is known to fit stays true."""
        self.lifecycle = Lifecycle(fit=self.lifecycle.fit)

    def unbound_members(self) -> list[Member]:
        """Those that are pending or assumed."""
        return [*self.members.pending, *(member for assumed in self.assumed for member in assumed.members)]

    @property
    def spec(self) -> PodGroupSpec:
        return self.group.spec if self.group else _NO_SPEC

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def created(self) -> float:
        return (self.traded_age or self.group.metadata.created) if self.group else 0.0

    @property
    def own_job(self) -> Job | None:
        """Anybody can name a Job as the owner of a PodGroup, but only one group has the name that goes with it."""
        return self.job if self.job and self.key in (group_key(self.job), self.job.key) else None

    @property
    def is_held(self) -> bool:
        """A gang that has nodes still gets replacements, or it would keep the others for nothing."""
        return bool(self.held_by) and not self.members.placed

    @property
    def waiting_rank(self) -> tuple[int, float, str]:
        """Its place in `QueueNode.waiting`."""
        return -self.priority, self.created, self.key

    @property
    def topology(self) -> NetworkTopology | None:
        return self.spec.network_topology

    @property
    def has_any_topology(self) -> bool:
        """For the whole gang, or for some of its subgroups."""
        return bool(self.topology) or any(each.network_topology for each in self.spec.sub_group_policy)

    @property
    def ready(self) -> bool:
        """Whether every minimum is met by members that have a node, or have finished."""
        members = self.members
        minimum = members.minimum
        return (
            members.counted >= minimum.pods
            and _reaches(members.counted_by_role, minimum.by_role)
            and _reaches(members.whole_subgroups, minimum.subgroups)
        )

    @property
    def starting(self) -> bool:
        """Whether its minimum has nodes but is not bound yet."""
        return any(each.for_minimum for each in self.assumed)

    @property
    def partial(self) -> bool:
        return self.members.placed > 0 and not self.ready

    @property
    def is_under_way(self) -> bool:
        """Whether its Job has run, perhaps with an earlier PodGroup."""
        return self.job is not None and self.job.is_under_way

    @property
    def failed_nodes(self) -> tuple[str, ...]:
        """Where its Job's pods have failed of late. A retry prefers other nodes."""
        return self.job.status.failed_nodes if self.job else ()


def _reaches(counts: Mapping[K, int], least: Mapping[K, int]) -> bool:
    return not least or all(counts[key] >= count for key, count in least.items())


def _priority(pod: Pod) -> int:
    if stated := pod.metadata.annotations.get(keys.TASK_PRIORITY):
        with suppress(ValueError):
            return int(stated)
    return 1 if pod.spec.priority is None else pod.spec.priority


def _index(name: str) -> int:
    last = name.rpartition("-")[2]
    return int(last) if last.isdecimal() else 0


def _claims(pod: Pod) -> tuple[str, ...]:
    names = (
        source.claim_name if (source := volume.persistent_volume_claim) else f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim or volume.ephemeral
    )
    return tuple(dict.fromkeys(key_of(pod.metadata.namespace, name) for name in names))
