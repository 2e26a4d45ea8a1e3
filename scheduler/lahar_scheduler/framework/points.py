"""The extension points. A plugin inherits those that it takes part in, and overrides the hooks that it needs.

`@switch` names the switch of the configuration file that turns a hook off. Filters and scores work on many nodes at
once: `rows` are rows of the node table, and a mask or score has one value for each.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

from lahar_api.podgroup import PodGroupSpec, Wait
from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Failure
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.plan import Decision
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import NO_MINIMUM, AssumedPods, Gang, Member, Minimum
from lahar_scheduler.state.nodes import CapacityByRow, Floats, Integers, Mask, Rows
from lahar_scheduler.state.queues import Pool, QueueNode
from lahar_scheduler.state.signatures import Signature
from lahar_scheduler.state.transaction import Transaction

F = TypeVar("F", bound=Callable[..., Any])
SortKey = tuple[Any, ...]  # The lowest goes first.

SWITCHES: dict[Callable[..., Any], str] = {}


def switch(name: str) -> Callable[[F], F]:
    def register(hook: F) -> F:
        SWITCHES[hook] = name
        return hook

    return register


def overrides(plugin: type, hook: Callable[..., Any]) -> bool:
    return getattr(plugin, hook.__name__, hook) is not hook


class Orders:
    """Who goes first. Gangs are compared by the plugins in the order of the file, and then by age."""

    ranks_partial_gangs = False  # If no plugin does, a partly placed gang goes before all others.
    breaks_ties = False  # It is asked after the other plugins, wherever the file lists it.
    orders_people = False  # Its key is the same for a person's gangs in a queue, and changes as they are placed.

    @switch("enableJobOrder")
    def gang_order(self, gang: Gang) -> SortKey:
        return ()

    @switch("enableJobOrder")
    def person_share(self, gang: Gang, more: Amounts) -> float:
        """Return what the gang's person would hold with so much more. Capacity is kept first for who holds least."""
        return 0

    @switch("enableTaskOrder")
    def pod_order(self, gang: Gang) -> Callable[[Member], SortKey] | None:
        return None

    @switch("enableQueueOrder")
    def queue_order(self) -> Mapping[QueueNode, SortKey]:
        """Return keys that are compared before the queues' shares."""
        return {}

    @switch("enableQueueOrder")
    def queue_handicap(self, queue: QueueNode) -> float:
        """Return what is added to the queue's share when queues are compared."""
        return 0


class Budget(NamedTuple):
    """An amount that a gang's minResources must fit in, beside what is held and what is promised in the pool."""

    pool: Pool
    resource: str
    amount: float
    held: float
    limit: Limit | None = None  # None if the amount follows from the size of the cluster.
    counts_elastic: bool = False  # Whether `held` includes what gangs hold beyond their minResources.

    @classmethod
    def of(cls, limit: Limit) -> "Budget":
        """Elastic pods are left out of what is held, as they keep no gang from admission."""
        return cls(limit.pool, limit.resource, limit.amount, limit.pool.firm.get(limit.resource, 0), limit)


class Admits:
    """What a gang needs to start, and whether it may."""

    def minimum(self, spec: PodGroupSpec) -> Minimum:
        return NO_MINIMUM

    def pre_filter(self, gang: Gang) -> Failure | None:
        """Stop an attempt before any node is looked at."""
        return None

    def is_special(self, gang: Gang) -> bool:
        """Whether its verdict on the gang may differ from that on an equal one, or change with no capacity freed."""
        return False

    def remark(self, gang: Gang) -> str:
        """Return what to add to the reason of an attempt that has just failed."""
        return ""

    def release_after(self) -> float | None:
        """Return for how many seconds a gang that has run may stay below its minimum. None is for ever."""
        return None

    @switch("enableJobEnqueued")
    def refusal(self, gang: Gang) -> Failure | None:
        """Vote against admission."""
        return None

    @switch("enableJobEnqueued")
    def budgets(self, gang: Gang, queue: QueueNode) -> list[Budget]:
        """Vote on admission by amounts. What the gang could evict is taken off what is held."""
        return []

    @switch("enableJobEnqueued")
    def overrules(self, gang: Gang) -> bool:
        """Whether the votes of later tiers do not count for this gang."""
        return False


