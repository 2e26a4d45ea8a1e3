"""`volcano.sh/preemptable`, by which a pod or its PodGroup asks not to be evicted."""

from lahar_api import keys
from lahar_api.meta import ObjectMeta
from lahar_scheduler.state.gangs import Member

_TRUE = ("1", "t", "T", "true", "True", "TRUE")


def is_preemptable(member: Member) -> bool:
    group = member.gang and member.gang.group
    return _allows(member.pod.metadata) and (not group or _allows(group.metadata))


def _allows(meta: ObjectMeta) -> bool:
    return meta.annotations.get(keys.PREEMPTABLE, meta.labels.get(keys.PREEMPTABLE, "true")) in _TRUE
