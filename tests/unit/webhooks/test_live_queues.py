"""Which answers may come from the API server's cache."""

import asyncio

import pytest

from lahar_webhooks.queues import live

CASES = {
    "the cache's word for a leaf is taken": ([], [], ["0"]),
    "a child that only the cache still has refuses no job": (["gone"], [], ["0", ""]),
    "a child that exists does": (["child"], ["child"], ["0", ""]),
}


@pytest.mark.parametrize(("cached", "stored", "versions"), CASES.values(), ids=CASES)
def test_children_in_a_tree_that_seems_still(monkeypatch, cached, stored, versions):
    asked = []

    async def children_at(name, *, version):
        asked.append(version)
        return cached if version else stored

    monkeypatch.setattr(live, "_SETTLING_SECONDS", -1)
    queues = live.LiveQueues(client=None)
    monkeypatch.setattr(queues, "_children_at", children_at)
    assert (asyncio.run(queues.children_lately("team")), asked) == (stored, versions)


def test_a_name_stays_one_value_in_a_selector():
    assert live._field_is("spec.parent", r"a,b=c\d") == r"spec.parent=a\,b\=c\\d"
