"""Reconciles the queue tree as a whole: a close runs down it, and the end of draining runs up."""

from collections.abc import Sequence

from lahar_api.command import CLOSE_QUEUE, Command
from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_api.kinds import COMMAND, JOB, POD_GROUP, QUEUE
from lahar_api.meta import Json
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_kube.changes import After, Change, ConfirmGone, Create, Delete, Event, Patch
from lahar_kube.store import Index, Store
from lahar_operator.queues.commands import next_command, objection
from lahar_operator.queues.states import CLOSED_BY_PARENT, OPEN, State, closed_by_hand, state_of, wanted_states
from lahar_operator.reconciling import Context, Outcome, Refusal

_BUILT_IN: dict[str, Json] = {
    ROOT_QUEUE: {"weight": 1, "reclaimable": False},
    DEFAULT_QUEUE: {"weight": 1, "reclaimable": True, "parent": ROOT_QUEUE},
}
_COUNTERS = ("pending", "inqueue", "running", "unknown", "completed")
_AT_WORK = ("inqueue", "running", "unknown")


def counted_as(group: PodGroup) -> str:
    return f"{group.spec.queue}/{group.status.phase.lower() or 'pending'}"


_BY_COUNTER = Index(POD_GROUP, lambda group: (counted_as(group),))
# Between two attempts, a job has no PodGroup.
_UNDER_WAY = Index(JOB, lambda job: (job.spec.queue,) if job.is_under_way else ())


def reconcile(_: str, context: Context) -> Outcome:
    """The cost grows with the number of queues, and not with that of PodGroups."""
    store = context.store
    queues = {queue.key: queue for queue in store.all(QUEUE)}
    changes: list[Change] = [
        Create(QUEUE, {"metadata": {"name": name}, "spec": spec})
        for name, spec in _BUILT_IN.items()
        if store.latest(QUEUE, name) is None
    ]
    closed = closed_by_hand(queues)

    command = next_command(store)
    name = command.target.name if command and command.target else ""
    if command and (dismissal := _dismissal(command, name, queues, closed, context)):
        changes.append(dismissal)
        command = None
    elif command:
        closed = closed | {name} if command.action == CLOSE_QUEUE else closed - {name}

    states = wanted_states(queues, closed, lambda each: _has_work(store, each))
    for key, queue in queues.items():
        writes = [] if store.set_aside(QUEUE, key) else _writes(queue, states[key], store)
        if command and key == name:
            done = Event(QUEUE, queue, command.action, f"Command {command.key}: the queue is {states[key].name}")
            changes.append(After(writes, [Delete(COMMAND, command), done]))
        else:
            changes += writes or _adoption(queue)
    return Outcome(changes)


def _dismissal(
    command: Command, name: str, queues: dict[str, Queue], closed: set[str], context: Context
) -> Change | None:
    """Return the end of a command that cannot take effect. It must not hold up those behind it."""
    queue = context.store.latest(QUEUE, name)
    if queue is None:
        missing = Event(COMMAND, command, "CommandRefused", f"there is no queue {name!r}", warning=True)
        return After([ConfirmGone(QUEUE, name)], [missing, Delete(COMMAND, command)])
    if context.store.set_aside(QUEUE, name):
        cause: str | None = "the queue is malformed"
    else:
        cause = objection(command.action, name, queues, closed) or _refusal_of(name, context.refusals)
    if cause is None:
        return None
    refused = Event(QUEUE, queue, "CommandRefused", f"{command.action} refused: {cause}", warning=True)
    return After([Delete(COMMAND, command)], [refused])


def _refusal_of(name: str, refusals: Sequence[Refusal]) -> str | None:
    for refusal in refusals:
        change = refusal.change
        is_for_state = isinstance(change, Patch) and change.target.key == name and "spec" not in change.body
        if is_for_state and refusal.status in (400, 403, 422):
            return refusal.message
    return None


def _writes(queue: Queue, wanted: State, store: Store) -> list[Change]:
    present = state_of(queue)
    status: Json = {"state": wanted.name} if wanted.name != present.name else {}
    for counter in _COUNTERS:
        if (count := _count(store, queue.key, counter)) != getattr(queue.status, counter):
            status[counter] = count or None
    report: list[Change] = [Patch(QUEUE, queue, {"status": status}, status=True)] if status else []
    if wanted.by_parent == present.by_parent:
        return report
    mark = [Patch(QUEUE, queue, {"metadata": {"annotations": {CLOSED_BY_PARENT: str(wanted.by_parent).lower()}}})]
    # In the other order, a crash between the two would leave a queue that looks closed by hand.
    return [After(report, mark) if wanted.name == OPEN else After(mark, report)]


def _adoption(queue: Queue) -> list[Change]:
    if queue.spec.parent or queue.key == ROOT_QUEUE:
        return []
    return [Patch(QUEUE, queue, {"spec": {"parent": ROOT_QUEUE}}, if_unchanged=True)]


def _has_work(store: Store, queue: str) -> bool:
    return any(_count(store, queue, phase) for phase in _AT_WORK) or bool(store.find(_UNDER_WAY, queue))


def _count(store: Store, queue: str, counter: str) -> int:
    return len(store.find(_BY_COUNTER, f"{queue}/{counter}"))
