"""`lahar extend` must not report time that the job will not get."""

import asyncio

import msgspec
import pytest

from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.queue import Queue
from lahar_api.run_times import MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_cli.jobs.actions import Extend
from lahar_client.connection import Connection
from tests.e2e.support.objects import job, queue, task

HOUR = 3600


class CeilingOfFiveHours:
    def __init__(self):
        self.written = []

    async def list(self, *_, **__):
        return [msgspec.convert(queue("default", annotations={MAX_RUN_TIME_CEILING: "5h"}), Queue)]

    async def patch(self, kind, key, body):
        self.written.append(body["metadata"]["annotations"][MAX_RUN_TIME])


def extend(client, own, action):
    given = msgspec.convert(job("j", task("w"), annotations={MAX_RUN_TIME: own}), Job)
    connection = Connection(client, "ns", print)
    asyncio.run(action.prepare(connection, [given]))
    return asyncio.run(action.apply(connection, given))


def test_it_goes_up_to_the_ceiling():
    client = CeilingOfFiveHours()
    assert extend(client, "4h", Extend(HOUR, is_total=False)) == "extended to 5h in all"
    assert client.written == ["5h"]


@pytest.mark.parametrize("action", [Extend(HOUR, is_total=False), Extend(6 * HOUR, is_total=True)], ids=["by", "time"])
def test_it_is_refused_under_a_ceiling_that_was_lowered_since_the_job_began(action):
    client = CeilingOfFiveHours()
    with pytest.raises(UserError, match="job j cannot be extended: 6h is above the ceiling of queue default, 5h"):
        extend(client, "10h", action)
    assert not client.written
