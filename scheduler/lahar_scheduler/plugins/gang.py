"""`gang`: a PodGroup's minimum starts whole or not at all, and gangs below their minimum go first."""

from typing import NamedTuple

from lahar_api.meta import timestamp
from lahar_api.podgroup import PodGroupSpec
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import PROTECTION_SWITCHES, Admits, Evicts, Orders, SortKey
from lahar_scheduler.state.gangs import Gang, Minimum


class Settings(NamedTuple):
    gangs: bool
    subgroups: bool
    release_after: float | None  # In seconds.


class GangMinimum(Plugin[Settings], Admits, Orders, Evicts):
    name = "gang"

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        # Eviction prefers to keep gangs whole whatever these switches say, so they are only noted as read.
        for switch in PROTECTION_SWITCHES.values():
            entry.on(switch)
        release_after = entry.arguments.seconds("gang.release-after", 0) or None
        return Settings(entry.on("enableJobReady"), entry.on("enabledSubJobReady"), release_after)

    def minimum(self, spec: PodGroupSpec) -> Minimum:
        gangs, subgroups, _ = self.settings
        if not gangs:
            return Minimum(subgroups_start_whole=subgroups)
        roles = spec.min_task_member if spec.min_member >= sum(spec.min_task_member.values()) else {}
        needed = {position: each.min_sub_groups for position, each in enumerate(spec.sub_group_policy) if subgroups}
        return Minimum(spec.min_member, roles, needed, subgroups)

    def release_after(self) -> float | None:
        return self.settings.release_after

    def remark(self, gang: Gang) -> str:
        lifecycle, members = gang.lifecycle, gang.members
        if not (lifecycle.reached_minimum and gang.partial and (below := lifecycle.below_minimum)):
            return ""
        counts = f", with {members.counted} of {members.minimum.pods} pods" * (members.counted < members.minimum.pods)
        cause = f", as {lifecycle.loss}" if lifecycle.loss else ""
        fate = f"are released at {_moment(below.release_at)}" if below.release_at else "keep their nodes"
        since = _moment(below.since)
        return f"the gang is below its minimum since {since}{counts}{cause}; its other pods {fate}"

    def gang_order(self, gang: Gang) -> SortKey:
        return (gang.ready and gang.members.counted > 0,)

    def preempts_for_elastic_pods(self) -> bool:
        return False


def _moment(seconds: float) -> str:
    return f"{timestamp(seconds):%Y-%m-%dT%H:%M:%SZ}"
