"""The operator and the webhooks as processes of their own, as the chart runs them."""

import asyncio

from lahar_cli.running.operating import open_operator
from lahar_cli.running.probes import serve_probes
from lahar_cli.running.process import Launch, naming_port, race
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_webhooks.certificate_keeper import Keeper
from lahar_webhooks.registration import SERVICE_NAME, Service, Url
from lahar_webhooks.server import serve


async def run_operator(launch: Launch, stop: asyncio.Event) -> None:
    async with open_operator(Credentials(), launch) as operator:
        runtime = operator.runtime
        probes = serve_probes(launch.host, launch.http_port, unready=operator.unready, unhealthy=runtime.dead_parts)
        with naming_port("--http-port", launch.http_port):
            async with probes:
                await operator.lead(lambda: runtime.run(stop), stop)


async def run_webhooks(launch: Launch, stop: asyncio.Event) -> None:
    credentials = Credentials()
    address = Url(launch.webhook_url) if launch.webhook_url else Service(credentials.namespace, SERVICE_NAME)
    async with Client(credentials) as client:
        keeper = Keeper(client, address, launch.options, given_secret=launch.certificate_secret)

        def unready() -> list[str]:
            # A replica that serves stays ready: trouble with a renewal must not take admission down.
            return [] if keeper.served else [keeper.problem or "the API server is taking up the certificate"]

        async def admit() -> None:
            certificate = await keeper.first_certificate()
            admission = serve(client, certificate, host=launch.host, port=launch.webhook_port, options=launch.options)
            with naming_port("--webhook-port", launch.webhook_port):
                async with admission as context:
                    await keeper.keep(context)

        with naming_port("--http-port", launch.http_port):
            async with serve_probes(launch.host, launch.http_port, unready=unready, unhealthy=list):
                await race(admit(), stop.wait())
