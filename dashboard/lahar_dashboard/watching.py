"""Keeps a store filled with all that the user may read, for as long as the page is served."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from lahar_api.kinds import HYPER_NODE, JOB, NODE, POD, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Object
from lahar_client.connection import Connection, if_allowed
from lahar_dashboard.events import EVENT
from lahar_dashboard.server import serve
from lahar_dashboard.state import Sight, State
from lahar_kube.informer import Informer
from lahar_kube.store import Store

_EXTRAS = (POD_GROUP, QUEUE, NODE, HYPER_NODE, POD, EVENT)


async def follow_and_serve(connection: Connection, port: int, on_ready: Callable[[str], None]) -> None:
    client, store = connection.client, Store()
    scopes = await _readable(connection)
    informers = [Informer(client, store, kind, namespace=namespace) for kind, namespace in scopes.items()]
    sight = Sight(
        cluster=client.credentials.server,
        namespace=connection.namespace,
        hidden=tuple(kind.plural for kind in _EXTRAS if kind not in scopes),
        all_pods=scopes.get(POD) == "",
    )
    state = State(store, sight, informers)
    logging.getLogger(Informer.__module__).setLevel(logging.ERROR)  # The page tells of an outage.
    async with serve(state, port) as address, asyncio.TaskGroup() as tasks:
        for informer in informers:
            tasks.create_task(informer.run())
        on_ready(address)


async def _readable(connection: Connection) -> dict[Kind[Object], str]:
    """Return the kinds that the user may list, each with its namespace. Only jobs are a must."""
    namespace = connection.namespace
    await connection.check_listable(JOB)
    # A node's use counts the pods of every namespace. Of two scopes that are allowed, the later holds.
    wishes: list[tuple[Kind[Object], str]] = [*((kind, namespace) for kind in _EXTRAS), (POD, "")]
    checks = (replace(connection, namespace=scope).check_listable(kind) for kind, scope in wishes)
    allowed = await asyncio.gather(*map(if_allowed, checks))
    return {JOB: namespace, **dict(wish for wish, granted in zip(wishes, allowed, strict=True) if granted)}
