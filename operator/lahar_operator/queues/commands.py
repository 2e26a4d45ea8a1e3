"""Commands on queues.

They are taken one at a time for the whole tree, because opening a child depends on its parent. The next is taken only
when the last has been deleted, so one that is repeated after a crash finds its own effect and changes nothing.
"""

from collections.abc import Mapping

from lahar_api.command import CLOSE_QUEUE, OPEN_QUEUE, Command
from lahar_api.keys import ROOT_QUEUE
from lahar_api.kinds import COMMAND, QUEUE
from lahar_api.queue import Queue, lineage
from lahar_kube.store import Index, Store, version_of


def is_for_queue(command: Command) -> bool:
    return QUEUE.is_target_of(command.target) and not command.metadata.deleting


_FOR_QUEUES = Index(COMMAND, lambda command: (QUEUE.name,) if is_for_queue(command) else ())


def next_command(store: Store) -> Command | None:
    # Creation times are whole seconds; versions order the commands within one.
    waiting = store.find(_FOR_QUEUES, QUEUE.name)
    return min(waiting, key=lambda command: (command.metadata.created, version_of(command)), default=None)


def objection(action: str, name: str, queues: Mapping[str, Queue], closed: set[str]) -> str | None:
    """Return why the action cannot be taken on this queue."""
    if action not in (OPEN_QUEUE, CLOSE_QUEUE):
        return f"a queue takes only {OPEN_QUEUE} and {CLOSE_QUEUE}"
    if action == CLOSE_QUEUE:
        return "the root queue is always open" if name == ROOT_QUEUE else None
    closed_above = [above for above in lineage(name, queues.get) if above != name and above in closed]
    return f"queue {closed_above[-1]} above it is closed; open that first" if closed_above else None
