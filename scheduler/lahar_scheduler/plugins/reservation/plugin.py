"""The plugin's arguments and hooks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin, QueueField
from lahar_scheduler.framework.points import Admits, Orders, Protects, Reserves, SortKey
from lahar_scheduler.plan import ReportQueue
from lahar_scheduler.plugins.reservation.debts import Debts
from lahar_scheduler.plugins.reservation.overruns import Overruns, Owner
from lahar_scheduler.plugins.reservation.penalties import Ledger
from lahar_scheduler.plugins.reservation.urgency import SHORTEST_ESTIMATE, most_urgent
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.queues import QueueNode

_DAY = 24 * 3600
_DEEPEST = 8


class Settings(NamedTuple):
    after_seconds: float
    patience_seconds: float
    by_age_after_seconds: float
    depth: int
    penalty_seconds: float


class Planning(Plugin[Settings], Orders, Reserves, Admits, Protects):
    name = "reservation"
    queue_fields = (QueueField("priority"),)
    breaks_ties = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ledger = Ledger(cluster.changes)
        self._overruns = Overruns(cluster, self._ledger)
        self._debts = Debts(cluster, self._ledger)

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        entry.fix("enableJobPipelined", on=True)
        entry.fix("enablePreemptable", on=False)
        arguments, seconds = entry.arguments, entry.arguments.seconds
        if (depth := arguments.get("reservation.depth", 1.0)) not in range(1, _DEEPEST + 1):
            arguments.warn("reservation.depth", f"reservation.depth must be a whole number, 1 to {_DEEPEST}; 1 is used")
            depth = 1
        return Settings(
            seconds("reservation.after", 600),
            seconds("reservation.patience", 3600),
            seconds("reservation.by-age-after", _DAY),
            int(depth),
            seconds("reservation.overrun-penalty", _DAY),
        )

    def gang_order(self, gang: Gang) -> SortKey:
        """Among equal estimates the larger gang goes first: it finds a gap less often."""
        if gang.estimate is None:
            return math.inf, 0
        return max(SHORTEST_ESTIMATE, gang.estimate), -dominant_share(gang.min_resources, self.cluster.nodes.total)

    def most_urgent(self, gangs: Sequence[Gang]) -> tuple[Gang, float]:
        return most_urgent(gangs, self.cluster.nodes.total, self.cluster.now, self.settings.by_age_after_seconds)

    def patience(self) -> float:
        return self.settings.patience_seconds

    def depth(self) -> int:
        return self.settings.depth

    def reservation_due(self, gang: Gang) -> float:
        return gang.created + self.settings.after_seconds

    def doubts(self, gang: Gang) -> bool:
        return self.settings.penalty_seconds > 0 and self._overruns.doubts(gang)

    def remark(self, gang: Gang) -> str:
        if not self.doubts(gang):
            return ""
        return f"its estimate is not counted, because a job of {Owner.of(gang).person} has run far past its own"

    def may_pass_share_from(self, gang: Gang) -> float:
        return self._debts.repaid_at(gang.queue) if gang.queue else math.inf

    def protected_until(self, member: Member) -> float:
        """A gang that waited in line to pass its share would be reclaimed at once. It may run as long as it waited."""
        gang = member.gang
        if not (gang and gang.lifecycle.run.over_share) or self._denies_a_guarantee(gang):
            return 0
        started = gang.lifecycle.run.started_at or self.cluster.now
        return started + min(gang.estimate or math.inf, started - gang.created)

    def read_gang(self, gang: Gang) -> None:
        """After a restart a gang's pods may be read later than its PodGroup, so they are not asked for here."""
        self._follow(gang, runs=self.listed and not gang.lifecycle.completed)

    def attempted(self, gang: Gang) -> None:
        self._follow(gang, runs=gang.members.placed > 0)
        self._overruns.review(gang)

    def amend_report(self, queue: QueueNode, report: ReportQueue) -> ReportQueue:
        return replace(report, penalties=self._ledger.in_force(queue.queue, self.cluster.now))

    def _denies_a_guarantee(self, gang: Gang) -> bool:
        """Whether another queue waits below its guarantee. Only bound pods count, as a trial places the others."""
        own, held = gang.queue.path if gang.queue else (), gang.entry.held if gang.entry else {}
        return any(
            queue.usage.bound.get(name, 0) < min(amount, queue.request.get(name, 0))
            for queue in self.cluster.queues
            if queue not in own
            for name, amount in queue.guaranteed.items()
            if held.get(name)
        )

    def _follow(self, gang: Gang, *, runs: bool) -> None:
        started = gang.lifecycle.run.started_at if runs else None
        self._overruns.follow(gang, started, self.settings.penalty_seconds if self.listed else 0)
        self._debts.follow(gang, started)
