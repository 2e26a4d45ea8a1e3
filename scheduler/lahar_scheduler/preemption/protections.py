"""What keeps a pod from being evicted, whoever asks."""

import math

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.policy import Eviction
from lahar_scheduler.preemption.marks import is_preemptable
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.transaction import Transaction


def are_protected(
    handle: Handle, transaction: Transaction, eviction: Eviction, members: list[Member], *, waived: bool = False
) -> bool:
    """Whether any of the pods may not go, or they may not all go together.

    If `waived`, the protections that tenants can give to their own pods do not count.
    """
    hooks = handle.hooks.firm_protections if waived else handle.hooks.protections[eviction.across_queues]
    cluster = handle.cluster
    for member in members:
        gang = member.gang
        if not (gang and gang.group and (waived or is_preemptable(member))):
            return True
        if member.real and member.pod.spec.scheduler_name not in cluster.scheduler_names:
            return True
        if cluster.withheld.has_place(gang):
            return True  # It is being moved, and was promised its new place.
        until = gang.waiting.backoff.until if member.state.bound else 0  # The API server has just refused to evict one.
        until = max([until, *(hook(member) for hook in hooks.protected_until)])
        if until > cluster.now:
            if until < math.inf:
                cluster.changes.requeue_all_at(until)
            return True
    return any(forbids(transaction, members) for forbids in hooks.forbids)
