"""What makes the operator unhealthy."""

import asyncio
import time

from lahar_api.kinds import NODE
from lahar_kube import informer, writer
from lahar_kube.changes import Create
from lahar_operator.runtime import Runtime


def test_a_silent_watch_and_a_writer_that_sends_nothing(monkeypatch):
    async def look():
        runtime = Runtime(None, frozenset(), None)
        runtime.watch(NODE)

        def after(seconds):
            with monkeypatch.context() as patch:
                later = time.monotonic() + seconds
                patch.setattr(time, "monotonic", lambda: later)
                return runtime.dead_parts()

        assert after(86400) == []  # A standby.
        runtime._informers[NODE].note()
        unsent = asyncio.create_task(runtime.writer.apply([Create(NODE, {"metadata": {"name": "n"}})]))
        await asyncio.sleep(0)
        assert after(1) == []
        assert after(writer.STUCK_AFTER_SECONDS) == ["the writer is stuck"]
        assert after(informer.DEAD_AFTER_SECONDS) == ["the watch on nodes is dead", "the writer is stuck"]
        unsent.cancel()

    asyncio.run(look())
