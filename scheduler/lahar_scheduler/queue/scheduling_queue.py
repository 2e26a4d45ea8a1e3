"""The gangs that are to be tried in this cycle, and the unschedulable ones, which wait until something changes.

A gang that backs off after a refused write is unschedulable too, with a timer that requeues it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.queue.active import ActiveGangs
from lahar_scheduler.queue.order import QueueOrder
from lahar_scheduler.queue.unschedulable import Unschedulable
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_ACTIVATED_AT_ONCE = 32  # Of one band. The first few usually take all the capacity, and the rest need not be touched.


class SchedulingQueue:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._active: set[Gang] = set()
        self._urgent: list[Gang] = []  # The active gangs that go before all others.
        self._by_queue: dict[QueueNode, ActiveGangs] = defaultdict(lambda: ActiveGangs(handle))  # The rest of them.
        self._order = QueueOrder(handle, lambda queue: self._by_queue[queue].first())
        self._reordered_at = 0  # The version of the queue tree.
        self._unschedulable = Unschedulable(handle)
        self._followers: dict[Gang, Iterator[Gang]] = {}  # The rest of a band, by the last of it that was activated.
        self._due: Iterator[Gang] | None = None  # Those that followed the gang which was popped last.

    def __bool__(self) -> bool:
        return bool(self._active or self._due)

    def activate(self, gang: Gang) -> None:
        if gang in self._active:
            return
        self._active.add(gang)
        if gang.waiting.displaced or gang.queue is None or any(member.nominated for member in gang.members.pending):
            self._urgent.append(gang)
        else:
            self._by_queue[gang.queue].push(gang)
            self._order.put(gang.queue)

    def activate_unschedulable(self) -> None:
        self._followers, self._due = {}, None
        for candidates in self._unschedulable.worth_trying():
            self._activate_some(candidates)

    def pop(self) -> Gang | None:
        if self._due:
            self._activate_some(self._due)
        if self._urgent:
            gang = self._urgent.pop(0)
        elif self._by_queue:
            queue = self._order.first()
            gang = self._by_queue[queue].pop()
            if self._by_queue[queue]:
                self._order.put(queue)
            else:
                del self._by_queue[queue]
                self._order.remove(queue)
        else:
            self._due = None
            return None
        self._active.remove(gang)
        self._due = self._followers.pop(gang, None)
        return gang

    def note_placement(self) -> None:
        """People now hold other amounts, in any queue if there were victims."""
        tree = self._handle.cluster.queues
        for queue in tree.changed_since(self._reordered_at) if self._handle.hooks.person_share else ():
            if active := self._by_queue.get(queue):
                active.reorder()
        self._reordered_at = tree.version

    def is_futile(self, gang: Gang) -> bool:
        """Whether an unschedulable gang plainly cannot fit, so an attempt would only renew its reason."""
        return self._unschedulable.is_futile(gang)

    def add_unschedulable(self, gang: Gang, *, explained: bool) -> None:
        self._follow(self._unschedulable.add(gang, explained=explained))

    def remove(self, gang: Gang) -> None:
        self._follow(self._unschedulable.remove(gang))

    def clear(self) -> None:
        """Forget the unschedulable gangs: sort keys from two configurations cannot be compared."""
        self._unschedulable = Unschedulable(self._handle)

    def outdated(self) -> Iterator[Gang]:
        return self._unschedulable.outdated()

    def _follow(self, successor: Gang | None) -> None:
        """A gang has left its equivalence class, so the next one may fare as it did."""
        if successor and not self.is_futile(successor):
            self.activate(successor)

    def _activate_some(self, candidates: Iterator[Gang]) -> None:
        some = list(islice(candidates, _ACTIVATED_AT_ONCE))
        for gang in some:
            self.activate(gang)
        if len(some) == _ACTIVATED_AT_ONCE:
            self._followers[some[-1]] = candidates
