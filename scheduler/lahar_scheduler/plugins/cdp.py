"""`cdp`: a pod is not evicted within its cooldown time of being scheduled."""

from lahar_api import keys
from lahar_api.durations import parse_duration
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Protects
from lahar_scheduler.state.gangs import Member


class Cooldown(Plugin[None], Protects):
    name = "cdp"
    set_by_tenants = True

    def protected_until(self, member: Member) -> float:
        seconds = _cooldown(member) if member.state.bound else 0
        return _scheduled_at(member) + seconds if seconds else 0

    def may_protect(self, member: Member) -> bool:
        return _cooldown(member) > 0


def _cooldown(member: Member) -> float:
    meta = member.pod.metadata
    text = meta.labels.get(keys.COOLDOWN_TIME) or meta.annotations.get(keys.COOLDOWN_TIME)
    try:
        return parse_duration(text) if text else 0
    except ValueError:
        return 0


def _scheduled_at(member: Member) -> float:
    scheduled, started = member.pod.condition("PodScheduled"), member.pod.status.start_time
    if scheduled and scheduled.status == "True" and scheduled.last_transition_time:
        return scheduled.last_transition_time.timestamp()
    return started.timestamp() if started else member.bound_at or member.pod.metadata.created
