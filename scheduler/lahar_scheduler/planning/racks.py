"""The racks of each plan, for its gang's status. They change less often than its nodes, and each change is a write."""

from collections.abc import Mapping

from lahar_scheduler.planning.earliest import Start
from lahar_scheduler.planning.kept import Plan
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang


class PlannedRacks:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.noted: dict[Gang, Start | None] = {}  # What each status rests on. None if an earlier scheduler wrote it.

    def adopt(self, gang: Gang) -> None:
        if gang.waiting.planned_racks:
            self.noted.setdefault(gang, None)

    def follow(self, plans: Mapping[Gang, Plan]) -> None:
        for gang in [*self.noted, *plans]:
            if (plan := plans.get(gang)) is None:
                self._note(gang, ())
            elif plan.start is not self.noted.get(gang):
                holding = map(self._cluster.topology.network.holding, plan.rows)
                self._note(gang, tuple(sorted({domains[0].name for domains in holding if domains})))
        self.noted = {gang: plan.start for gang, plan in plans.items()}

    def _note(self, gang: Gang, racks: tuple[str, ...]) -> None:
        if racks != gang.waiting.planned_racks:
            gang.waiting.note_planned_racks(racks)
            self._cluster.changes.report(gang)
