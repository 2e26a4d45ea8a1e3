"""Which waiting gangs are in line for a plan, and in what order.

The line follows from the objects and the time. Who is in front, its one memory, is a condition of a PodGroup.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from lahar_api.quantities import Amounts
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.planning.earliest import in_the_way, needed_by
from lahar_scheduler.planning.over_share import is_contested, may_start_from, stretched
from lahar_scheduler.queue.order import first_queue, has_the_turn, waiting_by_turn
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

# These bound the work of a cycle, however many gangs wait.
_GANGS_CONSIDERED = 50  # In each queue: the oldest of the highest priority and the next turn.
_UNLIKE_GANGS = 2  # In each queue, beyond its depth.
_MOST_IN_LINE = 8  # Of those that wait for nodes, and again of those that wait for their queue.

_SOLVED_BY_TIME = {
    *(Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.QUEUE_LIMIT, Cause.FAIR_SHARE, Cause.RESERVED),
    *(Cause.AFFINITY, Cause.PORTS, Cause.SPREAD, Cause.TAINT, Cause.CORDON, Cause.NODE_GROUP, Cause.VOLUME),
    *(Cause.MAINTENANCE, Cause.BOOKED, Cause.DEVICES, Cause.PLUGIN),
}


def waits_for_capacity(gang: Gang) -> bool:
    short = bool(gang.members.pending) and not (gang.ready or gang.lifecycle.left_out_of_shares or gang.assumed)
    reason = gang.waiting.reason
    return short and gang.queue is not None and (reason is None or reason.cause in _SOLVED_BY_TIME)


def goes_before(handle: Handle, gang: Gang, other: Gang) -> bool:
    """Whether a gang has the stronger claim, however long the other has waited. Its priority counts in its queue."""

    def claim(each: Gang) -> tuple[int, int, bool]:
        of_queue = each.queue.queue.spec.priority if each.queue else 0
        return of_queue, each.priority if gang.queue is other.queue else 0, each.partial

    mine, theirs = claim(gang), claim(other)
    return gang.waiting.displaced or mine > theirs or (mine == theirs and has_the_turn(handle, gang, other))


class Place(NamedTuple):
    gang: Gang
    needed: Amounts
    apart: bool  # It gets a plan only on nodes that no plan before it uses.


class _QueueLine(NamedTuple):
    places: list[Place]
    until: float  # When time alone changes it.
    basis: object


class Line:
    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self.turn = ""  # This queue keeps the first place while shares move, or no nodes would gather.
        self.unplannable: set[Gang] = set()
        self._of_queue: dict[str, _QueueLine] = {}
        self._in_front: dict[str, str] = {}  # By queue: whose gang was first.

    def note_change(self, gang: Gang) -> None:
        self._of_queue.pop(gang.queue_name, None)

    def places(self) -> list[Place]:
        """Return each queue's first gang, then each one's second. Those that wait for their queue keep no nodes."""
        lines = {queue: self._line_of(queue) for queue in self._cluster.queues if queue.waiting}
        self._of_queue = {queue.name: line for queue, line in lines.items()}
        self._cluster.clock.set(Timer.CYCLE, min((line.until for line in lines.values()), default=math.inf))
        heads = {queue: line.places[0].gang for queue, line in lines.items() if line.places}
        self._in_front = {queue.name: gang.person for queue, gang in heads.items()}
        if len(heads) < 2:
            return [place for queue in heads for place in lines[queue].places]
        for_nodes = {queue: gang for queue, gang in heads.items() if self._within_limits(lines[queue].places[0])}
        for_queue = {queue: gang for queue, gang in heads.items() if queue not in for_nodes}
        places: list[Place] = []
        for group in (for_nodes, for_queue):
            rounds = [each for queue in self._in_order(group) for each in enumerate(lines[queue].places)]
            places += [place for _, place in sorted(rounds, key=lambda each: each[0])][:_MOST_IN_LINE]
        return places

    def _in_order(self, heads: dict[QueueNode, Gang]) -> list[QueueNode]:
        def rank(queue: QueueNode) -> tuple[int, bool, bool]:
            return queue.queue.spec.priority, heads[queue].partial, queue.name == self.turn

        heads, order = dict(heads), list[QueueNode]()
        while heads and len(order) < _MOST_IN_LINE:
            best = max(map(rank, heads))
            order.append(first_queue(self._handle, {queue: heads[queue] for queue in heads if rank(queue) == best}))
            del heads[order[-1]]
        return order

    def _within_limits(self, place: Place) -> bool:
        limits = stretched(self._handle.limits_of(place.gang), place.gang, place.needed)
        return not in_the_way(limits, place.needed)

    def _line_of(self, queue: QueueNode) -> _QueueLine:
        contested = is_contested(self._handle, queue)
        waiting = waiting_by_turn(self._handle, queue, _GANGS_CONSIDERED)
        basis = list(waiting.items()), queue.deserved, contested, frozenset(self.unplannable)
        known = self._of_queue.get(queue.name)
        if known and known.basis == basis and self._cluster.now < known.until:
            return known
        handle, now = self._handle, self._cluster.now
        gangs, until = self._due_gangs(waiting)
        places: list[Place] = []
        while gangs and len(places) < handle.hooks.depth + _UNLIKE_GANGS:
            rivals = self._rivals(gangs, waiting)
            gang, overtaken_at = next((hook(rivals) for hook in handle.hooks.most_urgent), (rivals[0], math.inf))
            gangs.remove(gang)
            until, needed = min(until, overtaken_at), needed_by(handle, gang)
            if (allowed_at := may_start_from(handle, gang, handle.limits_of(gang), needed)) > now:
                until = min(until, allowed_at)
                continue
            places.append(Place(gang, needed, apart=len(places) >= handle.hooks.depth))
            if len(places) >= handle.hooks.depth:  # Gangs with the same pods would want the same nodes.
                taken = {member.signature for place in places for member in place.gang.members.pending}
                gangs = [each for each in gangs if next(iter(each.members.pending)).signature not in taken]
        return _QueueLine(places, until, basis)

    def _rivals(self, gangs: list[Gang], shares: dict[Gang, float]) -> list[Gang]:
        """Return those with the best priority and turn.

        Whoever is in front stays there on a tie. The others come to hold as little just when the room has gathered.
        """
        rivals = [each for each in gangs if (each.priority, shares[each]) == (gangs[0].priority, shares[gangs[0]])]
        if not self._handle.hooks.person_share:
            return rivals
        on_record = next((each.person for each in rivals if each.waiting.first_in_line), None)
        in_front = self._in_front.get(gangs[0].queue_name, on_record)
        return [each for each in rivals if each.person == in_front] or rivals

    def _due_gangs(self, waiting: Iterable[Gang]) -> tuple[list[Gang], float]:
        """Also return when the next one falls due. A gang that was put first stands for all of its person's."""
        gangs, next_due = [], math.inf
        for gang in waiting:
            if gang not in self.unplannable and waits_for_capacity(gang):
                times = (hook(gang) for hook in self._handle.hooks.reservation_due)
                if (due := min((time for time in times if time is not None), default=math.inf)) <= self._cluster.now:
                    gangs.append(gang)
                else:
                    next_due = min(next_due, due)
        tops = {(gang.person, gang.priority): gang.top for gang in sorted(gangs, key=lambda gang: gang.top)}
        return [gang for gang in gangs if gang.top == tops[gang.person, gang.priority]], next_due
