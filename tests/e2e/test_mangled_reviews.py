"""The admission server itself, sent what no API server would send. Its reads go to the real one."""

import asyncio
import copy
import socket
import ssl
from contextlib import AsyncExitStack

import aiohttp
import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lahar_api import keys
from lahar_api.limits import MAX_REVIEW_BYTES
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_webhooks.certificates import issue_certificate
from lahar_webhooks.options import Options
from lahar_webhooks.registration import webhooks
from lahar_webhooks.server import serve
from tests.e2e.support.objects import job, task
from tests.unit.webhooks.mangling import SAMPLES, mangled

OPTIONS = Options(namespace_queues=True, pods=True, queue_gate=True)


class Server:
    def __init__(self, cluster):
        self.runner, self.stack, self.cluster = asyncio.Runner(), AsyncExitStack(), cluster
        self.requests = []

    async def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        certificate = issue_certificate(["127.0.0.1"])
        client = await self.stack.enter_async_context(Client(Credentials(str(self.cluster.kubeconfig))))
        send = client.request
        client.request = lambda *request, **options: self.requests.append(request[:2]) or send(*request, **options)
        await self.stack.enter_async_context(serve(client, certificate, host="127.0.0.1", port=port, options=OPTIONS))
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=certificate.authority.decode()))
        session = aiohttp.ClientSession(f"https://127.0.0.1:{port}", connector=connector)
        self.session = await self.stack.enter_async_context(session)

    async def post(self, path, body):
        async with self.session.post(path, data=body, chunked=True) as reply:
            return reply.status, await reply.read()

    async def review(self, path, new, old=None):
        request = {"uid": "u", "namespace": self.cluster.namespace, "object": new, "oldObject": old}
        status, body = await self.post(path, msgspec.json.encode({"request": request}))
        assert status == 200, body
        return msgspec.json.decode(body)["response"]


@pytest.fixture
def server(cluster):
    server = Server(cluster)
    with server.runner:
        server.runner.run(server.start())
        yield server
        server.runner.run(server.stack.aclose())


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(webhook=st.sampled_from(webhooks(OPTIONS)), data=st.data())
def test_every_object_gets_an_answer(server, webhook, data):
    sample = SAMPLES[webhook.kind.name]
    new, old = data.draw(mangled(sample)), data.draw(st.sampled_from([None, sample]))
    response = server.runner.run(server.review(webhook.path, new, old))
    assert response["uid"] == "u"
    assert response["allowed"] or (response["status"]["message"] and response["status"]["code"] == 400)


def test_what_is_not_a_review_is_turned_away(server):
    bodies = [b"", b"\xff", b"[]", b'{"request": {}}', b'{"request": {"uid": "u", "object": {"a":' + b"[" * 100_000]
    assert [server.runner.run(server.post("/jobs/validate", body))[0] for body in bodies] == [400] * len(bodies)
    assert server.runner.run(server.post("/jobs/validate", b" " * (MAX_REVIEW_BYTES + 1)))[0] == 413


def test_the_largest_object_and_a_very_deep_one_get_answers(server):
    large = job("j", task("w", annotations={keys.PREEMPTABLE: "x" * 3 * 2**20}))
    assert server.runner.run(server.review("/jobs/validate", large, copy.deepcopy(large)))["allowed"]
    deep = {}
    for _ in range(700):
        deep = {"a": deep}
    assert not server.runner.run(server.review("/jobs/validate", job("j", task("w", pod=deep))))["allowed"]


def test_a_template_is_checked_once_and_a_job_past_the_limit_not_at_all(server):
    async def at_once(*jobs):
        return await asyncio.gather(*(server.review("/jobs/validate", each) for each in jobs))

    (refused,) = server.runner.run(at_once(job("j", task("w", 2_000_000_000))))
    assert (refused["allowed"], server.requests) == (False, [])
    for _ in range(2):
        answers = server.runner.run(at_once(*(job(f"j{n}", task("a"), task("b"), task("c", cpu=2)) for n in range(20))))
        assert all(answer["allowed"] for answer in answers)
    assert [method for method, _ in server.requests].count("POST") == 2
