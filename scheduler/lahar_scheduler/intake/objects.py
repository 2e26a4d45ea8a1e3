"""Every observed object, sent to the part of the state or the plugin that it changes."""

from lahar_api import kinds
from lahar_api.cluster import Namespace, PriorityClass
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.meta import Object
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import Amounts
from lahar_api.queue import Queue
from lahar_api.reservation import Reservation
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.intake.groups import Groups
from lahar_scheduler.intake.inbox import Inbox
from lahar_scheduler.intake.pods import Pods
from lahar_scheduler.planning.endings import estimate_of
from lahar_scheduler.policy import Policy
from lahar_scheduler.quarantine import Quarantine
from lahar_scheduler.shares.sizing import size_queues
from lahar_scheduler.windows.calendar import Calendar

CORE_KINDS: tuple[kinds.Kind[Object], ...] = (
    *(kinds.NODE, kinds.NAMESPACE, kinds.PRIORITY_CLASS, kinds.HYPER_NODE, kinds.RESERVATION),
    *(kinds.QUEUE, kinds.JOB, kinds.POD_GROUP, kinds.POD),
)


class Intake:
    def __init__(self, handle: Handle, quarantine: Quarantine, calendar: Calendar) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._quarantine = quarantine
        self._calendar = calendar
        self._groups = Groups(handle, quarantine)
        self.pods = Pods(handle, self._groups)
        self.jobs = self._groups.jobs  # By UID.
        self.inbox = Inbox()
        self._sized_for: Amounts | None = None  # The cluster's total when the queues were last sized.
        self._problems: dict[str, str] = {}  # By queue: what it has had an event for.

    def take_inbox(self) -> Inbox:
        inbox, self.inbox = self.inbox, Inbox()
        return inbox

    def apply(self, inbox: Inbox) -> None:
        if inbox.policy:
            self._set_policy(inbox.policy)
        for obj, exists in inbox.objects.values():
            self._cluster.checkpoint()
            try:
                if self._quarantine.begin(obj, self._cluster.now) and exists:
                    raise ValueError("it has crashed the scheduler, as the operator's log shows")
                self._apply(obj, exists=exists)
            except ValueError as error:  # An object that makes no sense is treated as absent.
                self._cluster.changes.notify(obj, "Malformed", f"the scheduler sets it aside: {error}")
                self._apply(obj, exists=False)
        self._quarantine.working_on = None
        for uid, pods in inbox.dry_runs.items():
            self._groups.put_dry_runs(uid, pods)
        for refusal in inbox.refusals:
            self.pods.refused(*refusal)

    def finish(self) -> None:
        """Work out what follows from all the changes of a cycle."""
        rebuilds = self._cluster.queues.stale
        if rebuilds:
            self._rebuild_tree()
        for hook in self._handle.hooks.begin_cycle:
            hook()
        self._groups.finish()
        if rebuilds or self._sized_for != self._cluster.nodes.total:
            self._size_queues()

    def update_shares(self) -> None:
        queues = self._cluster.queues
        if queues.requests_changed:
            queues.set_deserved({queue: n for hook in self._handle.hooks.deserved for queue, n in hook().items()})

    def _apply(self, obj: Object, *, exists: bool) -> None:
        cluster = self._cluster
        match obj:
            case Pod():
                self.pods.put(obj) if exists else self.pods.remove(obj)
            case PodGroup():
                self._groups.put(obj) if exists else self._groups.remove(obj.key)
            case Job():
                self._groups.put_job(obj) if exists else self._groups.remove_job(obj)
            case Node():
                cluster.put_node(obj, exists=exists)
            case Queue():
                cluster.queues.put(obj, exists=exists)
            case HyperNode():
                cluster.put_hyper_node(obj, exists=exists)
            case Reservation():
                self._calendar.put(obj, exists=exists)
            case Namespace():
                cluster.put_namespace(obj, exists=exists)
            case PriorityClass():
                self._groups.put_priority_class(obj, exists=exists)
            case _:
                self._handle.hooks.observe[type(obj)](obj, exists)

    def _set_policy(self, policy: Policy) -> None:
        cluster = self._cluster
        keys_before = cluster.pods.metadata_keys
        self._handle.configure(policy)
        cluster.queues.invalidate()
        for gang in cluster.gangs:
            self._groups.reread(gang)
        if cluster.pods.metadata_keys != keys_before:
            self.pods.renew_signatures()

    def _rebuild_tree(self) -> None:
        cluster, hooks = self._cluster, self._handle.hooks
        changed = cluster.queues.rebuild(lambda queue: [hook(queue) for hook in hooks.read_queue])
        for gang in cluster.gangs:
            if gang.queue_name in changed or gang.queue_name not in cluster.queues.by_name:
                cluster.changes.requeue(gang)
                cluster.assumed.drop_all(gang)
            self._groups.assign_queue(gang)
            gang.estimate = estimate_of(self._handle, gang)

    def _size_queues(self) -> None:
        cluster, queues = self._cluster, self._cluster.queues
        self._sized_for = dict(cluster.nodes.total)
        problems = size_queues(queues, cluster.nodes.total) | {
            queue.name: queue.error for queue in queues if queue.error
        }
        queues.note_sized()
        for name in sorted(problems.keys() - self._problems.keys()):
            reason = "InvalidQueue" if queues.by_name[name].error else "GuaranteeNotHonoured"
            cluster.changes.notify(queues.objects[name], reason, problems[name])
        self._problems = problems
