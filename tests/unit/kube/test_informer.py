import asyncio

import pytest

from lahar_api.kinds import NODE
from lahar_api.meta import ObjectMeta
from lahar_api.node import Node
from lahar_kube import informer
from lahar_kube.client import Page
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
