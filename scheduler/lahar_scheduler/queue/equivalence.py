"""Which gangs would get the same verdict, so that one attempt does for all of them."""

from collections import Counter
from collections.abc import Hashable

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.obstacles import refusal_of_access
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.signatures import encode


def equivalence_class(handle: Handle, gang: Gang) -> Hashable:
    """Return everything that the verdict on a gang depends on, or the gang itself if it is a case of its own."""
    pending = gang.members.pending
    if len(pending) < len(gang.members.all) or is_special(handle, gang):
        return gang
    if not all(each.independent for each in pending):
        return gang
    if gang.group is None or gang.waiting.backoff.until or gang.spec.sub_group_policy:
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


def is_special(handle: Handle, gang: Gang) -> bool:
    return handle.cluster.withheld.has_place(gang) or any(hook(gang) for hook in handle.hooks.is_special)
