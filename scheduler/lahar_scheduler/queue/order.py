"""Who goes first: among the tenants' queues, and among the gangs of one."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from heapq import merge, nsmallest

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import SortKey
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.queues import QueueNode

_FEWEST_OF_A_PERSON = 4


def gang_order(handle: Handle, gang: Gang) -> SortKey:
    hooks = handle.hooks
    whole = hooks.ranks_partial_gangs or not gang.partial
    return whole, *(part for hook in hooks.gang_order for part in hook(gang)), gang.created, gang.key


def own_order(handle: Handle, gang: Gang) -> SortKey:
    """Order one person's gangs. Unlike `gang_order`, this stays true while others are placed, so it can be stored."""
    hooks = handle.hooks
    whole = hooks.ranks_partial_gangs or not gang.partial
    firm, ties = ([part for hook in some for part in hook(gang)] for some in (hooks.own_order, hooks.tie_order))
    return whole, *firm, -gang.top, *ties, gang.created, gang.key


def first_waiting(handle: Handle, queue: QueueNode, count: int) -> dict[Gang, float]:
    """Return the first waiting gangs, with the shares of their people: by priority, then by that, then by age."""
    by_key, share = handle.cluster.gangs.by_key, handle.hooks.person_share
    if share is None:
        return {by_key[key]: 0 for _, _, key in queue.waiting.ranks[:count]}
    each, ranks = max(_FEWEST_OF_A_PERSON, count // max(1, len(queue.waiting_of))), []
    for own in queue.waiting_of.values():
        held = share(by_key[own.ranks[0][2]], {})
        ranks += [(priority, held, created, key) for priority, created, key in own.ranks[:each]]
    return {by_key[key]: held for _, held, _, key in nsmallest(count, ranks)}


def is_ahead_by_share(handle: Handle, gang: Gang, other: Gang) -> bool:
    """Whether the gang's person holds less than the other's, and would still hold no more once it has started."""
    share = handle.hooks.person_share
    if not (share and gang.queue is other.queue and gang.priority == other.priority):
        return False
    theirs = share(other, {})
    return share(gang, {}) < theirs and share(gang, gang.members.asked) <= theirs


class QueueOrder:
    """Chooses among queues many times in one cycle. A key is worked out again only after its queue has changed."""

    def __init__(
        self,
        handle: Handle,
        head_of: Callable[[QueueNode], Gang],
        precedence: Callable[[QueueNode], SortKey] = lambda _: (),
    ) -> None:
        """`precedence` decides before anything that the plugins say."""
        self._handle, self._head_of, self._precedence = handle, head_of, precedence
        self._keys: dict[QueueNode, SortKey | None] = {}
        self._stale: set[QueueNode] = set()
        # An ancestor's standing is one list in the keys of all the queues below it, and is updated in place.
        self._ancestors: dict[QueueNode, list[object]] = {}
        # That never reorders the children of one parent, so each parent's are kept sorted.
        self._siblings: dict[QueueNode | None, list[tuple[SortKey, QueueNode]]] = {}
        self._version = 0

    def put(self, queue: QueueNode) -> None:
        """Add a queue, or note that another gang is next in it."""
        self._keys.setdefault(queue, None)
        self._stale.add(queue)

    def remove(self, queue: QueueNode) -> None:
        self._unsort(queue, self._keys.pop(queue, None))
        self._stale.discard(queue)
        if not self._keys:
            self._ancestors.clear()  # Standings also depend on the time.

    def first(self) -> QueueNode:
        if len(self._keys) == 1:
            return next(iter(self._keys))
        self._update()
        return min(siblings[0] for siblings in self._siblings.values())[1]

    def __iter__(self) -> Iterator[QueueNode]:
        if len(self._keys) < 2:
            return iter(list(self._keys))
        self._update()
        return (queue for _, queue in merge(*self._siblings.values()))

    def _update(self) -> None:
        tree, keys = self._handle.cluster.queues, self._keys
        for level in tree.changed_since(self._version):
            if level in self._ancestors:
                self._ancestors[level][:] = self._standing(level)
            if level in keys:
                self._stale.add(level)
        self._version = tree.version
        tables = [table for hook in self._handle.hooks.queue_order if (table := hook())]
        for queue in keys if tables else self._stale:
            self._unsort(queue, keys[queue])
            key = keys[queue] = *self._precedence(queue), *self._key(queue, [each.get(queue, ()) for each in tables])
            insort(self._siblings.setdefault(_parent(queue), []), (key, queue))
        self._stale.clear()

    def _unsort(self, queue: QueueNode, key: SortKey | None) -> None:
        if key is not None:
            siblings = self._siblings[_parent(queue)]
            del siblings[bisect_left(siblings, (key,))]
            if not siblings:
                del self._siblings[_parent(queue)]

    def _key(self, queue: QueueNode, ranks: list[SortKey]) -> SortKey:
        hooks, completes_a_gang = self._handle.hooks, self._head_of(queue).partial
        if not (hooks.share and hooks.shares):
            return not completes_a_gang, ranks, self._standing(queue)
        standings = []
        for level in reversed(queue.path[1:-1]) if hooks.shares.hierarchical else ():
            if level not in self._ancestors:
                self._ancestors[level] = self._standing(level)
            standings.append(self._ancestors[level])
        standings.append(self._standing(queue))
        return -queue.queue.spec.priority, not (completes_a_gang and hooks.share(queue) < 1), ranks, standings

    def _standing(self, queue: QueueNode) -> list[object]:
        hooks, seniority = self._handle.hooks, (queue.queue.metadata.created, queue.name)
        handicap = sum(hook(queue) for hook in hooks.queue_handicap)
        if not (hooks.share and hooks.shares):
            return [handicap, *seniority]
        return [hooks.share(queue) + handicap, not queue.deserved, *seniority]


def _parent(queue: QueueNode) -> QueueNode | None:
    return queue.path[1] if len(queue.path) > 1 else None
