"""Work that reviews share may fail after all of them have given up. That is no fault, so it logs no traceback."""

import asyncio
import gc
from types import SimpleNamespace

import pytest

from lahar_kube.errors import ApiError
from lahar_webhooks.fresh_reads import FreshReads
from lahar_webhooks.jobs.dry_runs import DryRuns

REVIEWS = {
    "a live read": lambda request: FreshReads(request).read("q"),
    "a dry run": lambda request: DryRuns(SimpleNamespace(request=request)).metadata_findings(
        "ns", {"labels": {"a": "b"}}
    ),
}


@pytest.mark.parametrize("review", REVIEWS.values(), ids=REVIEWS)
def test_a_failure_that_nobody_waits_for_is_not_reported(review):
    reported, failures = [], []

    async def scenario():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: reported.append(context["message"]))
        begun, given_up = asyncio.Event(), asyncio.Event()

        async def request(*_, **__):
            begun.set()
            await given_up.wait()
            failures.append(500)
            raise ApiError(500, "InternalError", "etcd is away")

        waiting = asyncio.create_task(review(request))
        await begun.wait()
        waiting.cancel()
        await asyncio.wait([waiting])
        given_up.set()
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(scenario())
    gc.collect()
    assert (failures, reported) == ([500], [])
