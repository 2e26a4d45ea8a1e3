"""Every observed object, sent to the part of the state that it changes."""

from typing import TypeVar

from lahar_api import kinds
from lahar_api.cluster import Namespace, PodDisruptionBudget, PriorityClass, ResourceQuota
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.meta import Object
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.storage import SELECTED_NODE, PersistentVolumeClaim
from lahar_scheduler import holds
from lahar_scheduler.intake.groups import Groups
from lahar_scheduler.intake.pods import Pods
from lahar_scheduler.placement.volumes import set_back
from lahar_scheduler.planning.endings import estimate_of
from lahar_scheduler.policy import Policy
from lahar_scheduler.shares.sizing import set_deserved, size_queues
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import LEAVING
from lahar_scheduler.state.queues import QueueNode, build_tree
from lahar_scheduler.state.storage import StorageObject, is_bound

T = TypeVar("T", bound=Object)

OBSERVED_KINDS: tuple[kinds.Kind[Object], ...] = (
    *(kinds.NODE, kinds.NAMESPACE, kinds.PRIORITY_CLASS, kinds.RESOURCE_QUOTA, kinds.DISRUPTION_BUDGET),
    *(kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS, kinds.CSI_NODE, kinds.CSI_DRIVER, kinds.CSI_CAPACITY),
    *(kinds.HYPER_NODE, kinds.QUEUE, kinds.JOB, kinds.POD_GROUP, kinds.POD),
)


