"""The gangs that are due for a turn, and those that are parked until something changes."""

import heapq
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from lahar_api.quantities import Amounts
from lahar_scheduler.planning.planner import Planner
from lahar_scheduler.shares.order import Order, first_queue, gang_order
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode
from lahar_scheduler.state.shapes import encode


@dataclass(slots=True)
class _Parking:
    likeness: Hashable
    order: Order
    least_needed: Amounts
    explained_at: int  # In `Cluster.changes`.


class Line:
    """Parked gangs that would get the same verdict share a lot. Only the first of a lot is woken, until it moves on."""

    def __init__(self, cluster: Cluster, planner: Planner) -> None:
        self._cluster = cluster
        self._planner = planner
        self._parked: dict[Gang, _Parking] = {}  # The oldest explanation first.
        self._lots: dict[Hashable, list[tuple[Order, Gang]]] = {}
        self._urgent: list[Gang] = []
        self._due: dict[QueueNode, list[tuple[Order, Gang]]] = {}
        self._is_due: set[Gang] = set()

    def __len__(self) -> int:
        return len(self._is_due)

    def call(self, gang: Gang) -> None:
        """Give the gang a turn in this round."""
        if gang in self._is_due:
            return
        self._is_due.add(gang)
        if gang.goes_first or gang.queue is None or any(member.nominated for member in gang.pending):
            self._urgent.append(gang)
        else:
            heapq.heappush(self._due.setdefault(gang.queue, []), (gang_order(self._cluster, gang), gang))

    def clear(self) -> None:
        """Forget the parked gangs: places in line from two configurations cannot be compared."""
        self._parked.clear()
        self._lots.clear()

    def wake(self) -> None:
        free = _FreeRoom(self._cluster)
        for lot in self._lots.values():
            self._wake_first(lot, free)

    def next(self) -> Gang | None:
        if self._urgent:
            gang = self._urgent.pop(0)
        elif self._due:
            queue = first_queue(self._cluster, {queue: due[0][1] for queue, due in self._due.items()})
            _, gang = heapq.heappop(self._due[queue])
            if not self._due[queue]:
                del self._due[queue]
        else:
            return None
        self._is_due.remove(gang)
        return gang

    def is_futile(self, gang: Gang) -> bool:
        """Whether a parked gang cannot fit by the sums alone, so that its turn would only renew its reason."""
        return gang in self._parked and not self._may_fit(gang, _FreeRoom(self._cluster))

    def park(self, gang: Gang, *, explained: bool) -> None:
        cluster, old = self._cluster, self._parked.get(gang)
        likeness, order = _likeness(gang), gang_order(cluster, gang)
        if old and (old.likeness, old.order) == (likeness, order):
            old.least_needed = _least_needed(cluster, gang)
            if explained:
                old.explained_at = cluster.changes
                self._parked[gang] = self._parked.pop(gang)
            return
        self.unpark(gang)
        self._parked[gang] = _Parking(
            likeness, order, _least_needed(cluster, gang), cluster.changes if explained else -1
        )
        insort(self._lots.setdefault(likeness, []), (order, gang))

    def unpark(self, gang: Gang) -> None:
        """The next of its lot may now fare as it did."""
        if (parking := self._parked.pop(gang, None)) is None:
            return
        lot = self._lots[parking.likeness]
        del lot[bisect_left(lot, (parking.order,))]
        if lot:
            self._wake_first(lot, _FreeRoom(self._cluster))
        else:
            del self._lots[parking.likeness]

    def outdated(self) -> Iterator[Gang]:
        """Yield the gangs whose reason may no longer be true, the oldest reason first."""
        for gang, parking in self._parked.items():
            if parking.explained_at == self._cluster.changes:
                return
            yield gang

    def _wake_first(self, lot: list[tuple[Order, Gang]], free: "_FreeRoom") -> None:
        if lot[0][1] not in self._is_due and self._may_fit(lot[0][1], free):
            self.call(lot[0][1])

    def _may_fit(self, gang: Gang, free: "_FreeRoom") -> bool:
        needed, reservation = self._parked[gang].least_needed, self._planner.reservation
        if not free.covers(needed, {}):
            return False
        return not (needed and reservation and reservation.restrains(gang)) or free.covers(
            needed, reservation.kept_total
        )


class _FreeRoom:
    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes
        self._free: Amounts = {}

    def covers(self, needed: Amounts, kept: Amounts) -> bool:
        for resource, amount in needed.items():
            if resource not in self._free:
                self._free[resource] = self._nodes.free(resource)
            if self._free[resource] - kept.get(resource, 0) < amount:
                return False
        return True


def _likeness(gang: Gang) -> Hashable:
    """Return everything that the verdict on a gang depends on, or the gang itself if it is a case of its own."""
    members = gang.pending
    if len(members) < len(gang.members) or gang.sla_deadline is not None or not all(each.plain for each in members):
        return gang
    if gang.group is None or gang.retry_at or gang.spec.sub_group_policy:
        return gang
    pods = Counter(
        (each.shape.key, each.role, each.real, each.held_back, each.pod.spec.preemption_policy) for each in members
    )
    return (
        gang.group.metadata.namespace,
        encode(gang.spec),
        gang.admitted,
        gang.is_under_way,
        gang.stalled,
        gang.estimate,
        frozenset(pods.items()),
    )


def _least_needed(cluster: Cluster, gang: Gang) -> Amounts:
    """Return what must be free for a turn to be of any use; nothing, if the gang can get on without free room."""
    if cluster.policy.evictions or gang.holds or gang.sidelined or not gang.pending or gang.sla_deadline is not None:
        return {}
    count = max(1, gang.minimum.pods - gang.counted)
    requests = [shape.requests for shape in {member.shape for member in gang.pending}]
    return {resource: count * min(each.get(resource, 0) for each in requests) for resource in requests[0]}
