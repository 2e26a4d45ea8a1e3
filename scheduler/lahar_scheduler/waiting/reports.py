"""What is written about gangs, pods, queues and HyperNodes: only what has changed."""

from collections.abc import Iterator

from lahar_api import keys
from lahar_api.hypernode import Condition, HyperNode, HyperNodeStatus
from lahar_api.meta import timestamp
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, format_amounts
from lahar_scheduler.causes import Cause, Failure
from lahar_scheduler.plan import Decision, MarkUnschedulable, Notice, ReportGroup, ReportHyperNode, ReportQueue
from lahar_scheduler.planning.past_use import record_past_use
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import NOMINATED, PENDING, RESERVED
from lahar_scheduler.waiting.status import anchor_of, gang_message, note_progress, status_of

MARK_AFTER_SECONDS = 1.0
_OVERWRITTEN_AFTER_SECONDS = 10.0  # A report that does not show by then was lost, or another client replaced it.


def report_gang(cluster: Cluster, gang: Gang) -> Iterator[Decision]:
    if (group := gang.group) is None or gang.reported is None:
        return
    was_completed, had_reached = gang.completed, gang.reached_minimum
    note_progress(gang)
    if gang.completed != was_completed:
        cluster.touch(gang)
    before = gang.reported[0]
    report = status_of(cluster, gang, before), anchor_of(cluster, gang)
    if report == gang.reported:
        if (group.status, group.metadata.annotations.get(keys.ANCHOR, "")) == report:
            gang.report_due = None
            cluster.alarms.cancel(("report", gang.key))
            return
        gang.report_due = gang.report_due or cluster.now + _OVERWRITTEN_AFTER_SECONDS
        if cluster.now < gang.report_due:
            cluster.alarms.set(("report", gang.key), gang.report_due)
            return
    gang.reported, gang.report_due = report, None
    yield ReportGroup(group, *report)
    if gang.wait and (before.waiting is None or before.waiting.cause != gang.wait.cause):
        if gang.ready and gang.placed:
            yield Notice(group, "FailedScheduling", f"spare pods wait: {gang.wait.message}", warning=False)
        else:
            yield Notice(group, "Unschedulable", gang_message(gang))
    if gang.reached_minimum and not had_reached:
        yield Notice(group, "Scheduled", "pod group is ready", warning=False)


def mark_pods(cluster: Cluster, gang: Gang, failure: Failure) -> Iterator[Decision]:
    """Tell autoscalers of pods that have waited. A pod is marked again only for a new cause, not for new numbers."""
    wait = gang.wait
    if wait is None or (gang.job and wait.cause in (Cause.MISSING_PODS, Cause.MISSING_TASK_PODS)):
        return
    if cluster.now < gang.wait_since + MARK_AFTER_SECONDS:
        if any(member.real for member in gang.pending) or gang.holds:
            cluster.alarms.set(("turn", gang.key), gang.wait_since + MARK_AFTER_SECONDS)
        return
    fitted = set() if gang.ready else set(failure.fitted)
    for member in gang.members:
        if not member.real or member.state not in (PENDING, NOMINATED, RESERVED):
            continue
        reason, message = "Unschedulable", wait.message
        if wait.cause == Cause.WRITE_REFUSED:
            reason, message = "SchedulerError", f"failed to bind to node: {message}"
        elif member in fitted:
            reason, message = (
                "Schedulable",
                f"can possibly be assigned to a node, once minAvailable is satisfied: {message}",
            )
        shown = member.pod.condition("PodScheduled")
        if member.marked != (reason, wait.cause) and not (member.marked is None and shown and shown.reason == reason):
            yield MarkUnschedulable(member.pod, reason, message)
        member.marked = reason, wait.cause


class SummaryReports:
    """The status of queues and HyperNodes. The last report is remembered, as the objects show it only later."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._totals: dict[str, tuple[Amounts, dict[str, float]]] = {}  # By UID: what is bound, and deserved.
        self._networks: dict[str, HyperNodeStatus] = {}

    def queues(self) -> Iterator[Decision]:
        cluster = self._cluster
        before, self._totals = self._totals, {}
        for queue in cluster.queues.values():
            uid, status = queue.queue.metadata.uid, queue.queue.status
            self._totals[uid] = dict(queue.usage.bound), queue.deserved
            if before.get(uid) == self._totals[uid]:
                continue
            allocated = format_amounts({CPU: 0, MEMORY: 0} | {name: n for name, n in queue.usage.bound.items() if n})
            deserved = format_amounts({name: int(n) for name, n in queue.deserved.items() if n and name != PODS})
            if uid in before or (allocated, deserved) != (status.allocated, status.deserved):
                yield ReportQueue(queue.queue, allocated, deserved, record_past_use(cluster, queue))
        for uid in before.keys() - self._totals.keys():
            cluster.past_use.pop(uid, None)

    def hyper_nodes(self) -> Iterator[Decision]:
        cluster = self._cluster
        if not cluster.hyper_nodes_changed:
            return
        cluster.hyper_nodes_changed = False
        before, self._networks = self._networks, {}
        for hyper_node in cluster.hyper_nodes.values():
            old = before.get(hyper_node.metadata.uid, hyper_node.status)
            status = self._networks[hyper_node.metadata.uid] = self._status(hyper_node, old)
            if status != old:
                yield ReportHyperNode(hyper_node, status)

    def _status(self, hyper_node: HyperNode, old: HyperNodeStatus) -> HyperNodeStatus:
        network = self._cluster.network
        flaw = network.flaws.get(hyper_node.key)
        reason, message = (flaw.reason, flaw.message) if flaw else ("Valid", "it is part of a tree")
        kept = [each for each in old.conditions if (each.type, each.reason, each.message) == ("Ready", reason, message)]
        ready = Condition("Ready", "False" if flaw else "True", reason, message, timestamp(self._cluster.now))
        return HyperNodeStatus(network.node_counts[hyper_node.key], tuple(kept) or (ready,))
