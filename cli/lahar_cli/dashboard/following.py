"""Keeps a store filled with all that the user may read, for as long as the page is served."""

import asyncio
import logging

from lahar_api.kinds import HYPER_NODE, JOB, NODE, POD, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Object
from lahar_cli.connection import Connection, if_allowed
from lahar_cli.dashboard.events import EVENT
from lahar_cli.dashboard.server import serve
from lahar_cli.dashboard.state import Sight, State
from lahar_kube.client import Client, path_of
from lahar_kube.mirror import Mirror
from lahar_kube.store import Store

_EXTRAS = (POD_GROUP, QUEUE, NODE, HYPER_NODE, POD, EVENT)


async def follow_and_serve(connection: Connection, port: int) -> None:
    client, store = connection.client, Store()
    scopes = await _readable(client, connection.namespace)
    mirrors = [Mirror(client, store, kind, namespace=namespace) for kind, namespace in scopes.items()]
    sight = Sight(
        cluster=client.credentials.server,
        namespace=connection.namespace,
        hidden=tuple(kind.plural for kind in _EXTRAS if kind not in scopes),
        all_pods=scopes.get(POD) == "",
    )
    state = State(store, sight, mirrors)
    logging.getLogger(Mirror.__module__).setLevel(logging.ERROR)  # The page tells of an outage.
    async with serve(state, port) as address, asyncio.TaskGroup() as tasks:
        for mirror in mirrors:
            tasks.create_task(mirror.run())
        print(f"The dashboard is at {address} (Ctrl-C stops it)", flush=True)


async def _readable(client: Client, namespace: str) -> dict[Kind[Object], str]:
    """Return the kinds that the user may list, each with its namespace. Only jobs are a must."""

    async def first_of(kind: Kind[Object], scope: str) -> bytes:
        return await client.request("GET", path_of(kind, namespace=scope), params={"limit": "1"})

    await first_of(JOB, namespace)
    # A node's use counts the pods of every namespace. Of two scopes that are allowed, the later holds.
    wishes: list[tuple[Kind[Object], str]] = [*((kind, namespace) for kind in _EXTRAS), (POD, "")]
    replies = await asyncio.gather(*(if_allowed(first_of(*wish)) for wish in wishes))
    return {JOB: namespace, **dict(wish for wish, reply in zip(wishes, replies, strict=True) if reply)}
