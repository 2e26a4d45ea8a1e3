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
    assert client.requests == {"hangs": 16, "well": 40}