class Intake:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.groups = Groups(cluster)
        self.pods = Pods(cluster, self.groups)
        self._tree_changed = False
        self._sized_for: object = None
        self._flaws: dict[str, str] = {}
        self._problems: dict[str, str] = {}

    def apply(self, obj: Object, *, exists: bool) -> None:
        """An object that makes no sense gets an event and is treated as absent."""
        try:
            self._apply(obj, exists=exists)
        except ValueError as error:
            self._cluster.notify(obj, "Malformed", f"the scheduler sets it aside: {error}")
            self._apply(obj, exists=False)

    def set_policy(self, policy: Policy) -> None:
        self._cluster.policy = policy
        self._tree_changed = True
        for gang in self._cluster.gangs.values():
            self.groups.reread(gang)

    def finish(self) -> None:
        """Work out what follows from all the changes of a round."""
        cluster = self._cluster
        if self._tree_changed:
            self._rebuild_tree()
        self.groups.finish()
        if self._tree_changed or self._sized_for != cluster.nodes.total:
            self._sized_for = dict(cluster.nodes.total)
            problems = size_queues(cluster) | self._flaws
            for name in sorted(problems.keys() - self._problems.keys()):
                reason = "InvalidQueue" if name in self._flaws else "GuaranteeNotHonoured"
                cluster.notify(cluster.queue_objects[name], reason, problems[name])
            self._problems, cluster.requests_changed = problems, True
        if cluster.requests_changed and set_deserved(cluster):
            cluster.wake()
        self._tree_changed = cluster.requests_changed = False

    def _apply(self, obj: Object, *, exists: bool) -> None:
        cluster = self._cluster
        match obj:
            case Pod():
                self.pods.put(obj) if exists else self.pods.remove(obj.key)
            case PodGroup():
                self.groups.put(obj) if exists else self.groups.remove(obj.key)
            case Job():
                self.groups.put_job(obj) if exists else self.groups.remove_job(obj)
            case Node():
                self._node(obj, exists=exists)
            case Queue():
                self._queue(obj, exists=exists)
            case HyperNode():
                old = _put(cluster.hyper_nodes, obj, exists=exists)
                cluster.hyper_nodes_changed = True
                if not (old and exists and old.spec == obj.spec):
                    self._network_changed()
            case PriorityClass():
                _put(cluster.priority_classes, obj, exists=exists)
                for gang in cluster.gangs.values():
                    if gang.priority != cluster.priority_of(gang.spec.priority_class_name):
                        self.groups.reread(gang, respecified=False)
            case Namespace():
                if cluster.neighbours.set_namespace(obj.key, obj.metadata.labels if exists else None):
                    cluster.wake()
            case ResourceQuota():
                _put(cluster.quotas.setdefault(obj.metadata.namespace, {}), obj, exists=exists)
                if "resourcequota" in cluster.policy.votes:
                    cluster.wake()
            case PodDisruptionBudget():
                self._budget(obj, exists=exists)
            case _ if isinstance(obj, StorageObject):
                self._storage(obj, exists=exists)

    def _node(self, node: Node, *, exists: bool) -> None:
        cluster = self._cluster
        row = cluster.nodes.row(node.key)
        if cluster.nodes.put(row, node if exists else None):
            holds.suspect_row(cluster, row)
            cluster.network_changed()
            cluster.wake()
        cluster.recycle(row)

    def _network_changed(self) -> None:
        cluster = self._cluster
        cluster.network_changed()
        cluster.wake()
        for gang in cluster.gangs.values():
            if gang.has_any_topology:
                cluster.needing_report[gang] = None
                holds.drop_all(cluster, gang)

    def _queue(self, queue: Queue, *, exists: bool) -> None:
        cluster = self._cluster
        if exists:
            QueueNode(queue)  # Raises before anything is changed.
        old = _put(cluster.queue_objects, queue, exists=exists)
        if not (old and exists and _shape_of_queue(old) == _shape_of_queue(queue)):
            self._tree_changed = True
        elif node := cluster.queues.get(queue.key):
            node.queue = queue
            if old.status.state != queue.status.state:
                cluster.wake()

    def _rebuild_tree(self) -> None:
        cluster = self._cluster
        before = {name: _standing(queue) for name, queue in cluster.queues.items()}
        cluster.queues, self._flaws = build_tree(cluster.queue_objects)
        changed = {name for name, queue in cluster.queues.items() if before.get(name) != _standing(queue)}
        for gang in cluster.gangs.values():
            queue = cluster.queues.get(gang.queue_name)
            if gang.queue_name in changed or queue is None:
                cluster.touch(gang)
                holds.drop_all(cluster, gang)
            cluster.assign_queue(gang, queue)
            gang.estimate = estimate_of(gang)
        cluster.wake()

    def _budget(self, budget: PodDisruptionBudget, *, exists: bool) -> None:
        cluster = self._cluster
        old = _put(cluster.budgets.setdefault(budget.metadata.namespace, {}), budget, exists=exists)
        if old and exists and (old.spec, old.status) == (budget.spec, budget.status):
            return
        spent = cluster.budget_spent.pop(budget.key, ())
        if unseen := [each for each in spent if each.state is LEAVING and not each.pod.metadata.deleting]:
            cluster.budget_spent[budget.key] = unseen
        if cluster.policy.evictions:
            cluster.wake()

    def _storage(self, obj: StorageObject, *, exists: bool) -> None:
        cluster, storage = self._cluster, self._cluster.storage
        if isinstance(obj, PersistentVolumeClaim):
            old = storage.claims.get(obj.key)
            # A provisioner that cannot serve the node removes the annotation, to have another one chosen.
            given_up = old and SELECTED_NODE in old.metadata.annotations.keys() - obj.metadata.annotations.keys()
            for member in sorted(storage.users.get(obj.key, ()), key=lambda each: each.name):
                if member.hold and member.gang:
                    member.hold.suspect = True
                    cluster.touch(member.gang)
                    if given_up and not is_bound(obj):
                        set_back(cluster, obj.key, "was turned down by its provisioner")
                        holds.drop(cluster, member.gang, member.hold)
        storage.put(obj, exists=exists)
        cluster.wake()


def _put(table: dict[str, T], obj: T, *, exists: bool) -> T | None:
    old = table.pop(obj.key, None)
    if exists:
        table[obj.key] = obj
    return old


def _shape_of_queue(queue: Queue) -> object:
    return queue.metadata.uid, queue.spec, queue.metadata.annotations


def _standing(queue: QueueNode) -> object:
    """What decides whether, and within which limits, the queue's gangs may run."""
    levels = [(level.name, level.capability, level.queue.spec.affinity) for level in queue.path]
    return queue.flaw, bool(queue.children), queue.node_group_limits, levels
