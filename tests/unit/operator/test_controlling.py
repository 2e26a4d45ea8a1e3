import asyncio

import pytest

from lahar_api.errors import UserError
from lahar_api.kinds import POD
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod
from lahar_kube.changes import Delete
from lahar_kube.errors import ApiError
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.controlling import Controller
from lahar_operator.followed_file import VALID, FollowedFile
from lahar_operator.reconciling import Outcome
from lahar_operator.wakeups import Wakeups


def run(scenario):
    asyncio.run(asyncio.wait_for(scenario(), 20))


def test_wake_ups_of_one_key_coalesce_and_never_overlap():
    async def scenario():
        started, finish = asyncio.Queue(), asyncio.Event()

        async def work(key):
            started.put_nowait(key)
            await finish.wait()

        wakeups = Wakeups(work)
        running = asyncio.create_task(wakeups.run())
        wakeups.wake("a", within=3600)
        wakeups.wake("a", within=0.001)
        assert await started.get() == "a"
        for key in "aaab":
            wakeups.wake(key)
        assert await started.get() == "b"
        finish.set()
        assert await started.get() == "a"
        wakeups.wake("c", within=0.02)
        assert await started.get() == "c"
        running.cancel()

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
        wakeups = Controller("test", POD, reconcile, Store(), writer).wakeups
        running = asyncio.gather(writer.run(), wakeups.run())
        wakeups.wake("broken")
        wakeups.wake("sound")
        assert [await told.get() for _ in range(3)] == [[], ["exceeded quota"], ["exceeded quota"]]
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    run(scenario)


def test_a_file_is_followed_through_a_swap_of_links_and_a_bad_one_is_not_used(tmp_path):
    def publish(text):
        (tmp_path / text).mkdir()
        (tmp_path / text / "conf").write_text(text)
        (tmp_path / "new").symlink_to(text)
        (tmp_path / "new").rename(tmp_path / "..data")

    async def scenario():
        parsed, used = asyncio.Queue(), asyncio.Queue()

        def parse(content):
            parsed.put_nowait(content)
            return int(content)

        publish("1")
        (tmp_path / "conf").symlink_to("..data/conf")
        file = FollowedFile("test", tmp_path / "conf", parse)
        running = asyncio.create_task(file.follow(used.put_nowait))
        publish("bad")
        assert [await parsed.get(), await parsed.get()] == [b"1", b"bad"]
        assert (file.value, VALID.labels("test").collect()[0].samples[0].value) == (1, 0)
        publish("2")
        assert await used.get() == 2
        running.cancel()

    run(scenario)


def test_a_missing_file_at_the_start_names_the_cause(tmp_path):
    with pytest.raises(UserError, match=r"cannot use the test configuration .*absent: No such file"):
        FollowedFile("test", tmp_path / "absent", int)
