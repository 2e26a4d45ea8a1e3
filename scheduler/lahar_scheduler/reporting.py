"""When statuses are written. What they say is decided in `status`, and no gang, queue or node is changed here."""

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.plan import Decision
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.status.group_reports import GroupReports
from lahar_scheduler.status.summaries import HyperNodeReports, QueueReports


class Reporter:
    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self._groups = GroupReports(handle.cluster.topology)
        self._queues = QueueReports()
        self._hyper_nodes = HyperNodeReports(handle.cluster.topology)

    def report_gang(self, gang: Gang, *, just_started: bool) -> list[Decision]:
        cluster = self._cluster
        cluster.changes.to_report.pop(gang, None)
        decisions = self._groups.report(gang, cluster.now, just_started=just_started)
        if (overdue_at := self._groups.overdue_at(gang)) is not None:
            cluster.clock.set(Timer.REPORT, overdue_at, gang.key)
        elif gang.group and not decisions:
            cluster.clock.cancel(Timer.REPORT, gang.key)
        return decisions

    def report_the_rest(self) -> list[Decision]:
        """Report on all that has changed in this cycle, apart from the gangs."""
        cluster = self._cluster
        decisions: list[Decision] = [*cluster.changes.notices]
        cluster.changes.notices.clear()
        amended, cluster.changes.queues_to_report = cluster.changes.queues_to_report, set()
        unused = self._handle.policy.unused_queue_fields
        for queue, report, notices in self._queues.report(cluster.queues.by_name, unused, amended):
            for amend in self._handle.hooks.amend_report:
                report = amend(queue, report)
            decisions += [report, *notices]
        decisions += self._hyper_nodes.report(cluster.now)
        return decisions
