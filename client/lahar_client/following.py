"""Keeps a command's view of the cluster up to date, through restarts of the API server."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_client.connection import Connection
from lahar_kube.informer import Informer
from lahar_kube.store import Store

_SECONDS_BETWEEN_VIEWS = 0.1


async def follow(connection: Connection, labels: Mapping[Kind[Object], str]) -> AsyncGenerator[Store, None]:
    """Yield the store once the kinds are listed, and after each burst of changes. Use it with `aclosing`."""
    client, namespace = connection.client, connection.namespace
    for kind in labels:
        # An informer retries for ever, so an error that no retry would fix has to be raised first.
        await connection.check_listable(kind, labels=labels[kind])
    store, changed = Store(), asyncio.Event()
    informers = [Informer(client, store, kind, namespace=namespace, labels=labels[kind]) for kind in labels]
    for kind in labels:
        store.listen(kind, lambda old, new: changed.set())
    tasks = [asyncio.create_task(informer.run()) for informer in informers]
    try:
        for informer in informers:
            await _wait_for(informer.listed, tasks)
        while True:
            changed.clear()
            yield store
            await asyncio.sleep(_SECONDS_BETWEEN_VIEWS)
            await _wait_for(changed, tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _wait_for(event: asyncio.Event, informers: Sequence[asyncio.Task[None]]) -> None:
    """Raise what an informer has ended with, such as a kubeconfig that can no longer be read."""
    waiting = asyncio.create_task(event.wait())
    try:
        done, _ = await asyncio.wait([waiting, *informers], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
    for task in done:
        task.result()
