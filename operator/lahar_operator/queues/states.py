"""The state that each queue should be in.

A queue is closed by hand if it is Closing or Closed and not marked as closed by its parent. All else follows from
that and from the PodGroups, so nothing has to be remembered, and queues that Volcano closed are read rightly.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lahar_api.keys import ROOT_QUEUE
from lahar_api.queue import Queue, lineage

OPEN, CLOSING, CLOSED = "Open", "Closing", "Closed"
CLOSED_BY_PARENT = "volcano.sh/closed-by-parent"


class State(NamedTuple):
    name: str
    by_parent: bool = False


def state_of(queue: Queue) -> State:
    return State(queue.status.state, queue.metadata.annotations.get(CLOSED_BY_PARENT) == "true")


def closed_by_hand(queues: Mapping[str, Queue]) -> set[str]:
    return {
        name
        for name, queue in queues.items()
        if name != ROOT_QUEUE and queue.status.state in (CLOSING, CLOSED) and not state_of(queue).by_parent
    }


def wanted_states(queues: Mapping[str, Queue], closed: set[str], has_work: Callable[[str], bool]) -> dict[str, State]:
    """`closed` names the queues that are closed by hand; `has_work` tells whether admitted work is unfinished."""
    shut = {name for name in queues if not closed.isdisjoint(lineage(name, queues.get))}
    draining = {above for name in shut if has_work(name) for above in lineage(name, queues.get)}
    return {
        name: State(CLOSING if name in draining else CLOSED, name not in closed) if name in shut else State(OPEN)
        for name in queues
    }
