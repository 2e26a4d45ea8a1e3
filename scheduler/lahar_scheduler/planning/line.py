"""Which waiting gangs are in line for a plan, and in what order.

The line follows from the objects and the time. Who is in front, its one memory, is a condition of a PodGroup.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from lahar_api.quantities import Amounts
from lahar_scheduler.causes import SOLVED_BY_TIME
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.planning.earliest import in_the_way, needed_by
from lahar_scheduler.planning.over_share import is_contested, may_start_from, stretched
from lahar_scheduler.queue.order import QueueOrder, first_waiting, is_ahead_by_share
from lahar_scheduler.state.clock import Timer
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

# These bound the work of a cycle, however many gangs wait.
_GANGS_CONSIDERED = 50  # In each queue: the oldest of the highest priority and the lowest person's share.
_UNLIKE_GANGS = 2  # In each queue, beyond its depth.
_MOST_IN_LINE = 8  # Of those that wait for nodes, and again of those that wait for their queue.


def waits_for_capacity(gang: Gang) -> bool:
    short = bool(gang.members.pending) and not (gang.ready or gang.lifecycle.left_out_of_shares or gang.assumed)
    reason = gang.waiting.reason
    return short and gang.queue is not None and (reason is None or reason.cause in SOLVED_BY_TIME)


def goes_before(handle: Handle, gang: Gang, other: Gang) -> bool:
    """Whether a gang has the stronger claim, however long the other has waited. Its priority counts in its queue."""

    def claim(each: Gang) -> tuple[int, int, bool]:
        of_queue = each.queue.queue.spec.priority if each.queue else 0
        return of_queue, each.priority if gang.queue is other.queue else 0, each.partial

    mine, theirs = claim(gang), claim(other)
    return gang.waiting.displaced or mine > theirs or (mine == theirs and is_ahead_by_share(handle, gang, other))


class Place(NamedTuple):
    gang: Gang
    needed: Amounts
    apart: bool  # It gets a plan only on nodes that no plan before it uses.


class _QueueLine(NamedTuple):
    places: list[Place]
    until: float  # When time alone changes it.
    basis: object


def _round_robin(lines: list[list[Place]]) -> list[Place]:
    layers = zip_longest(*lines[:_MOST_IN_LINE])
    return [place for places in layers for place in places if place][:_MOST_IN_LINE]


class Line:
    def __init__(self, handle: Handle) -> None:
        self._handle, self._cluster = handle, handle.cluster
        self.leading_queue = ""  # This queue keeps the first place while shares move, or no nodes would gather.
        self.unplannable: set[Gang] = set()
        self._of_queue: dict[QueueNode, _QueueLine] = {}
        self._changed: set[str] = set()  # Queues whose line must be worked out again.
        self._in_front: dict[str, str] = {}  # By queue: whose gang was first.
        # Of the current cycle, in which only the queues that change are looked at again.
        self._order: QueueOrder | None = None
        self._version = 0
        self._ordered_leader = ""

    def begin_cycle(self) -> None:
        self._order = None

    def note_change(self, gang: Gang) -> None:
        self._changed.add(gang.queue_name)

    def places(self) -> Iterator[Place]:
        """Yield each queue's first gang, then each one's second. Those that wait for their queue keep no nodes."""
        if not (self._of_queue or any(queue.waiting for queue in self._cluster.queues)):
            self._changed.clear()
            return
        queues, lines = iter(self._update()), self._of_queue
        if len(self._in_front) < 2:
            yield from (place for queue in queues for place in lines[queue].places)
            return
        for_nodes: list[list[Place]] = []
        for_queue: list[list[Place]] = []
        for places in (lines[queue].places for queue in queues):
            group = for_nodes if self._within_limits(places[0]) else for_queue
            group.append(places)
            if group is for_nodes and len(for_nodes) <= _MOST_IN_LINE:
                yield places[0]
            if min(len(for_nodes), len(for_queue)) >= _MOST_IN_LINE:
                break
        yield from _round_robin(for_nodes)[len(for_nodes) :]
        yield from _round_robin(for_queue)

    def _update(self) -> QueueOrder:
        """Bring the queues' lines up to date, and return the order of the queues that have one."""
        tree, lines = self._cluster.queues, self._of_queue
        if self._order is None:
            self._order = QueueOrder(self._handle, lambda queue: lines[queue].places[0].gang, self._precedence)
            for gone in [queue for queue in lines if tree.by_name.get(queue.name) is not queue]:
                del lines[gone]  # The tree was built again.
            self._in_front = {name: person for name, person in self._in_front.items() if name in tree.by_name}
            queues = [queue for queue in tree if queue.waiting or queue.name in self._in_front or queue in lines]
        else:
            changed = (queue.name for queue in tree.changed_since(self._version))
            names = {*changed, *self._changed, self.leading_queue, self._ordered_leader}
            queues = [tree.by_name[name] for name in sorted(names) if name in tree.by_name]
        self._version, self._ordered_leader = tree.version, self.leading_queue
        for queue in queues:
            self._cluster.checkpoint()
            known = lines.pop(queue, None)
            if queue.waiting:
                line = lines[queue] = self._line_of(queue, None if queue.name in self._changed else known)
                self._cluster.clock.set(Timer.CYCLE, line.until)
            if queue in lines and lines[queue].places:
                self._in_front[queue.name] = lines[queue].places[0].gang.person
                self._order.put(queue)
            else:
                self._in_front.pop(queue.name, None)
                self._order.remove(queue)
        self._changed.clear()
        return self._order

    def _precedence(self, queue: QueueNode) -> SortKey:
        return (
            -queue.queue.spec.priority,
            not self._of_queue[queue].places[0].gang.partial,
            queue.name != self.leading_queue,
        )

    def _within_limits(self, place: Place) -> bool:
        limits = stretched(self._handle.limits_of(place.gang), place.gang, place.needed)
        return not in_the_way(limits, place.needed)

    def _line_of(self, queue: QueueNode, known: _QueueLine | None) -> _QueueLine:
        contested = is_contested(self._handle, queue)
        waiting = first_waiting(self._handle, queue, _GANGS_CONSIDERED)
        basis = list(waiting.items()), queue.deserved, contested, frozenset(self.unplannable)
        if known and known.basis == basis and self._cluster.now < known.until:
            return known
        handle, now = self._handle, self._cluster.now
        gangs, until = self._due_gangs(waiting)
        places: list[Place] = []
        while gangs and len(places) < handle.hooks.depth + _UNLIKE_GANGS:
            rivals = self._rivals(gangs, waiting)
            gang, overtaken_at = next((hook(rivals) for hook in handle.hooks.most_urgent), (rivals[0], math.inf))
            gangs.remove(gang)
            until, needed = min(until, overtaken_at), needed_by(handle, gang, at_most=True)
            if (allowed_at := may_start_from(handle, gang, handle.limits_of(gang), needed)) > now:
                until = min(until, allowed_at)
                continue
            places.append(Place(gang, needed, apart=len(places) >= handle.hooks.depth))
            if len(places) >= handle.hooks.depth:  # Gangs with the same pods would want the same nodes.
                taken = {member.signature for place in places for member in place.gang.members.pending}
                gangs = [each for each in gangs if next(iter(each.members.pending)).signature not in taken]
        return _QueueLine(places, until, basis)

    def _rivals(self, gangs: list[Gang], shares: dict[Gang, float]) -> list[Gang]:
        """Return those with the best priority and person's share.

        Whoever is in front stays there on a tie. The others come to hold as little just when the capacity has gathered.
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
