"""When a change starts a cycle of the scheduler."""

import asyncio
from unittest.mock import Mock

import msgspec

from lahar_api.kinds import POD_GROUP
from lahar_operator.runtime import Runtime
from lahar_operator.scheduling import host


def group(version, **parts):
    metadata = {"name": "g", "namespace": "ns", "uid": "1", "resourceVersion": str(version)}
    return msgspec.convert({"metadata": metadata, **parts}, POD_GROUP.model)


async def cycles_after(*changes):
    """Return how many cycles have run some passes of the event loop after each change, and then wait for a last."""
    runtime, cycles, counts = Runtime(Mock(), frozenset({"volcano"}), None), asyncio.Queue(), []
    scheduling = host.SchedulerHost(runtime, None, queue_gates=False)
    scheduling._run_cycle = cycles.put_nowait
    scheduling._scheduler.next_deadline = lambda: None
    runtime.store.put(POD_GROUP, group(1))
    running = asyncio.create_task(scheduling._run())
    await cycles.get()
    for version, change in enumerate(changes, start=2):
        runtime.store.put(POD_GROUP, group(version, **change))
        for _ in range(10):
            await asyncio.sleep(0)
        counts.append(cycles.qsize())
    await asyncio.wait_for(cycles.get(), 20)
    running.cancel()
    return counts


def test_a_new_status_waits_for_a_cycle_that_has_other_work(monkeypatch):
    monkeypatch.setattr(host, "STATUS_SECONDS", 3600)
    assert asyncio.run(cycles_after({"status": {"phase": "Inqueue"}}, {"spec": {"minMember": 2}})) == [0, 1]


def test_a_new_status_starts_a_cycle_if_nothing_else_does(monkeypatch):
    monkeypatch.setattr(host, "STATUS_SECONDS", 0)
    phases = [{"status": {"phase": phase}} for phase in ("Inqueue", "Running")]
    assert asyncio.run(cycles_after(*phases)) == [1, 2]
