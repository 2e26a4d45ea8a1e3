"""Making room for one pod on one node."""

from lahar_api.quantities import Amounts
from lahar_scheduler.eviction.order import cheapest_first
from lahar_scheduler.eviction.victims import Victims
from lahar_scheduler.placement.room import View, has_room, is_welcome
from lahar_scheduler.state.members import Member


def free_node(victims: Victims, member: Member, row: int, to_come: int) -> bool:
    """Evict the cheapest pods until the member fits, then spare those that were not needed. The caller undoes.

    Among equals, the pod goes that frees the most for the `to_come` members of this shape.
    """
    cluster, mark = victims.transaction.cluster, victims.transaction.mark()
    requests = member.shape.requests
    unwelcome = not is_welcome(cluster, member, row, View.FUTURE)

    def lacking(count: int = 1) -> Amounts:
        gaps = ((name, n * count - int(cluster.nodes.column(name).future[row])) for name, n in requests.items())
        return {name: gap for name, gap in gaps if gap > 0}

    def fits() -> bool:
        return has_room(cluster, member.shape, row, View.FUTURE) and is_welcome(cluster, member, row, View.FUTURE)

    def helps(other: Member) -> bool:
        # Where idle scarce resources keep room, the member may not fit although nothing seems to lack.
        wanted = lacking() or ({} if unwelcome else requests)
        return (unwelcome and may_conflict(other)) or not wanted.keys().isdisjoint(other.shape.requests)

    if fits():
        return True
    candidates = [other for other in cluster.on_row[row] if other.shape.best_effort or not member.shape.best_effort]
    offered = cheapest_first(victims, candidates, lambda: {name: lacking(to_come)[name] for name in lacking()})
    if not any(helps(other) and victims.take(other) and fits() for other in offered):
        return False
    if len(victims.since(mark)) > 1:
        victims.reprieve(mark, lambda _: fits())
    return True


def may_conflict(member: Member) -> bool:
    """Whether the member can be in another pod's way by more than its requests."""
    limited = member.gang and member.gang.queue and member.gang.queue.node_group_limits
    return bool(member.selections or member.shape.ports or member.shape.rules or member.claims or limited)
