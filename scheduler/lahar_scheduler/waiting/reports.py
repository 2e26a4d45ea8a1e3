"""What is written about gangs: only what has changed."""

from collections.abc import Iterator

from lahar_api import keys
from lahar_scheduler.plan import Decision, Notice, ReportGroup
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.waiting.status import anchor_of, gang_message, note_progress, status_of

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
