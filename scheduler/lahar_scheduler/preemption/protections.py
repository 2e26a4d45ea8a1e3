"""What keeps a pod from being evicted, whoever asks."""

import math

from lahar_api import keys
from lahar_api.meta import ObjectMeta
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.policy import Eviction
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.transaction import Transaction

_TRUE = ("1", "t", "T", "true", "True", "TRUE")


def are_protected(handle: Handle, transaction: Transaction, eviction: Eviction, members: list[Member]) -> bool:
    """Whether any of the pods may not go, or they may not all go together."""
    if any(_is_protected(handle, eviction, member) for member in members):
        return True
    return any(forbids(transaction, members) for forbids in handle.hooks.forbids[eviction.across_queues])


def _is_protected(handle: Handle, eviction: Eviction, member: Member) -> bool:
    cluster, pod, gang = handle.cluster, member.pod, member.gang
    if not (gang and gang.group) or not _preemptable(pod.metadata) or not _preemptable(gang.group.metadata):
        return True
    if member.real and pod.spec.scheduler_name not in cluster.scheduler_names:
        return True
    until = gang.waiting.backoff_until if member.state.bound else 0  # The API server has just refused to evict one.
    for hook in handle.hooks.protected_until[eviction.across_queues]:
        until = max(until, hook(member))
    if cluster.now < until < math.inf:
        cluster.changes.requeue_all_at(until)
    return until > cluster.now


def _preemptable(meta: ObjectMeta) -> bool:
    return meta.annotations.get(keys.PREEMPTABLE, meta.labels.get(keys.PREEMPTABLE, "true")) in _TRUE
