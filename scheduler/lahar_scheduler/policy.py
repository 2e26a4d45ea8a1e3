"""The scheduler's configuration, as typed values. `configuration` reads it from Volcano's file format."""

from dataclasses import dataclass, field
from typing import Literal

from lahar_api.findings import Finding

JobOrder = Literal["priority", "gang", "drf", "sla"]
Vote = Literal["overcommit", "shares", "resourcequota"]
Protection = Literal["conformance", "pdb", "cdp"]

STRATEGY_SIGNS = {"MostAllocated": 1, "LeastAllocated": -1}  # Of the weights in a `Packing`.


@dataclass(frozen=True)
class Eviction:
    """One of the four actions that evict: the same search, under different rules."""

    action: str
    across_queues: bool
    protections: frozenset[Protection]
    breaks_gangs: bool = True
    takes_whole_gangs: bool = False
    domains_compared: int = 8


@dataclass(frozen=True)
class Preemption:
    """What entitles a gang to the room of another in its own queue."""

    by_priority: bool = False
    by_share: bool = False
    needs_both: bool = False
    for_spares: bool = False


@dataclass(frozen=True)
class Shares:
    kind: Literal["proportion", "capacity"]
    hierarchical: bool = False
    ancestor_reclaim_level: int = 0
    orders: bool = True
    limits: bool = True
    reclaims: bool = True


@dataclass(frozen=True)
class DrfTree:
    orders: bool = True
    reclaims: bool = True


@dataclass(frozen=True)
class Sla:
    waiting_seconds: float | None = None
    overrules: frozenset[Vote] = frozenset()
    keeps_room: bool = False


@dataclass(frozen=True)
class Reservations:
    after_seconds: float = 600
    patience_seconds: float = 3600  # With a running gang that has no estimate, or is past it.
    shortest_first: bool = True


@dataclass(frozen=True)
class NodeGroupRules:
    strict: bool = True
    hierarchical: bool = False
    ordered_preferences: bool = False
    filters: bool = True
    scores: bool = True


@dataclass(frozen=True)
class Filters:
    """Resources, the pod limit and cordons always hold."""

    node_affinity: bool = False
    taints: bool = False
    ports: bool = False
    pod_affinity: bool = False
    spread: bool = False
    volume_binding: bool = False
    volume_zone: bool = False
    volume_limits: bool = False
    volume_bind_seconds: float = 600
    # For each scarce resource, what each idle unit of it keeps free from pods that do not ask for it.
    kept_per_idle_unit: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Packing:
    """A score from how full a node would be. A negative weight for a resource prefers empty nodes."""

    weight: float
    resources: dict[str, float]


@dataclass(frozen=True)
class NetworkScores:
    packing: Packing
    packs_other_pods: bool = True
    fading: float = 0.8


@dataclass(frozen=True)
class Scores:
    least_requested: float = 0
    most_requested: float = 0
    balanced: float = 0
    node_affinity: float = 0
    pod_affinity: float = 0
    taints: float = 0
    images: float = 0
    spread: float = 0
    task_topology: float = 0
    binpack: Packing | None = None
    strategy_fit: Packing | None = None
    scarce: Packing | None = None
    network: NetworkScores | None = None


@dataclass(frozen=True)
class Policy:
    allocates: bool = True
    backfills: bool = True
    gangs: bool = True
    subgroups: bool = True
    job_order: tuple[JobOrder, ...] = ()
    pods_by_priority: bool = False
    pods_by_bucket: bool = False
    votes: frozenset[Vote] = frozenset()
    overcommit_factor: float = 1.2
    shares: Shares | None = None
    drf_tree: DrfTree | None = None
    sla: Sla | None = None
    reservations: Reservations | None = None
    past_use_half_life: float | None = None
    node_groups: NodeGroupRules | None = None
    evictions: tuple[Eviction, ...] = ()
    preemption: Preemption = Preemption()
    filters: Filters = field(default_factory=Filters)
    scores: Scores = Scores()
    warnings: tuple[Finding, ...] = ()

    @property
    def evicts_across_queues(self) -> bool:
        return any(each.across_queues for each in self.evictions)
