"""What enqueues work for the queue reconciler."""

from lahar_api.command import Command
from lahar_api.job import Job
from lahar_api.kinds import COMMAND, JOB, POD_GROUP, QUEUE
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_operator.queues.commands import is_for_queue
from lahar_operator.queues.reconciler import counted_as, reconcile
from lahar_operator.queues.states import state_of
from lahar_operator.reconciling import Host

WHOLE_TREE = "*"
COUNTER_SECONDS = 1.0
GATHER_SECONDS = 0.05  # After a broken watch, commands arrive together and by name, not by age.


def install(host: Host) -> None:
    tree = host.control("queues", QUEUE, reconcile, follow=False)

    def on_queue(old: Queue | None, new: Queue | None) -> None:
        is_routine = old and new and (old.spec.parent, state_of(old)) == (new.spec.parent, state_of(new))
        tree.enqueue(WHOLE_TREE, within=COUNTER_SECONDS if is_routine else 0)

    def on_command(old: Command | None, new: Command | None) -> None:
        if any(command and is_for_queue(command) for command in (old, new)):
            tree.enqueue(WHOLE_TREE, within=0 if old else GATHER_SECONDS)

    def on_group(old: PodGroup | None, new: PodGroup | None) -> None:
        if not (old and new and counted_as(old) == counted_as(new)):
            tree.enqueue(WHOLE_TREE, within=COUNTER_SECONDS)

    def on_job(old: Job | None, new: Job | None) -> None:
        if bool(old and old.is_under_way) != bool(new and new.is_under_way):
            tree.enqueue(WHOLE_TREE, within=COUNTER_SECONDS)

    host.listen(JOB, on_job)
    host.listen(QUEUE, on_queue)
    host.listen(COMMAND, on_command)
    host.listen(POD_GROUP, on_group)
    tree.enqueue(WHOLE_TREE)  # An empty cluster has no change to tell of.
