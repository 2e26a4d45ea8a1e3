"""DeviceTaintRules are not applied, and whoever makes one is told so."""

import asyncio

import msgspec
import pytest

from lahar_kube.client import Client
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_operator.scheduling.taint_rules import TaintRules

RULE = {"metadata": {"name": "broken", "uid": "u"}, "spec": {"taint": {"key": "k", "effect": "NoSchedule"}}}


class Server(Client):
    def __init__(self, versions, otherwise=404):
        self._paths = [f"/apis/resource.k8s.io/{version}/devicetaintrules" for version in versions]
        self._otherwise = otherwise

    async def request(self, method, path, body=None, **options):
        if path not in self._paths:
            raise ApiError(self._otherwise, "", "")
        return msgspec.json.encode({"metadata": {"resourceVersion": "1"}, "items": [RULE]})


def events_of_two_looks(server):
    events = []
    rules = TaintRules(server, events.append)
    for _ in range(2):
        asyncio.run(rules.warn())
    return [(each.kind.version, each.subject.key, each.reason, each.warning) for each in events]


@pytest.mark.parametrize("versions", [["v1alpha3"], ["v1beta2", "v1alpha3"], ["v1"]])
def test_a_rule_gets_an_event_at_each_look_and_is_logged_once(versions, caplog):
    assert events_of_two_looks(Server(versions)) == [(versions[0], "broken", "NotApplied", True)] * 2
    assert caplog.text.count("DeviceTaintRule broken: Lahar does not apply") == 1


@pytest.mark.parametrize("status", [403, 404, 500, NO_REPLY])
def test_nothing_is_said_where_they_cannot_be_listed(status, caplog):
    assert events_of_two_looks(Server([], status)) == []
    assert "WARNING" not in caplog.text
