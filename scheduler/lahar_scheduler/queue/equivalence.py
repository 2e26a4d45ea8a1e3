"""Cheap ways to know that trying a gang would be in vain: an equal one has just failed, or too little is free."""

from collections import Counter
from collections.abc import Hashable

from lahar_api.quantities import Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.obstacles import refusal_of_access
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.signatures import encode


def equivalence_class(handle: Handle, gang: Gang) -> Hashable:
    """Return everything that the verdict on a gang depends on, or the gang itself if it is a case of its own."""
    pending = gang.members.pending
    if len(pending) < len(gang.members.all) or _is_special(handle, gang):
        return gang
    if not all(each.independent for each in pending):
        return gang
    if gang.group is None or gang.waiting.backoff_until or gang.spec.sub_group_policy:
        return gang
    pods: Counter[Hashable] = Counter()
    for each in pending:
        pods[each.signature.key, each.role, each.real, each.held_back, each.pod.spec.preemption_policy] += each.count
    return (
        gang.namespace,
        encode(gang.spec),
        tuple(pool.name for pool in gang.pools[len(gang.queue.path) :]) if gang.queue else (),
        handle.guarantees and handle.guarantees.borrowable(gang),
        gang.held_by,
        gang.top and gang.person,  # It leads only its own person's gangs.
        refusal_of_access(gang),
        gang.lifecycle.admitted,
        gang.lifecycle.eviction is None,
        gang.waiting.yielded_to,
        gang.is_under_way,
        gang.placeholders.given_up,
        gang.estimate,
        frozenset(pods.items()),
    )


def least_needed(handle: Handle, gang: Gang) -> Amounts:
    """Return what must be free for an attempt to be of any use; nothing, if the gang can get on without."""
    members = gang.members
    if handle.policy.evictions or gang.assumed or gang.lifecycle.left_out_of_shares or not members.pending:
        return {}
    if _is_special(handle, gang):
        return {}
    count = max(1, members.minimum.pods - members.counted)
    requests = [signature.requests for signature in {member.signature for member in members.pending}]
    return {resource: count * min(each.get(resource, 0) for each in requests) for resource in requests[0]}


def _is_special(handle: Handle, gang: Gang) -> bool:
    return any(hook(gang) for hook in handle.hooks.is_special)
