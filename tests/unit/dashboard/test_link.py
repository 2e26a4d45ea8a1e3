"""The whole command below the page, against an API server that is slow, hangs, or refuses."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager, suppress
from unittest import mock

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from lahar_client.connection import connect
from lahar_dashboard import follower
from lahar_dashboard.watching import follow_and_serve
from lahar_kube import credentials
from lahar_kube.informer import Informer
from tests.e2e.support.objects import job, node, task
from tests.unit.dashboard.scene import with_metadata


class ApiServer:
    def __init__(self, kubeconfig):
        self.kubeconfig, self.address, self.token = kubeconfig, "", "first"
        self.objects = {"/apis/batch.volcano.sh/v1alpha1/namespaces/ns/jobs": [], "/api/v1/nodes": [node("a")]}
        self.refusal = lambda verb, path: None  # Returns a status, if any.
        self.hangs = lambda verb, path: False  # Such a request is never answered.
        self.gates = {}  # By path: an event for which its list waits.

    def log_in(self, token):
        named = {
            "cluster": {"server": self.address},
            "user": {"token": token},
            "context": {"cluster": "x", "user": "x"},
        }
        sections = {f"{section}s": [{"name": "x", section: content}] for section, content in named.items()}
        self.kubeconfig.write_text(json.dumps({"current-context": "x", **sections}))

    def add_job(self, name):
        next(iter(self.objects.values())).append(with_metadata(job(name, task("w")), namespace="ns", uid=name))

    async def answer(self, request):
        verb, path = "watch" if "watch" in request.query else "list", request.path
        if self.hangs(verb, path):
            await asyncio.Future()
        if status := 401 if request.headers["Authorization"] != f"Bearer {self.token}" else self.refusal(verb, path):
            return web.json_response({"message": f'User "x" cannot {verb} it'}, status=status)
        if verb == "list":
            if path in self.gates:
                await self.gates[path].wait()
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": self.objects.get(path, [])})
        response = web.StreamResponse()
        await response.prepare(request)
        await asyncio.sleep(int(request.query["timeoutSeconds"]))
        if self.hangs(verb, path):  # The link has died under an open watch.
            await asyncio.Future()
        return response


@pytest.fixture
def api(tmp_path, monkeypatch):
    for name, seconds in {"WATCH": 1, "EVENT_WATCH": 1, "GRACE": 0.5, "POLL": 0.05, "ASK_AGAIN": 0.2}.items():
        monkeypatch.setattr(follower, f"{name}_SECONDS", seconds)
    yield ApiServer(tmp_path / "kubeconfig")
    logging.getLogger(Informer.__module__).setLevel(logging.NOTSET)


@asynccontextmanager
async def dashboard(api):
    """Yield a function that waits until a part of what the page is sent has a value, and returns all of it."""
    async with RawTestServer(api.answer) as server, aiohttp.ClientSession() as browser:
        api.address = str(server.make_url(""))
        api.log_in(api.token)
        async with connect(credentials.Credentials(str(api.kubeconfig)), "ns", print) as connection:
            address = asyncio.Future()
            serving = asyncio.create_task(follow_and_serve(connection, 0, address.set_result))

            async def expect(part, value, **choice):
                for _ in range(500):
                    state = await (await browser.get(f"{await address}state", params=choice)).json()
                    if (seen := part(state) if callable(part) else state[part]) == value:
                        return state
                    await asyncio.sleep(0.03)
                pytest.fail(f"saw {seen!r}, expected {value!r}")

            try:
                yield expect
            finally:
                serving.cancel()
                with suppress(asyncio.CancelledError):
                    await serving


def job_names(state):
    return [row["name"] for row in state["jobs"]["rows"]]


def test_a_link_that_hangs_shows_and_heals_even_if_only_one_watch_hangs(api):
    async def scenario():
        async with dashboard(api) as expect:
            await expect("link", "Live")
            api.hangs = lambda verb, path: path.endswith("/pods")
            assert (await expect("link", "Disconnected"))["problem"]
            api.hangs = lambda verb, path: False  # The connections that hang stay dead.
            await expect("link", "Live")

    asyncio.run(scenario())


def test_a_slow_first_list_is_loading_and_holds_up_nothing_else(api):
    async def scenario():
        api.add_job("train")
        gate = api.gates["/api/v1/nodes"] = asyncio.Event()
        async with dashboard(api) as expect:
            state = await expect(job_names, ["train"])
            assert (state["link"], state["map"]["gap"]) == ("Loading", "Loading nodes…")
            gate.set()
            state = await expect("link", "Live")
            assert (state["map"]["gap"], len(state["map"]["racks"])) == ("", 1)

    asyncio.run(scenario())


def test_someone_who_may_list_but_not_watch_is_kept_up_to_date(api):
    async def scenario():
        api.refusal = lambda verb, path: verb == "watch" and 403
        async with dashboard(api) as expect:
            await expect(lambda state: (state["link"], "not watch jobs" in state["polling"]), ("Polling", True))
            api.add_job("train")
            assert (await expect(job_names, ["train"]))["link"] == "Polling"
            api.refusal = lambda verb, path: None
            await expect("link", "Live")

    asyncio.run(scenario())


def test_a_kind_is_followed_into_the_version_that_an_upgrade_moves_it_to(api):
    asked = []

    def without_the_alpha_api(verb, path):
        asked.append((verb, path))
        return "v1alpha3" in path and 404

    async def scenario():
        async with dashboard(api) as expect:
            await expect("link", "Live")
            api.refusal = without_the_alpha_api
            moved = "watch", "/apis/resource.k8s.io/v1beta2/devicetaintrules"
            await expect(lambda state: (state["link"], moved in asked), ("Live", True))

    asyncio.run(scenario())


def test_credentials_that_expire_show_and_a_new_login_is_taken_up(api):
    async def scenario():
        async with dashboard(api) as expect:
            await expect("link", "Live")
            api.token = "second"
            await expect(lambda state: (state["link"], "log in again" in state["problem"]), ("Disconnected", True))
            api.kubeconfig.unlink()  # As a tool does while it logs in.
            with mock.patch.object(credentials, "_read_files", wraps=credentials._read_files) as reading:
                await expect(lambda state: reading.call_count > 1, True)
            api.log_in("second")
            await expect("link", "Live")

    asyncio.run(scenario())


def test_what_is_forbidden_or_absent_is_a_note_and_shows_once_it_is_allowed(api):
    def refusal(verb, path):
        if "reservations" in path or "resource.k8s.io" in path:
            return 404
        return 403 if "/namespaces/ns/" not in path or "jobflows" in path else None

    async def scenario():
        api.refusal = refusal
        async with dashboard(api) as expect:
            state = await expect("link", "Live")
            assert (state["queues"]["gap"], state["map"]["gap"]) == (
                "You may not list queues.",
                "You may not list nodes.",
            )
            assert state["jobs"]["notes"] == ["You may not list JobFlows, so they are missing here."]
            assert state["map"]["notes"][0].startswith("You may not list pods outside namespace ns")
            assert "This cluster does not serve ResourceSlices." in state["map"]["notes"]
            await expect(lambda state: "accounts cannot be read: you lack" in state["usage"]["gap"], True, view="usage")
            api.refusal = lambda verb, path: None
            await expect(lambda state: state["map"]["gap"], "")

    asyncio.run(scenario())
