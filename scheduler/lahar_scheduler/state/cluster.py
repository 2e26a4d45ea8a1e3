"""The whole state, and the one function that moves a member through it."""

from collections import Counter, defaultdict

from lahar_api.cluster import PodDisruptionBudget, PriorityClass, ResourceQuota
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.meta import Object
from lahar_api.pod import Pod, PodSpec
from lahar_api.quantities import Amounts, add_to
from lahar_api.queue import PastUse, Queue
from lahar_scheduler.plan import Notice
from lahar_scheduler.policy import Policy
from lahar_scheduler.state.alarms import Alarms
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import ABSENT, LEAVING, NO_ROW, PENDING, Member, State
from lahar_scheduler.state.neighbours import Neighbours
from lahar_scheduler.state.network import Network
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.queues import QueueNode, entry_for
from lahar_scheduler.state.shapes import Shape, shape_key
from lahar_scheduler.state.storage import Storage
from lahar_scheduler.state.volume_stock import VolumeStock


class Cluster:
    def __init__(self, policy: Policy, scheduler_names: frozenset[str]) -> None:
        self.policy = policy
        self.scheduler_names = scheduler_names
        self.now = 0.0
        self.last_arrival = 0.0  # Of a pod that had a stand-in.
        self.nodes = NodeTable()
        self.neighbours = Neighbours()
        self.storage = Storage()
        self.volume_stock = VolumeStock(self.storage, self.nodes)
        self.alarms = Alarms()
        self.pods: dict[str, Member] = {}  # By key.
        self.on_row: dict[int, dict[Member, None]] = defaultdict(dict)
        self.leaving = 0  # How many members are.
        self.gangs: dict[str, Gang] = {}
        self.holding: dict[Gang, None] = {}  # Gangs that have holds.
        self.jobs: dict[str, Job] = {}  # By UID.
        self.admitted: dict[str, dict[str, PodSpec]] = {}  # By Job UID and task: what admission makes of its pods.
        self.queue_objects: dict[str, Queue] = {}
        self.queues: dict[str, QueueNode] = {}  # Parents first.
        self.hyper_nodes: dict[str, HyperNode] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        self.quotas: dict[str, dict[str, ResourceQuota]] = {}  # By namespace and name.
        self.budgets: dict[str, dict[str, PodDisruptionBudget]] = {}
        self.budget_spent: dict[str, list[Member]] = {}  # By budget: victims that its status does not show yet.
        self.past_use: dict[str, tuple[PastUse, Amounts]] = {}  # By queue UID: a record, and what it has held since.
        self._shapes: dict[bytes, Shape] = {}
        self._network: Network | None = None

        # What has happened since the scheduler last looked.
        self.changes = 0  # Counts whatever could make a reported reason out of date.
        self.room_freed = False
        self.requests_changed = False
        self.has_newcomers = False  # Gangs that count in this round's shares, and may prove unable to run.
        self.hyper_nodes_changed = False
        self.needing_turn: dict[Gang, None] = {}
        self.needing_report: dict[Gang, None] = {}
        self.notices: list[Notice] = []

    @property
    def network(self) -> Network:
        if self._network is None:
            self._network = Network(self.hyper_nodes, self.nodes)
        return self._network

    def priority_of(self, class_name: str) -> int:
        """Return the value of a PriorityClass, or else that of the default class."""
        if priority_class := self.priority_classes.get(class_name):
            return priority_class.value
        return min((each.value for each in self.priority_classes.values() if each.global_default), default=0)

    def network_changed(self) -> None:
        self._network = None
        self.hyper_nodes_changed = True

    def wake(self) -> None:
        """Have every waiting gang tried again."""
        self.room_freed = True
        self.changes += 1

    def notify(self, subject: Object, reason: str, message: str) -> None:
        self.notices.append(Notice(subject, reason, message))

    def touch(self, gang: Gang) -> None:
        """Have one gang tried again."""
        self.needing_turn[gang] = self.needing_report[gang] = None

    def shape_of(self, pod: Pod) -> Shape:
        key = shape_key(pod)
        return self._shapes.get(key) or Shape(key, pod)

    def add(self, member: Member, gang: Gang | None) -> None:
        """Take in a member, in state ABSENT."""
        shape = member.shape = self._shapes.setdefault(member.shape.key, member.shape)
        if not shape.users:
            self.neighbours.add_shape(shape)
        shape.users += 1
        self.neighbours.add(member)
        if gang:
            gang.join(member, self.policy)
            gang.count(member, 1)

    def remove(self, member: Member) -> None:
        row = member.row
        self.move(member, ABSENT)
        if gang := member.gang:
            gang.count(member, -1)
            gang.leave(member)
        self.neighbours.remove(member)
        member.shape.users -= 1
        if not member.shape.users:
            del self._shapes[member.shape.key]
            self.neighbours.remove_shape(member.shape)
        if row != NO_ROW:
            self.recycle(row)

    def recycle(self, row: int) -> None:
        nodes = self.nodes
        if nodes.objects[row] is None and not self.on_row[row] and nodes.row_of.get(nodes.names[row]) == row:
            self.nodes.recycle(row)

    def move(self, member: Member, state: State, row: int = NO_ROW) -> None:
        """Change a member's state and node, and every sum that follows from them."""
        old, gang = member.state, member.gang
        if row != member.row and member.row != NO_ROW and row != NO_ROW:
            self.move(member, ABSENT)
            old = ABSENT
        requests, place = member.shape.requests, max(row, member.row)
        stays, occupies, bound = state.stays - old.stays, state.occupies - old.occupies, state.bound - old.bound
        tallied = (stays or row != member.row) and (member.selections or member.shape.rules or member.shape.ports)

        if tallied and member.row != NO_ROW:
            self.neighbours.count(member, -1)
        if gang:
            gang.count(member, -1)
        if row != member.row:
            self._change_row(member, row)
        member.state = state
        if gang:
            gang.count(member, 1)
        if tallied and row != NO_ROW:
            self.neighbours.count(member, 1)

        leaves = (state is LEAVING) - (old is LEAVING)
        self.leaving += leaves
        if stays or occupies:
            for resource, amount in requests.items():
                column = self.nodes.column(resource)
                if stays:
                    column.future[place] -= stays * amount
                if occupies:
                    column.now[place] -= occupies * amount
        if gang:
            if asks := (state is PENDING) - (old is PENDING):
                add_to(gang.asked, requests, asks)
            for usage in gang.ledgers:
                if stays:
                    add_to(usage.allocated, requests, stays)
                if bound:
                    add_to(usage.bound, requests, bound)
                if leaves:
                    add_to(usage.leaving, requests, leaves)
            if stays and gang.queue and gang.queue.node_group_limits:
                _count_on_row(gang.queue, member, place, stays)

    def assign_queue(self, gang: Gang, queue: QueueNode | None) -> None:
        """Move the gang's usage from the queue that counts it now to another."""
        self._post_usage(gang, -1)
        gang.queue = queue
        gang.ledgers = [gang.usage, *(level.usage for level in (queue.path if queue else ()))]
        self._post_usage(gang, 1)
        self.account(gang)

    def account(self, gang: Gang) -> None:
        """Bring the gang's entry in its queue up to date."""
        old, new = gang.entry, entry_for(gang)
        if old == new:
            return
        if old:
            old.post(gang, -1)
        if new:
            new.post(gang, 1)
        gang.entry = new
        if not (old and new and old.queue is new.queue and old.request == new.request):
            self.requests_changed = True
        kept = new and old and new.queue is old.queue and new.blocked <= old.blocked
        if old and old.unmet and not (kept and new and (new.unmet == old.unmet or new.firm != old.firm)):
            self.wake()  # What was promised to it is free for others.
        elif old and old.admitted_hopeless and not (new and new.admitted_hopeless):
            self.wake()

    def _post_usage(self, gang: Gang, sign: int) -> None:
        if (queue := gang.queue) is None:
            return
        if sign > 0:
            queue.gangs[gang] = None
        else:
            del queue.gangs[gang]
        for usage in gang.ledgers[1:]:
            add_to(usage.allocated, gang.usage.allocated, sign)
            add_to(usage.bound, gang.usage.bound, sign)
            add_to(usage.leaving, gang.usage.leaving, sign)
        for member in gang.members if queue.node_group_limits else ():
            if member.state.stays:
                _count_on_row(queue, member, member.row, sign)

    def _change_row(self, member: Member, row: int) -> None:
        if row == NO_ROW:
            del self.on_row[member.row][member]
            if member.claims:
                self.storage.count(member, -1)
        member.row = row
        if row != NO_ROW:
            self.on_row[row][member] = None
            if member.claims:
                self.storage.count(member, 1)


def _count_on_row(queue: QueueNode, member: Member, row: int, sign: int) -> None:
    for resource, amount in member.shape.requests.items():
        queue.use_by_row.setdefault(resource, Counter())[row] += sign * amount