class Limits:
    """How much some gangs may hold together. A queue's `capability` holds without any plugin."""

    @switch("enabledAllocatable")
    def pools(self, gang: Gang) -> list[Pool]:
        """Name the pools, besides its queues, that the gang's use is summed in."""
        return []

    @switch("enabledAllocatable")
    def limits(self, gang: Gang, queue: QueueNode) -> list[Limit]:
        return []


class Shares:
    """What each queue deserves. A configuration has at most one such plugin."""

    @property
    def follows_demand(self) -> bool:
        """Whether what a queue deserves depends on what all of them ask for."""
        return False

    @property
    def protects_only_deserved(self) -> bool:
        """Whether the protections that tenants can set give way when a queue holds more than it deserves."""
        return False

    @property
    def hierarchical(self) -> bool:
        """Whether two queues are compared by their branches of the tree."""
        return False

    def deserved(self) -> Mapping[QueueNode, dict[str, float]]:
        return {}

    @switch("enableQueueOrder")
    def share(self, queue: QueueNode) -> float:
        """Return how much of what it deserves the queue holds. The lowest goes first."""
        return 0


class Headroom(Protocol):
    """Free capacity that a node does not offer to pods of some signatures."""

    def kept(self, signature: Signature, resource: str, free: Callable[[str], Integers]) -> Integers | None: ...

    def explain(self, progress: str) -> Wait: ...


class Filters:
    """Where a pod may run. Its requests and cordons hold without any plugin."""

    @switch("enablePredicate")
    def node_checks(self, member: Member) -> list[Check]:
        """Check what depends on the node alone. The masks cover all rows, and come from `NodeTable.derived`."""
        return []

    @switch("enablePredicate")
    def conflict_checks(self, member: Member, rows: Rows, with_leaving: bool) -> list[Check]:
        """Check what other pods rule out, where the order in which a gang's pods are placed does not matter."""
        return []

    @switch("enablePredicate")
    def relation_checks(self, member: Member, rows: Rows) -> list[Check]:
        """Check what a pod needs of other pods. This is not asked again once its node is chosen."""
        return []

    @switch("enablePredicate")
    def clash(self, one: Member, other: Member) -> bool:
        """Whether two pods rule each other out on the same node."""
        return False

    @switch("enablePredicate")
    def headroom(self) -> Headroom | None:
        """This is asked once for each configuration."""
        return None


class Packing(NamedTuple):
    """A score from how full a node would be. A negative weight for a resource prefers empty nodes."""

    weight: float
    resources: dict[str, float]


class FullnessWeights(NamedTuple):
    by_resource: Mapping[str, float]  # The score of a node that this resource would fill.
    balance: float = 0  # What an uneven use of its resources costs.


class BatchScores(Protocol):
    """Scores that change as pods of the same gang are placed."""

    def score(self, member: Member, rows: Rows, capacity: Integers) -> Floats: ...

    def placed(self, member: Member) -> None: ...


class Scores:
    """Which node is best. Each score spans about 100 times its weight, and the scores add up."""

    @switch("enableNodeOrder")
    def node_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        """Return the scores that placing more such pods does not change."""
        return None

    @switch("enableNodeOrder")
    def neighbour_scores(self, member: Member, rows: Rows, feasible: Mask) -> Floats | None:
        """Return the scores that depend on other pods. Only pods with rules about pods are asked for."""
        return None

    @switch("enableNodeOrder")
    def fullness(self, signature: Signature) -> FullnessWeights:
        """This is asked once for each signature."""
        return FullnessWeights({})

    @switch("enableNodeOrder")
    def batch_scores(self, gang: Gang) -> BatchScores | None:
        return None

    @switch("enableNodeOrder")
    def domain_packing(self) -> Packing | None:
        """Return how network domains are compared for a gang that has a topology."""
        return None


