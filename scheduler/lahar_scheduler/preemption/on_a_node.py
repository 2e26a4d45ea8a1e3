"""Evicting until one pod fits on one node."""

from lahar_api.quantities import Amounts
from lahar_scheduler.placement.fit import View, fits_on, passes_pod_checks
from lahar_scheduler.preemption.cost import Victim
from lahar_scheduler.preemption.order import cheapest_first
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.state.gangs import Member


def free_node(victims: Victims, member: Member, row: int, to_come: int) -> bool:
    """Evict the cheapest pods until the member fits, then spare those that were not needed. The caller undoes.

    Among equals, the pod goes that frees the most for the `to_come` members of this signature.
    """
    handle, mark = victims.handle, victims.transaction.mark()
    requests, column = member.signature.requests, handle.nodes.column
    conflicts = not passes_pod_checks(handle, member, row, View.FUTURE)

    def lacking(count: int = 1) -> Amounts:
        return {name: gap for name, n in requests.items() if (gap := n * count - int(column(name).future[row])) > 0}

    def fits() -> bool:
        return fits_on(handle, member.signature, row, View.FUTURE) and passes_pod_checks(
            handle, member, row, View.FUTURE
        )

    def helps(other: Member) -> bool:
        # Where idle scarce resources keep capacity, the member may not fit although nothing seems to lack.
        wanted = lacking() or ({} if conflicts else requests)
        return (conflicts and may_conflict(other)) or not wanted.keys().isdisjoint(other.signature.requests)

    def needed(victim: Victim) -> bool:
        theirs = victim.member.signature.requests
        return any(column(name).future[row] - theirs.get(name, 0) < amount for name, amount in requests.items())

    if fits():
        return True
    candidates = [
        other
        for other in handle.cluster.pods.on_row[row]
        if other.signature.best_effort or not member.signature.best_effort
    ]
    offered = cheapest_first(victims, candidates, lambda: {name: lacking(to_come)[name] for name in lacking()})
    if not any(helps(other) and victims.take(other) and fits() for other in offered):
        return False
    if len(victims.since(mark)) > 1:
        victims.reprieve(mark, lambda _: fits(), needed)
    return True


def may_conflict(member: Member) -> bool:
    """Whether the member can be in another pod's way by more than its requests."""
    limited = member.gang and member.gang.queue and member.gang.queue.trackers
    return bool(member.selections or limited) or not member.plain
