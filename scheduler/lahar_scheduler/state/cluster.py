"""The parts of the state, and the changes that span several of them. Each requeues the gangs that it may help."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from lahar_api.cluster import Namespace, PriorityClass
from lahar_api.hypernode import HyperNode
from lahar_api.node import Node
from lahar_api.priorities import priority_class_of
from lahar_scheduler.state.assumed import Assumed
from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.clock import Clock
from lahar_scheduler.state.effort import Effort
from lahar_scheduler.state.gang_table import GangTable
from lahar_scheduler.state.gangs import NO_ROW, Gang, Member
from lahar_scheduler.state.network import Topology
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.pod_states import ABSENT, LEAVING, State
from lahar_scheduler.state.pods import Pods
from lahar_scheduler.state.queue_tree import QueueTree
from lahar_scheduler.state.withheld import Withheld

T = TypeVar("T")


class Cluster:
    def __init__(self, scheduler_names: frozenset[str], checkpoint: Callable[[], None]) -> None:
        self.scheduler_names = scheduler_names
        self.checkpoint = checkpoint  # Every long loop calls it, so that the host can pause the cycle there.
        self.clock = Clock()
        self.changes = Changes(self.clock)
        self.effort = Effort()
        self.nodes = NodeTable()
        self.topology = Topology(self.nodes)
        self.pods = Pods(self.nodes, checkpoint)
        self.assumed = Assumed(self.pods, self.changes)
        self.withheld = Withheld(self.nodes, self.changes)
        self.queues = QueueTree(self.changes, checkpoint)
        self.gangs = GangTable(self.queues, self.changes)
        self.priority_classes: dict[str, PriorityClass] = {}

    @property
    def now(self) -> float:
        return self.clock.now

    def with_checkpoints(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.checkpoint()
            yield item

    def priority_of(self, class_name: str) -> int:
        priority_class = priority_class_of(class_name, self.priority_classes)
        return priority_class.value if priority_class else 0

    def put_node(self, node: Node, *, exists: bool) -> None:
        row = self.nodes.row(node.key)
        if self.nodes.put(row, node if exists else None):
            self.assumed.suspect_row(row)
            self.topology.invalidate()
            self.queues.outdate_shares()  # Shares are parts of the usable nodes.
            self.changes.requeue_all()
        self.pods.recycle(row)

    def put_hyper_node(self, hyper_node: HyperNode, *, exists: bool) -> None:
        if self.topology.put(hyper_node, exists=exists):
            self.changes.requeue_all()
            for gang in self.gangs:
                if gang.has_any_topology:
                    self.changes.report(gang)
                    self.assumed.drop_all(gang)

    def put_namespace(self, namespace: Namespace, *, exists: bool) -> None:
        if self.pods.neighbours.set_namespace(namespace.key, namespace.metadata.labels if exists else None):
            self.changes.requeue_all()

    def add_placeholder(self, member: Member, gang: Gang, state: State) -> Member:
        self.pods.add(member, gang)
        self.pods.move(member, state)
        return member

    def remove_member(self, member: Member) -> None:
        self.assumed.drop_with(member)
        if member.row != NO_ROW:
            self.changes.requeue_all()
        self.pods.remove(member)
        if member.gang:
            self.changes.requeue(member.gang)

    def set_state(self, member: Member, state: State, node: str = "") -> None:
        """Put a member in the state that its pod shows."""
        changes, gang, old = self.changes, member.gang, member.state
        row = self.nodes.row(node) if state.stays or state.occupies else NO_ROW
        if state is old and row == member.row:
            return
        self.assumed.drop_with(member)
        old_row = member.row
        self.pods.move(member, state, row)
        if old.counts and old.bound and state.counts and state.bound and row == old_row:
            if gang:
                changes.report(gang)  # It has only come a step nearer to running.
            return
        changes.outdate_reasons()
        if old_row != NO_ROW or member.may_be_selected:
            changes.requeue_all()
        self.pods.recycle(old_row)
        if state.stays:
            # The scheduler did not place this pod. It may be in the way of assumed pods, on its node or by its rules.
            self.assumed.suspect_row(row)
            # If it was taken to be leaving, pods on any node may have counted on its part of a queue's capability.
            if member.may_be_selected or member.signature.rules or old is LEAVING:
                self.assumed.suspect_all()
        if gang and old is not ABSENT and not state.counts:
            self.gangs.reconsider(gang)
        elif gang:
            changes.requeue(gang)
