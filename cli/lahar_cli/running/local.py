"""Everything in one process, for a cluster on this machine."""

import asyncio
import errno
import gc
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import uvloop

from lahar_api import crds
from lahar_api.errors import UserError
from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_api.kinds import QUEUE, Kind
from lahar_api.meta import Json, Object
from lahar_cli.running.probes import serve_probes
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.errors import ApiError
from lahar_operator.handlers import stop_on_signals
from lahar_operator.runtime import Runtime
from lahar_operator.subjects import Settings, assemble
from lahar_webhooks.certificates import issue_certificate
from lahar_webhooks.options import Options
from lahar_webhooks.probe import admission_works
from lahar_webhooks.registration import Url, configurations
from lahar_webhooks.server import serve

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
INSTALL_ATTEMPTS = 10


def run_locally(settings: Settings, options: Options, *, webhook_port: int, http_port: int) -> None:
    """Run until SIGTERM or SIGINT."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)-7s %(message)s")
    # The store's objects hold no cycles, so frequent collections would only walk them for nothing.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    uvloop.run(_run(settings, options, webhook_port, http_port))


async def _run(settings: Settings, options: Options, webhook_port: int, http_port: int) -> None:
    stop = asyncio.Event()
    stop_on_signals(stop)
    credentials = Credentials()
    if not credentials.on_loopback:
        raise UserError(
            f"--local needs an API server on loopback, and {credentials.server} is not: "
            "it could not reach the webhooks, and would refuse every job"
        )
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(credentials))
        process = _Process(client, assemble(client, settings))
        certificate = issue_certificate([LOOPBACK])
        # Both ports are taken before anything is registered, so that a second start cannot harm a running one.
        with _naming("--http-port", http_port):
            probes = serve_probes(LOOPBACK, http_port, unready=process.unready, unhealthy=process.unhealthy)
            await stack.enter_async_context(probes)
        with _naming("--webhook-port", webhook_port):
            admission = serve(client, certificate, host=LOOPBACK, port=webhook_port, options=options)
            await stack.enter_async_context(admission)
        webhooks = configurations(Url(f"https://{LOOPBACK}:{webhook_port}"), certificate.authority, options)
        working = asyncio.create_task(process.run([*webhooks, *crds.definitions()], stop))
        working.add_done_callback(lambda _: stop.set())
        await stop.wait()
        working.cancel()
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()
        log.info("Stopped")


class _Process:
    def __init__(self, client: Client, runtime: Runtime) -> None:
        self._client = client
        self._runtime = runtime
        self._admitting = False
        self._was_ready = False

    async def run(self, documents: list[Json], stop: asyncio.Event) -> None:
        for document in documents:
            await self._install(document)
        await self._until_served(documents[-1])
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._runtime.run(stop))
            while self.unready():
                await asyncio.sleep(0.05)
                self._admitting = self._admitting or await admission_works(self._client)
            self._was_ready = True
            log.info("Ready, serving %s", self._client.credentials.server)

    def unready(self) -> list[str]:
        problems = [f"{resource} are not in sync" for resource in self._runtime.out_of_sync()]
        if not self._admitting:
            problems.append("admission does not work through the API server yet")
        for name in () if self._was_ready else (ROOT_QUEUE, DEFAULT_QUEUE):
            # An administrator may have closed the default queue. That must not keep Lahar from starting.
            queue = self._runtime.store.get(QUEUE, name)
            if not (queue and queue.status.state):
                problems.append(f"queue {name} is not open yet")
        return problems

    def unhealthy(self) -> list[str]:
        return [f"the watch on {resource} is dead" for resource in self._runtime.dead_watches()]

    async def _until_served(self, definition: Json) -> None:
        """Give a new CRD a moment, which spares the log a warning. The watches go on waiting if it takes longer."""
        spec = definition["spec"]
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        for _ in range(INSTALL_ATTEMPTS):
            with suppress(ApiError):
                await self._client.request("GET", path, params={"limit": "1"})
                return
            await asyncio.sleep(0.05)

    async def _install(self, document: Json) -> None:
        kind = Kind(document["apiVersion"], document["kind"], document["kind"].lower() + "s", Object, namespaced=False)
        name = document["metadata"]["name"]
        for attempt in range(1, INSTALL_ATTEMPTS + 1):
            try:
                await self._client.apply(kind, name, document)
                return
            except ApiError as error:
                if not error.transient or attempt == INSTALL_ATTEMPTS:
                    raise UserError(f"cannot install the {kind.name} {name}: {error}") from error
                await asyncio.sleep(max(error.retry_after, 0.3))


@contextmanager
def _naming(flag: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        cause = "is in use" if error.errno == errno.EADDRINUSE else "needs privileges"
        raise UserError(f"port {port} {cause}: choose another with {flag}") from error
