"""What is written about a gang: only what has changed."""

from dataclasses import dataclass

from lahar_api import keys
from lahar_api.podgroup import PodGroup, PodGroupStatus
from lahar_scheduler.plan import Decision, Notice, ReportGroup
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.network import Topology
from lahar_scheduler.status.groups import anchor_of, gang_message, status_of

_OVERWRITTEN_AFTER_SECONDS = 10.0  # A report that does not show by then was lost, or another client replaced it.


@dataclass(slots=True)
class _Reported:
    uid: str
    report: tuple[PodGroupStatus, str]  # With the anchor.
    overdue_at: float | None = None


class GroupReports:
    """The last report is remembered, as the PodGroup shows it only later."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._reported: dict[Gang, _Reported] = {}

    def report(self, gang: Gang, now: float, *, just_started: bool) -> list[Decision]:
        if (group := gang.group) is None:
            self._reported.pop(gang, None)
            return []
        last = self._reported.get(gang)
        if last is None or last.uid != group.metadata.uid:
            last = self._reported[gang] = _Reported(group.metadata.uid, _shown(group))
        before = last.report[0]
        report = status_of(gang, before, now), anchor_of(gang, self._topology)
        if report == last.report:
            shown = _shown(group) == report
            last.overdue_at = None if shown else last.overdue_at or now + _OVERWRITTEN_AFTER_SECONDS
            if last.overdue_at is None or now < last.overdue_at:
                return []
        last.report, last.overdue_at = report, None
        decisions: list[Decision] = [ReportGroup(group, *report)]
        wait = gang.waiting.reason
        if wait and (before.waiting is None or before.waiting.cause != wait.cause):
            if gang.ready and gang.members.placed:
                decisions.append(Notice(group, "FailedScheduling", f"spare pods wait: {wait.message}", warning=False))
            else:
                decisions.append(Notice(group, "Unschedulable", gang_message(gang)))
        if just_started:
            decisions.append(Notice(group, "Scheduled", "pod group is ready", warning=False))
        return decisions

    def overdue_at(self, gang: Gang) -> float | None:
        """Return when to report on the gang again, because its PodGroup does not show the last report."""
        return last.overdue_at if (last := self._reported.get(gang)) else None


def _shown(group: PodGroup) -> tuple[PodGroupStatus, str]:
    return group.status, group.metadata.annotations.get(keys.ANCHOR, "")
