"""The tree of queues, and the accounts of the gangs in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile

from lahar_api.access import Access
from lahar_api.quantities import PODS, add_to
from lahar_api.queue import Queue
from lahar_scheduler.state.changes import Changes
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.lifecycle import Fit
from lahar_scheduler.state.queues import Entry, Pool, QueueNode


class QueueTree:
    def __init__(self, changes: Changes, checkpoint: Callable[[], None]) -> None:
        self._changes = changes
        self._checkpoint = checkpoint
        self.objects: dict[str, Queue] = {}
        self.by_name: dict[str, QueueNode] = {}  # Parents first.
        self.guaranteed_resources: set[str] = set()  # Of which some queue has a guarantee that is honoured.
        self.version = 0  # Rises with each change to a gang's entry.
        self._changed_at: dict[QueueNode, int] = {}  # The latest change is last.
        self.stale = False  # The tree must be built again from the objects.
        self.requests_changed = False  # Since the shares were last worked out.
        self.has_newcomers = False  # New gangs count in this cycle's shares, and may yet prove unable to run.
        self._rules: dict[str, object] = {}

    def __iter__(self) -> Iterator[QueueNode]:
        return iter(self.by_name.values())

    def changed_since(self, version: int) -> list[QueueNode]:
        """Return the queues below which a gang's entry has changed."""
        return list(takewhile(lambda queue: self._changed_at[queue] > version, reversed(self._changed_at)))

    def invalidate(self) -> None:
        self.stale = True

    def outdate_shares(self) -> None:
        self.requests_changed = True

    def note_sized(self) -> None:
        """The queues' guarantees and real capabilities have been worked out again."""
        self.guaranteed_resources = {name for queue in self for name in queue.guaranteed} - {PODS}
        self.outdate_shares()

    def note_newcomer(self) -> None:
        self.has_newcomers = True

    def end_cycle(self) -> None:
        self.has_newcomers = False

    def put(self, queue: Queue, *, exists: bool) -> None:
        """Raise ValueError, with nothing changed, if the queue's amounts make no sense."""
        if exists:
            QueueNode(queue)
        old = self.objects.pop(queue.key, None)
        if exists:
            self.objects[queue.key] = queue
        if not (old and exists and _definition(old) == _definition(queue)):
            self.stale = True
        elif node := self.by_name.get(queue.key):
            node.queue = queue
            if old.status.state != queue.status.state:
                self._changes.requeue_all()

    def rebuild(self, read: Callable[[QueueNode], object]) -> set[str]:
        """Return the queues where gangs may now run under other rules. Every gang must then be assigned again.

        `read` lets plugins read a queue. It returns their rules for it, or raises ValueError.
        """
        self.by_name = _linked(self.objects)
        self._changed_at.clear()
        before, self._rules = self._rules, {}
        for node in self:
            try:
                extra = read(node)
                node.access = Access.of(level.queue for level in node.path)
            except ValueError as error:
                extra = node.error = str(error)
            levels = [(level.name, level.capability) for level in node.path]
            self._rules[node.name] = node.error, bool(node.children), levels, node.access, extra
        self.stale = False
        self._changes.requeue_all()
        return {name for name, rules in self._rules.items() if before.get(name) != rules}

    def set_deserved(self, deserved: Mapping[QueueNode, dict[str, float]]) -> None:
        """A change can let a gang start only if some other queue has, or had, a share too."""
        before = {queue: queue.deserved for queue in self}
        for queue in self:
            queue.deserved = deserved.get(queue, {})
        sharing = [queue.deserved != old for queue, old in before.items() if queue.deserved or old]
        if len(sharing) > 1 and any(sharing):
            self._changes.requeue_all()
        self.requests_changed = False

    def assign(self, gang: Gang, queue: QueueNode | None, other_pools: Iterable[Pool] = ()) -> None:
        """Move the gang's usage from the pools that count it now to these."""
        _post_usage(gang, -1)
        gang.queue, gang.pools = queue, (*queue.path, *other_pools) if queue else ()
        gang.usages = [gang.usage, *(pool.usage for pool in gang.pools)]
        _post_usage(gang, 1)
        self.account(gang)

    def account(self, gang: Gang) -> None:
        """Bring the gang's entry up to date. What was promised to it and is no longer is free for the others."""
        self._checkpoint()
        old, new = gang.entry, _entry_for(gang)
        if old == new:
            return
        self.version += 1
        for entry, sign in ((old, -1), (new, 1)):
            if entry:
                entry.post(sign)
                for level in entry.queue.path:
                    self._changed_at.pop(level, None)
                    self._changed_at[level] = self.version
        gang.entry = new
        if not (old and new and old.queue is new.queue and old.request == new.request):
            self.requests_changed = True
        if old and _gives_up_something(old, new):
            self._changes.requeue_all()


