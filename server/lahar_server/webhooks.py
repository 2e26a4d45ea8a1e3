"""The webhooks as a process of their own. It imports neither Kopf nor the scheduler."""

import asyncio
import signal

from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.tasks import race
from lahar_server.probes import serve_probes
from lahar_server.process import Launch, naming_port
from lahar_webhooks.certificate_keeper import Keeper
from lahar_webhooks.options import Options
from lahar_webhooks.registration import SERVICE_NAME, Service, Url
from lahar_webhooks.server import serve

# The API server does not repeat a review whose connection was closed under it. So busy ones are first told to close.
_DRAIN_SECONDS = 1


async def run_webhooks(launch: Launch, options: Options, *, url: str, certificate_secret: str) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    credentials = Credentials()
    address = Url(url) if url else Service(credentials.namespace, SERVICE_NAME)
    async with Client(credentials, busy=True) as client:
        keeper = Keeper(client, address, options, given_secret=certificate_secret)

        def unready() -> list[str]:
            # A replica that serves stays ready: trouble with a renewal must not take admission down.
            return [] if keeper.served else [keeper.problem or "the API server is taking up the certificate"]

        async def admit() -> None:
            certificate = await keeper.first_certificate()
            admission = serve(
                client,
                certificate,
                host=launch.host,
                port=launch.webhook_port,
                options=options,
                is_stopping=stop.is_set,
            )
            with naming_port("--webhook-port", launch.webhook_port):
                async with admission as context:
                    await keeper.keep(context)

        async def drain() -> None:
            await stop.wait()
            await asyncio.sleep(_DRAIN_SECONDS)

        with naming_port("--http-port", launch.http_port):
            async with serve_probes(launch.host, launch.http_port, unready=unready, unhealthy=list):
                await race(admit(), drain())
