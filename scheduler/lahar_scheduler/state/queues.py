"""One queue of the tree, with what the gangs below it hold and want."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from lahar_api.access import Access
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, add_to, parse_amounts
from lahar_api.queue import Queue

Rank = tuple[float, float, str]  # The last is the gang's key.
Size = frozenset[tuple[str, int]]  # Amounts, as a key.
Tracker = Callable[[int, Amounts, int], None]  # Is told a row, a pod's requests, and whether it comes (1) or goes (-1).


@dataclass(slots=True)
class Usage:
    allocated: Amounts = field(default_factory=dict)  # By members that stay, bound or not yet.
    leaving: Amounts = field(default_factory=dict)
    bound: Amounts = field(default_factory=dict)  # Leaving members included.


class Pool:
    """Gangs whose use is summed, so that it can be limited: those below a queue, or those that a plugin names."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.usage = Usage()
        self.gangs_with_nodes = 0
        self.request: Amounts = {}  # What they hold and what they ask for.
        self.firm: Amounts = {}  # What they hold of their minResources.
        self.promised: Amounts = {}  # The rest of the minResources of admitted gangs.
        self.hoped: Amounts = {}  # The same for those that were tried and found no nodes.
        self.infeasible: Amounts = {}  # The minResources of admitted gangs that wait for a larger cluster.


class Ranking:
    """Gangs' ranks, kept in order."""

    def __init__(self) -> None:
        self.ranks: list[Rank] = []

    def __bool__(self) -> bool:
        return bool(self.ranks)

    def change(self, rank: Rank, sign: int) -> None:
        if sign > 0:
            insort(self.ranks, rank)
        else:
            del self.ranks[self.ahead_of(rank)]

    def ahead_of(self, rank: Rank) -> int:
        return bisect_left(self.ranks, rank)


class QueueNode(Pool):
    def __init__(self, queue: Queue) -> None:
        super().__init__(queue.metadata.name)
        spec = queue.spec
        self.queue = queue
        self.children: list[QueueNode] = []
        self.path = [self]  # Itself, then each ancestor.
        self.error = ""  # Why nothing can be scheduled here.
        self.access = Access()
        self.capability = {
            resource: amount
            for resource, amount in parse_amounts(spec.capability).items()
            if resource != PODS and (amount or resource not in (CPU, MEMORY))
        }
        self.guarantee = parse_amounts(spec.guarantee.resource)
        self.stated_deserved = parse_amounts(spec.deserved)
        self.guaranteed: Amounts = {}  # The part of its guarantee that the cluster can honour.
        self.real_capability: Amounts = {}
        self.deserved: dict[str, float] = {}
        self.trackers: list[Tracker] = []  # Of plugins that limit its use on some nodes.

        # Its own gangs, without those of the queues below it.
        self.gang_keys: dict[str, None] = {}
        self.firm_by_priority: dict[int, Amounts] = {}
        self.holders = Ranking()  # Those that have nodes, the cheapest victim first.
        self.holder_sizes: Counter[tuple[int, Size]] = Counter()  # By priority, and by what they have bound.
        self.with_elastic = Ranking()
        self.waiting = Ranking()
        self.waiting_of: dict[str, Ranking] = {}  # By person, for those who have any.
        self.admitted_infeasible = 0

    def apart_from(self, other: QueueNode) -> list[QueueNode]:
        """Return the queue and those of its ancestors that the other is not below."""
        return [level for level in self.path if level not in other.path]

    @property
    def state(self) -> str:
        """A queue with no state yet has its parent's."""
        return next((level.queue.status.state for level in self.path if level.queue.status.state), "Open")


class Entry(msgspec.Struct, frozen=True):
    """What one gang adds to its queue and its other pools, besides the usage of its members."""

    key: str
    queue: QueueNode
    pools: tuple[Pool, ...]
    person: str
    priority: int
    created: float
    min_resources: Amounts
    request: Amounts
    held: Amounts
    bound: Size
    firm: Amounts
    unmet: Amounts  # The rest of its minResources, once it is admitted.
    blocked: bool  # If so, `unmet` is only hoped for, and does not keep out a gang that could run.
    ready: bool
    has_nodes: bool
    has_elastic: bool
    waits: bool
    admitted_infeasible: bool

    def post(self, sign: int) -> None:
        queue = self.queue
        for pool in self.pools:
            pool.gangs_with_nodes += sign * self.has_nodes
            add_to(pool.request, self.request, sign)
            if self.firm:
                add_to(pool.firm, self.firm, sign)
            if self.unmet:
                add_to(pool.hoped if self.blocked else pool.promised, self.unmet, sign)
            if self.admitted_infeasible:
                add_to(pool.infeasible, self.min_resources, sign)
        if self.firm:
            add_to(queue.firm_by_priority.setdefault(self.priority, {}), self.firm, sign)
        if self.has_nodes:
            queue.holders.change((self.priority, -self.created, self.key), sign)
            queue.holder_sizes[self.priority, self.bound] += sign
            if not queue.holder_sizes[self.priority, self.bound]:
                del queue.holder_sizes[self.priority, self.bound]
        if self.has_elastic:
            queue.with_elastic.change((self.priority, -self.created, self.key), sign)
        if self.waits:
            own = queue.waiting_of.setdefault(self.person, Ranking())
            for ranking in (queue.waiting, own):
                ranking.change((-self.priority, self.created, self.key), sign)
            if not own:
                del queue.waiting_of[self.person]
        queue.admitted_infeasible += sign * self.admitted_infeasible
