import asyncio
from contextlib import asynccontextmanager

import msgspec
import pytest

from lahar_api.kinds import DEVICE_TAINT_RULE, NODE
from lahar_api.meta import ObjectMeta
from lahar_api.node import Node
from lahar_kube import informer
from lahar_kube.client import Client, Page
from lahar_kube.errors import ApiError
from lahar_kube.informer import BaseInformer, Informer
from lahar_kube.store import Store


def page(names, version, next_page=""):
    return Page(tuple(Node(ObjectMeta(name, uid=name, resource_version="1")) for name in names), version, next_page)


def names_in(store):
    return "".join(sorted(node.key for node in store.all(NODE)))


def test_only_a_whole_list_shows_what_was_deleted():
    store = Store()
    nodes = BaseInformer(store, NODE)
    nodes.take_page(page("ab", "5", "more"), is_first=True)
    assert not nodes.in_sync
    nodes.take_page(page("c", "5"), is_first=False)
    assert nodes.in_sync
    nodes.take_page(page("a", "6", "more"), is_first=True)  # This list breaks off.
    nodes.take_page(page("b", "7", "more"), is_first=True)
    assert names_in(store) == "abc"
    nodes.take_page(page("d", "7"), is_first=False)
    assert names_in(store) == "bd"


@pytest.mark.parametrize("optional", [True, False])
def test_a_kind_that_is_not_served_holds_up_the_start_unless_it_is_optional(optional, monkeypatch):
    monkeypatch.setattr(informer, "UNSERVED_SECONDS", 0)

    async def scenario():
        store, in_sync = Store(), []

        class Client:
            async def pages(self, kind, **scope):
                in_sync.append(nodes.in_sync)
                if len(in_sync) == 1:
                    raise ApiError(404, "NotFound", "the server could not find the requested resource")
                yield page("a", "5")

        nodes = Informer(Client(), store, NODE, optional=optional)
        assert await nodes.list() == "5"
        assert (in_sync, names_in(store), nodes.in_sync) == ([False, optional], "a", True)

    asyncio.run(scenario())


class Upgraded(Client):
    """It serves a DeviceTaintRule that is named after the API version, and moves to the next one at each watch."""

    def __init__(self, *versions, otherwise=404):
        super().__init__(None)
        self.versions, self.watched, self._otherwise = list(versions), [], otherwise

    async def request(self, method, path, body=None, **options):
        if (version := path.split("/")[3]) not in self.versions[:1]:
            raise ApiError(self._otherwise, "", "")
        rule = {
            "metadata": {"name": version, "resourceVersion": "1"},
            "spec": {"taint": {"key": "k", "effect": "None"}},
        }
        return msgspec.json.encode({"metadata": {"resourceVersion": "1"}, "items": [rule]})

    @asynccontextmanager
    async def _open(self, method, path, *options):
        self.watched.append(path.split("/")[3])
        del self.versions[0]
        raise ApiError(404, "", "") if self.versions else EOFError
        yield


def test_a_gated_kind_is_followed_in_whichever_version_is_served():
    store, client = Store(), Upgraded("v1alpha3", "v1beta2", "v1")
    with pytest.raises(EOFError):
        asyncio.run(Informer(client, store, DEVICE_TAINT_RULE, optional=True).run())
    assert client.watched == ["v1alpha3", "v1beta2", "v1"]
    assert [each.key for each in store.all(DEVICE_TAINT_RULE)] == ["v1"]


@pytest.mark.parametrize(("status", "warns"), [(404, False), (403, True)])
def test_the_lack_of_a_gated_kind_is_worth_a_warning_only_if_the_role_is_at_fault(status, warns, caplog):
    async def scenario():
        rules = Informer(Upgraded(otherwise=status), Store(), DEVICE_TAINT_RULE, optional=True)
        running = asyncio.create_task(rules.run())
        await rules.listed.wait()
        running.cancel()

    asyncio.run(scenario())
    assert ("Running without devicetaintrules" in caplog.text) == warns
