import asyncio

import pytest

from lahar_webhooks.fresh_reads import FreshReads


def test_callers_share_only_a_read_that_begins_after_they_ask():
    async def scenario():
        stored, seen, begun, answer = ["old"], [], asyncio.Event(), asyncio.Event()

        async def fetch(_):
            seen.append(value := stored[-1])
            begun.set()
            await answer.wait()
            return value

        reads = FreshReads(fetch)
        first = asyncio.create_task(reads.read("q"))
        await begun.wait()
        stored.append("new")
        impatient, *later = (asyncio.create_task(reads.read("q")) for _ in range(4))
        await asyncio.sleep(0)
        impatient.cancel()
        answer.set()
        assert await asyncio.gather(first, *later) == ["old", "new", "new", "new"]
        assert seen == ["old", "new"]

    asyncio.run(scenario())


def test_a_failed_read_is_not_remembered():
    async def scenario():
        answers = ["found"]

        async def fetch(_):
            return answers.pop()

        reads = FreshReads(fetch)
        await reads.read("q")
        with pytest.raises(IndexError):
            await reads.read("q")
        answers.append("found again")
        assert await reads.read("q") == "found again"

    asyncio.run(scenario())
