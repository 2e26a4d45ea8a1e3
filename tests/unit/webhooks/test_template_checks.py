"""The dry runs in which the API server checks a job's templates."""

import asyncio
from collections import Counter

import msgspec

from lahar_api.job import JobSpec
from lahar_webhooks.jobs.dry_runs import DryRuns
from tests.e2e.support.objects import task


class Client:
    def __init__(self):
        self.requests = Counter()

    async def request(self, method, path, body, params):
        namespace = path.split("/")[-2]
        self.requests[namespace] += 1
        if namespace == "hangs":
            await asyncio.Event().wait()


def test_a_namespace_whose_webhook_hangs_delays_no_other():
    client = Client()
    spec = msgspec.convert({"tasks": [task(f"t{cpu}", cpu=cpu) for cpu in range(40)]}, JobSpec)

    async def both():
        dry_runs = DryRuns(client)
        hanging = asyncio.create_task(dry_runs.findings("hangs", spec))
        await asyncio.sleep(0)
        assert await asyncio.wait_for(dry_runs.findings("well", spec), 10) == []
        assert not hanging.done()

    asyncio.run(both())
    assert client.requests == {"hangs": 2, "well": 40}


class SlowClient:
    """Each request takes a few passes of the event loop."""

    def __init__(self):
        self.namespaces, self.at_once, self.most_at_once = [], 0, 0

    async def request(self, method, path, body, params):
        self.namespaces.append(path.split("/")[-2])
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        for _ in range(3):
            await asyncio.sleep(0)
        self.at_once -= 1


def distinct(count, first=1):
    return msgspec.convert({"tasks": [task(f"t{n}", cpu=first + n) for n in range(count)]}, JobSpec)


def test_many_large_jobs_leave_room_for_a_small_one_and_take_turns_with_other_namespaces():
    client = SlowClient()

    async def all_of_them():
        dry_runs = DryRuns(client)
        large = [asyncio.create_task(dry_runs.findings("busy", distinct(100, 1000 * n))) for n in range(1, 7)]
        await asyncio.sleep(0)
        await dry_runs.findings("busy", distinct(1))
        assert len(client.namespaces) <= 5
        await dry_runs.findings("other", distinct(20, 100))
        assert len(client.namespaces) <= 50
        await asyncio.gather(*large)

    asyncio.run(all_of_them())
    assert (len(client.namespaces), client.most_at_once) == (621, 3)


def test_a_review_that_is_given_up_leaves_no_work_and_the_next_goes_on_from_there():
    client = SlowClient()

    async def twice():
        dry_runs = DryRuns(client)
        first = asyncio.create_task(dry_runs.findings("ns", distinct(100)))
        for _ in range(100):
            await asyncio.sleep(0)
        sent = len(client.namespaces)
        first.cancel()
        for _ in range(100):
            await asyncio.sleep(0)
        assert 0 < len(client.namespaces) <= sent + 2 < 100
        assert await dry_runs.findings("ns", distinct(100)) == []

    asyncio.run(twice())
    assert len(client.namespaces) == 100
