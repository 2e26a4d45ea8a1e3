import asyncio
from types import SimpleNamespace

from lahar_api.kinds import POD
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod
from lahar_kube.changes import Delete
from lahar_kube.errors import ApiError
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator import workqueue
from lahar_operator.controlling import CATCH_UP_SECONDS, Controller
from lahar_operator.reconciling import Outcome
from lahar_operator.workqueue import WorkQueue


def run(scenario):
    asyncio.run(asyncio.wait_for(scenario(), 20))


def test_entries_for_one_key_coalesce_and_never_overlap():
    async def scenario():
        started, finish = asyncio.Queue(), asyncio.Event()

        async def work(key):
            started.put_nowait(key)
            await finish.wait()

        queue = WorkQueue(work)
        running = asyncio.create_task(queue.run())
        queue.enqueue("a", within=3600)
        queue.enqueue("a", within=0.001)
        assert await started.get() == "a"
        for key in "aaab":
            queue.enqueue(key)
        assert await started.get() == "b"
        finish.set()
        assert await started.get() == "a"
        queue.enqueue("c", within=0.02)
        assert await started.get() == "c"
        running.cancel()

    run(scenario)


def test_a_handler_runs_the_reconciler_in_its_own_call_and_never_beside_another_run():
    async def scenario():
        ran, sent, answer = [], asyncio.Event(), asyncio.Event()

        async def send(change):
            sent.set()
            await answer.wait()

        def reconcile(key, context):
            ran.append(key)
            return Outcome([Delete(POD, Pod(ObjectMeta(key)))] if len(ran) == 2 else [])

        async def until(runs):
            while ran != runs:  # noqa: ASYNC110
                await asyncio.sleep(0)
            for _ in range(5):
                await asyncio.sleep(0)

        def handle(key):
            controller.enqueue(key)
            controller.reconcile_if_due(key)

        writer = Writer(send)
        controller = Controller("test", POD, reconcile, Store(), writer)
        handle("early")
        assert ran == []  # Not every kind has been listed.
        running = asyncio.gather(writer.run(), controller.run())
        await until(["early"])
        controller.reconcile_if_due("a")
        assert ran == ["early"]  # Nothing has changed.
        handle("a")
        assert ran == ["early", "a"]
        await sent.wait()
        handle("a")
        handle("a")
        assert ran == ["early", "a"]  # Its writes are still under way.
        answer.set()
        await until(["early", "a", "a"])
        handle("b")
        handle("c")
        assert ran[3:] == ["b"]  # The event loop gets a pass between two.
        await until(["early", "a", "a", "b", "c"])
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    run(scenario)


def test_a_reconciler_learns_of_a_refusal_and_is_not_held_up_by_another_key_that_raises():
    async def scenario():
        told = asyncio.Queue()

        async def send(change):
            raise ApiError(403, "Forbidden", "exceeded quota")

        def reconcile(key, context):
            if key == "broken":
                raise KeyError(key)
            told.put_nowait([refusal.message for refusal in context.refusals])
            return Outcome([Delete(POD, Pod(ObjectMeta(key)))])

        writer = Writer(send)
        queue = Controller("test", POD, reconcile, Store(), writer)
        running = asyncio.gather(writer.run(), queue.run())
        queue.enqueue("broken")
        queue.enqueue("sound")
        assert [await told.get() for _ in range(3)] == [[], ["exceeded quota"], ["exceeded quota"]]
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    run(scenario)


def test_a_key_that_deferred_a_write_runs_again_at_the_first_lull():
    async def scenario():
        told = asyncio.Queue()

        def reconcile(key, context):
            told.put_nowait(context.backpressure)
            return Outcome(deferred=context.backpressure)

        writer = Writer(send=None)
        writer.backpressure.holds_reports = lambda now: True
        queue = Controller("test", POD, reconcile, Store(), writer)
        running = asyncio.create_task(queue.run())
        queue.enqueue("a")
        assert await told.get()
        await asyncio.sleep(1.5 * CATCH_UP_SECONDS)
        assert told.empty()
        lull = iter([False])  # By the time of the second run, the backpressure is back.
        writer.backpressure.holds_reports = lambda now: next(lull, True)
        assert not await told.get()
        running.cancel()

    run(scenario)


def test_under_backpressure_keys_gather_for_the_next_batch_and_a_handler_does_not_jump_it():
    async def scenario():
        ran, delays = asyncio.Queue(), []
        batching = SimpleNamespace(is_on=lambda now: True, delay=lambda now: delays.append(now) or 0.01)
        queue = WorkQueue(ran.put_nowait, batching=batching)
        running = asyncio.create_task(queue.run())
        await asyncio.sleep(0)
        queue.enqueue("a")
        queue.start_if_next("a")
        await asyncio.sleep(0)
        assert ran.empty()
        queue.enqueue("b")
        assert ([await ran.get(), await ran.get()], len(delays)) == (["a", "b"], 1)
        running.cancel()

    run(scenario)


def test_a_long_batch_lets_the_event_loop_run(monkeypatch):
    monkeypatch.setattr(workqueue, "SLICE_SECONDS", -1)

    async def scenario():
        ran = asyncio.Queue()
        queue = WorkQueue(ran.put_nowait)
        for number in range(100):
            queue.enqueue(str(number))
        running = asyncio.create_task(queue.run())
        await ran.get()
        assert ran.qsize() < 3
        assert [await ran.get() for _ in range(99)][-1] == "99"
        running.cancel()

    run(scenario)
