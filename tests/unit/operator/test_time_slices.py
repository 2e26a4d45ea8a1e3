import asyncio
from itertools import count

import pytest

from lahar_operator.scheduling.time_slices import TimeSlices


def test_other_tasks_run_when_a_slice_is_used_up_and_not_before():
    times, log = iter([0, 0.001, 1, 1, 1.001]), []
    slices = TimeSlices(lambda: next(times))

    def work():
        for step in range(3):
            slices.checkpoint()
            log.append(step)

    async def main():
        asyncio.get_running_loop().call_soon(log.append, "other")
        await slices.run(work)

    asyncio.run(main())
    assert log == [0, "other", 1, 2]


def test_an_error_after_a_pause_reaches_the_caller():
    slices = TimeSlices()

    def work():
        slices.pause()
        raise KeyError("late")

    with pytest.raises(KeyError, match="late"):
        asyncio.run(slices.run(work))


def test_cancelling_unwinds_the_work():
    slices, log = TimeSlices(count().__next__), []

    def work():
        try:
            while True:
                slices.checkpoint()
        finally:
            slices.checkpoint()  # As the undoing of a transaction does.
            log.append("unwound")

    async def main():
        task = asyncio.create_task(slices.run(work))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), list(log)

    assert asyncio.run(main()) == (True, ["unwound"])
