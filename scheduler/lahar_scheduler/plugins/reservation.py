"""`reservation`: capacity is kept for the first gang in line, and short gangs fill the time until it starts."""

import math
from typing import NamedTuple

from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Orders, Reserves, SortKey
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.gangs import Gang


class Settings(NamedTuple):
    after_seconds: float
    patience_seconds: float


class Reservations(Plugin[Settings], Orders, Reserves):
    name = "reservation"
    breaks_ties = True

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        entry.fix("enableJobPipelined", on=True)
        seconds = entry.arguments.seconds
        return Settings(seconds("reservation.after", 600), seconds("reservation.patience", 3600))

    def gang_order(self, gang: Gang) -> SortKey:
        """Among equal estimates the larger gang goes first: it finds a gap less often."""
        if gang.estimate is None:
            return math.inf, 0
        return gang.estimate, -dominant_share(gang.min_resources, self.cluster.nodes.total)

    def patience(self) -> float:
        return self.settings.patience_seconds

    def reservation_due(self, gang: Gang) -> float:
        return gang.created + self.settings.after_seconds