class Allocates:
    """What a pod with volume claims or devices needs besides its node. For devices, see also `DeviceTracker`."""

    @switch("enablePredicate")
    def alternatives(self, gang: Gang) -> list[AbstractContextManager[None]]:
        """Return narrower forms of what the pending members ask for. Each is tried before the gang as it is."""
        return []

    @switch("enablePredicate")
    def reserve(self, transaction: Transaction, member: Member, row: int) -> None:
        """Set aside what the member gets on a row that has passed the filters."""

    @switch("enablePredicate")
    def also_kept(self, members: Sequence[Member]) -> CapacityByRow:
        """Return what a plan must keep besides the requests of its members, which are on their rows in a trial."""
        return {}

    @switch("enablePredicate")
    def pre_bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
        """Add the writes that must precede the binds. Return what the pods still wait for."""
        return None

    @switch("enablePredicate")
    def bind_annotations(self, member: Member) -> dict[str, str]:
        """Return what tells the node of the devices of a member that is being bound."""
        return {}

    @switch("enablePredicate")
    def past_failures(self, member: Member, rows: Rows) -> Floats | None:
        """Return how often the member's claims have failed on each row."""
        return None

    @switch("enablePredicate")
    def tied(self, members: Sequence[Member]) -> set[Member]:
        """Return those that share a claim, and so may all have to follow the first of them to its node."""
        return set()


class PreemptionRule(Protocol):
    """One plugin's view of what one gang may take in its own queue."""

    allows_up_to: float  # The highest priority of a gang that it may offer.
    tolerates_up_to: float  # Above this priority it vetoes what other tiers offer.

    def allows(self, victim: Member, theirs: Gang) -> bool: ...

    def outranks(self, mate: Member) -> bool:
        """Whether the pods to be placed may take the node of another pod of their own gang, of lower priority."""

    def reason(self, theirs: Gang) -> str:
        """Say why that gang loses pods, or nothing if this rule is not why."""


class ReclaimRule(Protocol):
    def may_take_from(self, queue: QueueNode) -> bool:
        """False only if `allows` would refuse every pod of the queue. It spares a search through them all."""

    def allows(self, victim: Member, theirs: Gang) -> bool: ...


class Evicts:
    """Whose pods a gang may take."""

    @switch("enablePreemptable")
    def preemption(self, gang: Gang, members: Sequence[Member]) -> PreemptionRule:
        """A victim needs the consent of all the plugins of one tier."""
        raise NotImplementedError

    @switch("enableJobStarving")
    def preempts_for_elastic_pods(self) -> bool:
        """The first tier that has a view decides, and all its plugins must agree."""
        return False

    @switch("enableReclaimable")
    def reclaim(self, gang: Gang, needed: Amounts, for_elastic: bool) -> ReclaimRule | None:
        """Return None if the gang's queue has no claim. Only the first such plugin is asked."""
        return None


class Protects:
    """Which pods are never victims. `enablePreemptable` and `enableReclaimable` turn these off for their actions."""

    set_by_tenants = False  # Whoever owns a pod can give it this protection.

    def protected_until(self, member: Member) -> float:
        """Return a time, which may be infinite."""
        return 0

    def forbids(self, transaction: Transaction, members: Sequence[Member]) -> bool:
        """Whether these pods may not go together with the transaction's earlier victims."""
        return False

    def may_protect(self, member: Member) -> bool:
        """Whether it might keep the pod from eviction once that runs. Such a pod borrows no guarantee."""
        return False


PROTECTION_SWITCHES = {False: "enablePreemptable", True: "enableReclaimable"}  # By whether it is across queues.


class Reserves:
    """For which waiting gangs capacity is kept."""

    @switch("enableJobPipelined")
    def patience(self) -> float | None:
        """Return how much longer a gang is expected to run without an estimate, or None to reserve nothing."""
        return None

    @switch("enableJobPipelined")
    def reservation_due(self, gang: Gang) -> float | None:
        """Return from when the gang has a reservation, if it is first in line."""
        return None

    @switch("enableJobPipelined")
    def depth(self) -> int:
        """Return how many gangs of one queue may have plans for the same nodes."""
        return 1

    @switch("enableJobOrder")
    def most_urgent(self, gangs: Sequence[Gang]) -> tuple[Gang, float]:
        """Choose among gangs of one priority, which come oldest first. Also return until when that choice holds."""
        return gangs[0], math.inf

    @switch("enableJobPipelined")
    def doubts(self, gang: Gang) -> bool:
        """Whether the gang counts as giving no estimate. Reconsider the gang when this changes."""
        return False

    @switch("enableJobPipelined")
    def may_pass_share_from(self, gang: Gang) -> float:
        """Return from when a gang that is larger than its queue's whole fair share may be in line."""
        return math.inf
