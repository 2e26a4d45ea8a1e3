import asyncio
from types import SimpleNamespace

import msgspec

from lahar_api.kinds import POD
from lahar_kube.errors import ApiError
from lahar_operator.accounts.reading import deleted_since


class RestartedServer:
    """It remembers what has happened since version 20, and refuses an older one as the watch cache does."""

    async def watch(self, kind, version):
        if int(version) < 20:
            raise ApiError(410, "Expired", f"too old resource version: {version} (20)")
        gone = msgspec.Raw(b'{"metadata": {"name": "p", "uid": "u", "resourceVersion": "21"}}')
        yield (SimpleNamespace(type="DELETED", object=gone),)


def test_deletions_are_read_as_far_back_as_the_api_server_remembers():
    deleted = asyncio.run(deleted_since(RestartedServer(), POD, {POD.resource: "7"}))
    assert [pod.metadata.name for pod in deleted] == ["p"]
