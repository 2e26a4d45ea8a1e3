import asyncio
from contextlib import closing

from lahar_api.kinds import QUEUE
from lahar_api.meta import ObjectMeta
from lahar_api.queue import Queue, QueueStatus
from lahar_kube.changes import Patch
from lahar_kube.errors import ApiError
from lahar_kube.lanes import Lane
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.scheduling.backlog import Backlog
from tests.unit.together.clock import Clock


def test_a_write_that_failed_but_was_stored_is_corrected_before_the_watch_shows_it():
    def queue(version, cpu):
        return Queue(ObjectMeta("q", "", "uid", str(version)), status=QueueStatus(allocated={"cpu": cpu}))

    def changes(cpu, known):
        return [] if known.status.allocated["cpu"] == cpu else [Patch(QUEUE, known, {"cpu": cpu})]

    async def send(change):
        if not isinstance(change, Patch):
            store.put(QUEUE, stored[-1])
            return
        stored.append(queue(len(stored) + 1, change.body["cpu"]))
        if change.body["cpu"] == "1":
            backlog.put(stored[0], "0")
            raise ApiError(500, "Timeout", "it may have happened")

    store, stored, writer = Store(), [queue(1, "0")], Writer(send)
    store.put(QUEUE, stored[0])
    backlog = Backlog(store, writer, QUEUE, changes, Lane.REPORTS)
    backlog.put(stored[0], "1")
    with closing(Clock()) as clock:
        running = asyncio.gather(
            clock.create_task(writer.run()), clock.create_task(backlog.run()), return_exceptions=True
        )
        clock.advance(10)
        running.cancel()
    assert [each.status.allocated["cpu"] for each in (stored[1], stored[-1])] == ["1", "0"]
