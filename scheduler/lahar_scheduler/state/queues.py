"""The queue tree, with what the gangs below each queue hold and want."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass

import msgspec

from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, ResourceList, add_to, parse_amounts
from lahar_api.queue import Queue
from lahar_scheduler.state.gangs import Gang, Usage

NODE_GROUP_LIMITS = "volcano.sh/nodegroup-resource-limits"

Rank = tuple[float, float, str]


class Ranking:
    """Gangs, kept in the order of their ranks."""

    def __init__(self) -> None:
        self.entries: list[tuple[Rank, Gang]] = []

    def change(self, rank: Rank, gang: Gang, sign: int) -> None:
        if sign > 0:
            insort(self.entries, (rank, gang))
        else:
            del self.entries[self.ahead_of(rank)]

    def ahead_of(self, rank: Rank) -> int:
        return bisect_left(self.entries, (rank,))


class QueueNode:
    def __init__(self, queue: Queue) -> None:
        spec = queue.spec
        self.queue = queue
        self.name = queue.metadata.name
        self.children: list[QueueNode] = []
        self.path = [self]  # Itself, then each ancestor.
        self.flaw = ""  # Why nothing can be scheduled here.
        self.capability = {
            resource: amount
            for resource, amount in parse_amounts(spec.capability).items()
            if resource != PODS and (amount or resource not in (CPU, MEMORY))
        }
        self.guarantee = parse_amounts(spec.guarantee.resource)
        self.stated_deserved = parse_amounts(spec.deserved)
        self.reserved: Amounts = {}  # The part of its guarantee that the cluster can honour.
        self.real_capability: Amounts = {}
        self.deserved: dict[str, float] = {}
        self.node_group_limits: dict[str, Amounts] = {}

        self.usage = Usage()
        self.use_by_row: dict[str, Counter[int]] = {}  # Kept only under node group limits.
        self.request: Amounts = {}
        self.firm: Amounts = {}
        self.promised: Amounts = {}
        self.hoped: Amounts = {}
        self.firm_by_priority: dict[int, Amounts] = {}
        self.gangs: dict[Gang, None] = {}
        self.holders = Ranking()  # Cheapest victim first.
        self.with_spares = Ranking()
        self.waiting = Ranking()
        self.admitted_hopeless = 0
        self.hopeless: Amounts = {}  # The minResources of those gangs, here and below.

    @property
    def state(self) -> str:
        """A queue with no state yet has its parent's."""
        return next((level.queue.status.state for level in self.path if level.queue.status.state), "Open")


@dataclass(frozen=True, slots=True)
class Entry:
    """What one gang adds to its queue, besides the usage of its members."""

    queue: QueueNode
    priority: int
    created: float
    request: Amounts  # What it holds and what it asks for.
    firm: Amounts  # What it holds of its minResources.
    unmet: Amounts  # The rest of its minResources, once it is admitted.
    blocked: bool  # If so, `unmet` is only hoped for, and does not keep out a gang that could run.
    ready: bool
    holds: bool
    has_spares: bool
    waits: bool
    admitted_hopeless: bool
    min_resources: Amounts

    def post(self, gang: Gang, sign: int) -> None:
        queue = self.queue
        for level in queue.path:
            add_to(level.request, self.request, sign)
            add_to(level.firm, self.firm, sign)
            add_to(level.hoped if self.blocked else level.promised, self.unmet, sign)
            if self.admitted_hopeless:
                add_to(level.hopeless, self.min_resources, sign)
        if self.firm:
            add_to(queue.firm_by_priority.setdefault(self.priority, {}), self.firm, sign)
        if self.holds:
            queue.holders.change((self.priority, -self.created, gang.key), gang, sign)
        if self.has_spares:
            queue.with_spares.change((self.priority, -self.created, gang.key), gang, sign)
        if self.waits:
            queue.waiting.change((-self.priority, self.created, gang.key), gang, sign)
        queue.admitted_hopeless += sign * self.admitted_hopeless


def entry_for(gang: Gang) -> Entry | None:
    if gang.queue is None:
        return None
    allocated = gang.usage.allocated
    request = {resource: amount for resource, amount in allocated.items() if amount}
    if not gang.sidelined:
        add_to(request, gang.asked)
    needed = gang.min_resources
    firm = {name: held for name, amount in needed.items() if (held := min(amount, allocated.get(name, 0)))}
    holds, ready = allocated.get(PODS, 0) > 0, gang.ready
    # A Job's minResources are its pods, so none of it is still to come once they have all had room.
    settled = gang.completed or (ready and gang.counted > 0 and gang.job is not None)
    expects = gang.admitted and not (gang.sidelined or gang.stalled or settled)
    return Entry(
        gang.queue,
        gang.priority,
        gang.created,
        request,
        firm,
        unmet={name: rest for name, amount in needed.items() if expects and (rest := amount - firm.get(name, 0))},
        blocked=gang.blocked,
        ready=ready,
        holds=holds,
        has_spares=holds and (gang.counted > gang.minimum.pods or not ready),
        waits=not (ready or gang.sidelined or gang.completed),
        admitted_hopeless=gang.admitted and gang.hopeless,
        min_resources=needed,
    )


def build_tree(queues: dict[str, Queue]) -> tuple[dict[str, QueueNode], dict[str, str]]:
    """Link the queues, parents first. Also return what is wrong with any; a flaw affects only its subtree."""
    nodes = {name: QueueNode(queues[name]) for name in sorted(queues)}
    problems = {}
    for node in nodes.values():
        while (parent := node.path[-1].queue.parent) is not None:
            if parent not in nodes:
                node.flaw = f"queue {parent}, the parent of queue {node.path[-1].name}, does not exist"
            elif nodes[parent] in node.path:
                node.flaw = f"queue {parent} is its own ancestor"
            else:
                node.path.append(nodes[parent])
                continue
            problems[node.name] = node.flaw
            node.path = [node]
            break
        if len(node.path) > 1:
            node.path[1].children.append(node)
        try:
            node.node_group_limits = _node_group_limits(node.queue)
        except ValueError as error:
            node.flaw = problems[node.name] = f"annotation {NODE_GROUP_LIMITS} of queue {node.name} is wrong: {error}"
    return dict(sorted(nodes.items(), key=lambda item: len(item[1].path))), problems


def _node_group_limits(queue: Queue) -> dict[str, Amounts]:
    text = queue.metadata.annotations.get(NODE_GROUP_LIMITS, "{}")
    return {name: parse_amounts(each) for name, each in msgspec.json.decode(text, type=dict[str, ResourceList]).items()}
