"""The operator as a process: Kopf, run on an event loop that it shares with the probes."""

import asyncio
import logging

import kopf

import lahar_operator.handlers  # noqa: F401 - importing them registers them with Kopf
from lahar_kube.credentials import Credentials
from lahar_operator.assembly import Settings
from lahar_operator.lifecycle import Operator
from lahar_server.probes import serve_probes
from lahar_server.process import Launch, naming_port

log = logging.getLogger(__name__)


async def run_operator(launch: Launch, settings: Settings) -> None:
    operator = Operator(Credentials(), settings)
    with naming_port("--http-port", launch.http_port):
        async with serve_probes(launch.host, launch.http_port, unready=operator.unready, unhealthy=operator.unhealthy):
            await run_kopf(operator)


async def run_kopf(operator: Operator) -> None:
    """Return after SIGTERM or SIGINT, which Kopf handles. Raise what the operator fails with.

    Kopf stops at any error in a watch but an expiry. It is then started again, and the operator keeps its Lease and
    its store. That rules out `kopf.operator()`, which on its way out cancels every task of the event loop.
    """
    work = operator.work
    while True:
        memo = kopf.Memo(operator=operator)
        tasks = await kopf.spawn_tasks(memo=memo, clusterwide=True)
        try:
            ended, _ = await asyncio.wait([*tasks, work], return_when=asyncio.FIRST_COMPLETED)
            errors = [task.exception() for task in ended if not task.cancelled()]
            memo.restarting = all(errors) and not work.done()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if not memo.restarting:
            await operator.stop()  # Kopf leaves its clean-up out if it is stopped during its start-up.
            return await work
        log.warning("Starting Kopf again after %s", ", ".join(map(repr, errors)))
