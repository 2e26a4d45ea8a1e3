"""`sla`: the gang whose waiting time ends first goes first, and an overdue one is let in."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from lahar_api.durations import parse_duration
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Orders, Reserves, SortKey
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang

_KEYS = ("volcano.sh/sla-waiting-time", "sla-waiting-time")
_PATIENCE_SECONDS = 52 * 7 * 24 * 3600  # An overdue gang keeps what comes free, however long the others run.


class Settings(NamedTuple):
    waiting_seconds: float | None
    reserves: bool


class Sla(Plugin[Settings], Orders, Admits, Reserves):
    name = "sla"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._deadlines: WeakKeyDictionary[Gang, float] = WeakKeyDictionary()

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        seconds = None
        if text := entry.arguments.get(_KEYS[1], ""):
            try:
                seconds = parse_duration(text)
            except ValueError as error:
                entry.arguments.warn(_KEYS[1], f"{_KEYS[1]}: {error}")
        gang = entry.file.plugin("gang", "enableJobPipelined")
        return Settings(seconds, reserves=not gang or gang.tier > entry.tier)

    def read_gang(self, gang: Gang) -> None:
        self._deadlines.pop(gang, None)
        if not (self.listed and gang.group):
            return
        notes, seconds = gang.group.metadata.annotations, self.settings.waiting_seconds
        try:
            seconds = next((parse_duration(notes[key]) for key in _KEYS if key in notes), seconds)
        except ValueError as error:
            self.cluster.changes.notify(gang.group, "InvalidAnnotation", f"{_KEYS[0]}: {error}")
        if seconds is not None:
            self._deadlines[gang] = gang.created + seconds

    def gang_order(self, gang: Gang) -> SortKey:
        return (self._deadlines.get(gang, math.inf),)

    def pre_filter(self, gang: Gang) -> None:
        if not gang.lifecycle.admitted and (deadline := self._deadlines.get(gang, 0)) > self.cluster.now:
            self.cluster.changes.requeue_at(gang, deadline)

    def is_special(self, gang: Gang) -> bool:
        return gang in self._deadlines

    def overrules(self, gang: Gang) -> bool:
        return self.cluster.now >= self._deadlines.get(gang, math.inf)

    def patience(self) -> float | None:
        return _PATIENCE_SECONDS if self.settings.reserves else None

    def reservation_due(self, gang: Gang) -> float | None:
        return self._deadlines.get(gang) if self.settings.reserves else None
