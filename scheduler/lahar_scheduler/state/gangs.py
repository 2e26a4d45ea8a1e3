"""Gangs: a PodGroup and its members, with running counts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lahar_api.job import Job
from lahar_api.podgroup import NetworkTopology, PodGroup, PodGroupSpec, PodGroupStatus, SubGroupPolicy, Wait
from lahar_api.quantities import Amounts, parse_amounts
from lahar_api.requests import requests_in
from lahar_scheduler.policy import Policy
from lahar_scheduler.state.members import (
    BINDING,
    BOUND,
    FAILED,
    LEAVING,
    PENDING,
    RUNNING,
    SPENT,
    STUCK,
    SUCCEEDED,
    Member,
    State,
)

if TYPE_CHECKING:
    from lahar_scheduler.state.queues import Entry, QueueNode

_NO_SPEC = PodGroupSpec()


@dataclass(slots=True)
class Usage:
    allocated: Amounts = field(default_factory=dict)  # By members that stay, bound or not yet.
    leaving: Amounts = field(default_factory=dict)
    bound: Amounts = field(default_factory=dict)  # Leaving members included.


@dataclass(slots=True, eq=False)
class Subgroup:
    position: int  # Of its policy.
    values: tuple[str, ...]
    policy: SubGroupPolicy
    size: int
    members: dict[Member, None] = field(default_factory=dict)
    counted: int = 0


@dataclass(slots=True, eq=False)
class Hold:
    """Members that have their room, and bind together once nothing is in the way."""

    members: dict[Member, None]
    since: float
    for_minimum: bool
    claims_asked: bool = False
    suspect: bool = False  # One of its nodes has changed.


@dataclass(frozen=True, slots=True)
class Minimum:
    pods: int = 0
    by_role: dict[str, int] = field(default_factory=dict)
    subgroups: dict[int, int] = field(default_factory=dict)  # By the position of their policy.


class Gang:
    """It lives while its PodGroup exists or a pod names it."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.group: PodGroup | None = None
        self.job: Job | None = None
        self.queue_name = ""
        self.queue: QueueNode | None = None
        self.priority = 0
        self.minimum = Minimum()
        self.min_resources: Amounts = {}
        self.sla_deadline: float | None = None
        self.estimate: float | None = None  # Of its run time, in seconds.
        self.started: float | None = None

        self.members: dict[Member, None] = {}
        self.pending: dict[Member, None] = {}
        self.stand_ins: dict[str, Member] = {}
        self.stranded = 0  # Stand-ins that count as spent because their pods can never come.
        self.subgroups: dict[tuple[int, tuple[str, ...]], Subgroup] = {}
        self.holds: list[Hold] = []
        self.states: Counter[State] = Counter()
        self.counted = 0
        self.counted_by_role: Counter[str] = Counter()
        self.whole_subgroups: Counter[int] = Counter()
        self.usage = Usage()
        self.ledgers = [self.usage]  # Its own, then those of its queue and each ancestor.
        self.asked: Amounts = {}  # By its pending members.
        self.all_replicas: Amounts = {}  # What its Job asks for, spare replicas included.
        self.entry: Entry | None = None

        self.admitted = False
        self.reached_minimum = False
        self.blocked = False  # Its minimum was tried and found no room.
        self.sidelined = False  # No share of the cluster would let it start.
        self.hopeless = False  # Not even the empty cluster would.
        self.completed = False
        self.goes_first = False  # It had room and lost it.
        self.awaited_since: float | None = None
        self.stalled = False  # Its pods did not come in time, so no room is kept for them.
        self.partial_since: float | None = None
        self.retry_at = 0.0
        self.refusals = 0
        self.refusal = ""

        self.wait: Wait | None = None
        self.wait_since = 0.0
        self.reported: tuple[PodGroupStatus, str] | None = None
        self.report_due: float | None = None

    @property
    def spec(self) -> PodGroupSpec:
        return self.group.spec if self.group else _NO_SPEC

    @property
    def created(self) -> float:
        return self.group.metadata.created if self.group else 0.0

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
        """Whether every minimum is met by members that have room, or have had their turn."""
        minimum = self.minimum
        return (
            self.counted >= minimum.pods
            and all(self.counted_by_role[role] >= count for role, count in minimum.by_role.items())
            and all(self.whole_subgroups[position] >= count for position, count in minimum.subgroups.items())
        )

    @property
    def placed(self) -> int:
        return self.states[BINDING] + self.states[BOUND] + self.states[RUNNING]

    @property
    def terminating(self) -> int:
        return self.states[LEAVING] + self.states[STUCK]

    @property
    def finished(self) -> int:
        return self.states[SUCCEEDED] + self.states[FAILED] + self.states[SPENT]

    @property
    def starting(self) -> bool:
        """Whether its minimum has room but is not bound yet."""
        return any(hold.for_minimum for hold in self.holds)

    @property
    def is_under_way(self) -> bool:
        """Whether its Job has run, perhaps with an earlier PodGroup."""
        return self.job is not None and self.job.is_under_way

    @property
    def failed_nodes(self) -> tuple[str, ...]:
        """Where its Job's pods have failed of late. A retry prefers other nodes."""
        return self.job.status.failed_nodes if self.job else ()

    @property
    def partial(self) -> bool:
        return self.placed > 0 and not self.ready

    def is_spare(self, member: Member) -> bool:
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

    def read_spec(self, policy: Policy) -> None:
        spec = self.spec
        self.min_resources = requests_in(parse_amounts(spec.min_resources))
        roles = spec.min_task_member if spec.min_member >= sum(spec.min_task_member.values()) else {}
        subgroups = {position: each.min_sub_groups for position, each in enumerate(spec.sub_group_policy)}
        self.minimum = Minimum(spec.min_member, roles, subgroups if policy.subgroups else {})
        if not policy.gangs:
            self.minimum = Minimum()
        for member in self.members:
            self.count(member, -1)
        self.subgroups.clear()
        for member in self.members:
            self.join(member, policy)
            self.count(member, 1)

    def join(self, member: Member, policy: Policy) -> None:
        """Put the member in the subgroup of the first policy that selects it."""
        member.gang, member.subgroup = self, None
        self.members[member] = None
        labels = member.pod.metadata.labels
        for position, each in enumerate(self.spec.sub_group_policy):
            values = tuple(labels.get(key, "") for key in each.match_label_keys)
            if all(values) and (each.label_selector.matches(labels) if each.label_selector else values):
                if (subgroup := self.subgroups.get((position, values))) is None:
                    size = each.sub_group_size if policy.subgroups else 1
                    subgroup = self.subgroups[position, values] = Subgroup(position, values, each, size)
                subgroup.members[member] = None
                member.subgroup = subgroup
                return

    def leave(self, member: Member) -> None:
        del self.members[member]
        if subgroup := member.subgroup:
            del subgroup.members[member]
            if not subgroup.members:
                del self.subgroups[subgroup.position, subgroup.values]

    def count(self, member: Member, sign: int) -> None:
        """Add the member to the counts for its state, or take it out of them."""
        state = member.state
        self.states[state] += sign
        if state is PENDING:
            if sign > 0:
                self.pending[member] = None
            else:
                del self.pending[member]
        elif state.counts:
            self.counted += sign
            self.counted_by_role[member.role] += sign
            if subgroup := member.subgroup:
                was_whole = subgroup.counted >= subgroup.size
                subgroup.counted += sign
                self.whole_subgroups[subgroup.position] += (subgroup.counted >= subgroup.size) - was_whole
