import asyncio

import pytest

from lahar_api.errors import UserError
from lahar_kube.followed_file import VALID, FollowedFile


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

    asyncio.run(asyncio.wait_for(scenario(), 20))


def test_a_missing_file_at_the_start_names_the_cause(tmp_path):
    with pytest.raises(UserError, match=r"cannot use the test configuration .*absent: No such file"):
        FollowedFile("test", tmp_path / "absent", int)