def _gives_up_something(old: Entry, new: Entry | None) -> bool:
    asked = new.request if new else {}
    if old.queue.deserved and any(amount > asked.get(name, 0) for name, amount in old.request.items()):
        return True  # The rest of its queue's share may now be lent.
    if new is None:
        return bool(old.unmet) or old.admitted_infeasible
    # A promise that shrinks because the gang has got its nodes frees nothing.
    promise_kept = new.pools == old.pools and new.blocked <= old.blocked
    promise_kept = promise_kept and (new.unmet == old.unmet or new.firm != old.firm)
    return (bool(old.unmet) and not promise_kept) or old.admitted_infeasible > new.admitted_infeasible


def _entry_for(gang: Gang) -> Entry | None:
    if gang.queue is None:
        return None
    allocated, members, lifecycle = gang.usage.allocated, gang.members, gang.lifecycle
    left_out, completed, admitted = lifecycle.left_out_of_shares, lifecycle.completed, lifecycle.admitted
    held = {resource: amount for resource, amount in allocated.items() if amount}
    request, needed = dict(held), gang.min_resources
    # A PodGroup without pods counts while it waits for admission, and for a short time after it.
    abandoned = admitted and not (members or lifecycle.promised_until)
    if not (left_out or abandoned or completed):
        add_to(request, members.asked if members else needed)
    firm = {name: part for name, amount in needed.items() if (part := min(amount, allocated.get(name, 0)))}
    has_nodes, ready = allocated.get(PODS, 0) > 0, gang.ready
    # A Job's minResources are its pods, so none of it is still to come once they have all had nodes.
    settled = completed or (ready and members.counted > 0 and gang.job is not None)
    expects = admitted and not (left_out or abandoned or gang.placeholders.given_up or settled)
    return Entry(
        gang.key,
        gang.queue,
        gang.pools,
        gang.person,
        gang.priority,
        gang.created,
        needed,
        request,
        held,
        frozenset(gang.usage.bound.items()),
        firm,
        unmet={name: rest for name, amount in needed.items() if expects and (rest := amount - firm.get(name, 0))},
        blocked=lifecycle.fit in (Fit.UNSCHEDULABLE, Fit.INFEASIBLE),
        ready=ready,
        has_nodes=has_nodes,
        has_elastic=has_nodes and (members.counted > members.minimum.pods or not ready),
        waits=not (ready or left_out or completed),
        admitted_infeasible=admitted and lifecycle.fit is Fit.INFEASIBLE,
    )


def _post_usage(gang: Gang, sign: int) -> None:
    if (queue := gang.queue) is None:
        return
    if sign > 0:
        queue.gang_keys[gang.key] = None
    else:
        del queue.gang_keys[gang.key]
    if not (gang.usage.allocated or gang.usage.bound):
        return
    for pool in gang.pools:
        add_to(pool.usage.allocated, gang.usage.allocated, sign)
        add_to(pool.usage.bound, gang.usage.bound, sign)
        add_to(pool.usage.leaving, gang.usage.leaving, sign)
    for track in queue.trackers:
        for member in gang.members:
            if member.state.stays:
                track(member.row, member.signature.requests, sign)


def _definition(queue: Queue) -> object:
    return queue.metadata.uid, queue.spec, queue.metadata.annotations


def _linked(queues: dict[str, Queue]) -> dict[str, QueueNode]:
    """Link the queues, parents first. A missing parent or a cycle affects only the queues below it."""
    nodes = {name: QueueNode(queues[name]) for name in sorted(queues)}
    for node in nodes.values():
        while (parent := node.path[-1].queue.parent) is not None:
            if parent not in nodes:
                node.error = f"queue {parent}, the parent of queue {node.path[-1].name}, does not exist"
            elif nodes[parent] in node.path:
                node.error = f"queue {parent} is its own ancestor"
            else:
                node.path.append(nodes[parent])
                continue
            node.path = [node]
            break
        if len(node.path) > 1:
            node.path[1].children.append(node)
    return dict(sorted(nodes.items(), key=lambda item: len(item[1].path)))
