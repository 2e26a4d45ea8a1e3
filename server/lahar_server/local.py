"""Everything in one process, for a cluster on this machine."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress

from lahar_api import crds
from lahar_api.errors import UserError
from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_api.kinds import QUEUE, Kind
from lahar_api.meta import Json, Object
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.errors import ApiError
from lahar_kube.tasks import race
from lahar_operator.assembly import Settings
from lahar_operator.lifecycle import Operator
from lahar_server.operating import run_kopf
from lahar_server.probes import serve_probes
from lahar_server.process import Launch, naming_port
from lahar_webhooks.certificates import issue_certificate
from lahar_webhooks.options import Options
from lahar_webhooks.probe import admission_works
from lahar_webhooks.registration import Url, configurations
from lahar_webhooks.server import serve

log = logging.getLogger(__name__)

_INSTALL_ATTEMPTS = 10


async def run_locally(launch: Launch, settings: Settings, options: Options, *, service_accounts: str) -> None:
    """With `service_accounts`, each part acts as the chart's account for it in that namespace."""

    def user(part: str) -> str:
        return f"system:serviceaccount:{service_accounts}:lahar-{part}" if service_accounts else ""

    credentials = Credentials()
    if not credentials.on_loopback:
        raise UserError(
            f"--local needs an API server on loopback, and {credentials.server} is not: "
            "it could not reach the webhooks, and would refuse every job"
        )
    operator = Operator(credentials, settings, act_as=user("operator"))
    async with AsyncExitStack() as stack:
        installer = await stack.enter_async_context(Client(credentials, fence=operator.fence))
        reviewer = await stack.enter_async_context(Client(credentials, act_as=user("webhooks"), busy=True))
        lahar = _LocalLahar(installer, operator)
        certificate = issue_certificate([launch.host])
        # Both ports are taken before anything is registered, so that a second start cannot harm a running one.
        with naming_port("--http-port", launch.http_port):
            await stack.enter_async_context(
                serve_probes(launch.host, launch.http_port, unready=lahar.unready, unhealthy=operator.unhealthy)
            )
        with naming_port("--webhook-port", launch.webhook_port):
            admission = serve(reviewer, certificate, host=launch.host, port=launch.webhook_port, options=options)
            await stack.enter_async_context(admission)
        address = Url(f"https://{launch.host}:{launch.webhook_port}")
        documents = [*configurations(address, certificate.authority, options), *crds.definitions()]
        operator.prepare = lambda: lahar.install(documents)
        await race(run_kopf(operator), lahar.announce_readiness())


class _LocalLahar:
    def __init__(self, client: Client, operator: Operator) -> None:
        self._client = client
        self._operator = operator
        self._installed = asyncio.Event()
        self._admitting = False
        self._was_ready = False

    async def install(self, documents: list[Json]) -> None:
        for document in documents:
            await self._install(document)
        await self._until_served(documents[-1])
        self._installed.set()

    async def announce_readiness(self) -> None:
        """It does not return."""
        await self._installed.wait()
        while self.unready():
            await asyncio.sleep(0.05)
            self._admitting = self._admitting or await admission_works(self._client)
        self._was_ready = True
        log.info("Ready, serving %s", self._client.credentials.server)
        await asyncio.Future()

    def unready(self) -> list[str]:
        problems = self._operator.unready()
        if not self._operator.leading:
            return problems
        if not self._admitting:
            problems.append("admission does not work through the API server yet")
        for name in () if self._was_ready else (ROOT_QUEUE, DEFAULT_QUEUE):
            # An administrator may have closed the default queue. That must not keep Lahar from starting.
            queue = self._operator.runtime.store.get(QUEUE, name)
            if not (queue and queue.status.state):
                problems.append(f"queue {name} is not open yet")
        return problems

    async def _until_served(self, definition: Json) -> None:
        """Give a new CRD a moment, which spares the log a warning. The watches go on waiting if it takes longer."""
        spec = definition["spec"]
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        for _ in range(_INSTALL_ATTEMPTS):
            with suppress(ApiError):
                await self._client.request("GET", path, params={"limit": "1"})
                return
            await asyncio.sleep(0.05)

    async def _install(self, document: Json) -> None:
        kind = Kind(document["apiVersion"], document["kind"], document["kind"].lower() + "s", Object, namespaced=False)
        name = document["metadata"]["name"]
        for attempt in range(1, _INSTALL_ATTEMPTS + 1):
            try:
                await self._client.apply(kind, name, document)
                return
            except ApiError as error:
                if not error.transient or attempt == _INSTALL_ATTEMPTS:
                    raise UserError(f"cannot install the {kind.name} {name}: {error}") from error
                await asyncio.sleep(max(error.retry_after, 0.3))
