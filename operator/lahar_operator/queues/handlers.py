"""Kopf's handler for Queues. Opening and closing one, with a Command, begins in commands/handlers.py."""

from typing import Any

import kopf

from lahar_api.command import Command
from lahar_api.job import Job
from lahar_api.kinds import COMMAND, JOB, POD_GROUP, QUEUE
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_operator.observing import observe
from lahar_operator.queues.commands import is_for_queue
from lahar_operator.queues.reconciler import counted_as, reconcile
from lahar_operator.queues.states import state_of
from lahar_operator.reconciling import Host
from lahar_operator.status_delay import Lag, status_delay

QUEUES = "queues"
WHOLE_TREE = "*"  # The only key: a queue's state depends on the queues above and below it.


@kopf.on.event("scheduling.volcano.sh", "v1beta1", "queues")
async def reconcile_queues(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """Open a new queue, close those below a closed one, and count their PodGroups, by running `reconcile`."""
    host: Host = memo.host
    observe(host.store, QUEUE, event)
    host.controllers[QUEUES].reconcile_if_due(WHOLE_TREE)


def install(host: Host) -> None:
    host.watch_with_kopf(QUEUE)
    tree = host.control(QUEUES, QUEUE, reconcile, follow=False)
    soon = status_delay(Lag.QUEUE_COUNTERS)

    def on_queue(old: Queue | None, new: Queue | None) -> None:
        is_routine = old and new and (old.spec.parent, state_of(old)) == (new.spec.parent, state_of(new))
        tree.enqueue(WHOLE_TREE, within=soon if is_routine else 0)

    def on_command(old: Command | None, new: Command | None) -> None:
        if any(command and is_for_queue(command) for command in (old, new)):
            tree.enqueue(WHOLE_TREE)

    def on_group(old: PodGroup | None, new: PodGroup | None) -> None:
        if not (old and new and counted_as(old) == counted_as(new)):
            tree.enqueue(WHOLE_TREE, within=soon)

    def on_job(old: Job | None, new: Job | None) -> None:
        if bool(old and old.is_under_way) != bool(new and new.is_under_way):
            tree.enqueue(WHOLE_TREE, within=soon)

    host.listen(JOB, on_job)
    host.listen(QUEUE, on_queue)
    host.listen(COMMAND, on_command)
    host.listen(POD_GROUP, on_group)
    tree.enqueue(WHOLE_TREE)  # An empty cluster has no change to tell of.
