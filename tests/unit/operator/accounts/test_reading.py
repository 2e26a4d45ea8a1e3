import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from lahar_api.kinds import POD
from lahar_kube.errors import ApiError
from lahar_operator.accounts.reading import deleted_since


class RestartedServer:
    """It refuses a version that it has forgotten, as the watch cache does, and forgets one more during each list.

    It is at version 23. A pod is deleted at each version from 21 to `last`.
    """

    def __init__(self, last, *errors):
        self._oldest, self._last, self._errors = 19, last, list(errors)

    async def request(self, *_, **__):
        self._oldest += 1
        return b'{"metadata": {"resourceVersion": "23"}}'

    async def watch(self, kind, version):
        if int(version) < self._oldest:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({self._oldest})")
        for number in range(21, self._last + 1):
            meta = {"name": f"p{number}", "uid": str(number), "resourceVersion": str(number)}
            yield (SimpleNamespace(type="DELETED", object=msgspec.Raw(msgspec.json.encode({"metadata": meta}))),)
            if self._errors:
                raise self._errors.pop()
        await asyncio.Future()


SERVERS = {
    "an idle cluster": (RestartedServer(22), ["p21", "p22"]),
    "a busy one, which never pauses": (RestartedServer(1000), ["p21", "p22", "p23"]),
    "a watch that breaks off": (RestartedServer(23, ApiError(410, "Expired", "Expired")), ["p21", "p22", "p23"]),
}


@pytest.mark.parametrize(("server", "names"), SERVERS.values(), ids=SERVERS)
def test_deletions_are_read_from_as_far_back_as_the_api_server_remembers_until_the_present(server, names):
    deleted = asyncio.run(deleted_since(server, POD, {POD.resource: "7"}))
    assert [pod.metadata.name for pod in deleted] == names
