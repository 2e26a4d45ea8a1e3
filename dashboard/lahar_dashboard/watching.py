"""Keeps a store filled with all that the user may read, for as long as the page is served."""

import asyncio
import logging
from collections.abc import Callable

from lahar_api.kinds import (
    CRON_JOB,
    DEVICE_CLASS,
    DEVICE_TAINT_RULE,
    HYPER_NODE,
    JOB,
    JOB_FLOW,
    NODE,
    POD,
    POD_GROUP,
    QUEUE,
    RESERVATION,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    RESOURCE_SLICE,
)
from lahar_client.connection import Connection
from lahar_dashboard.events import EVENT
from lahar_dashboard.follower import Follower
from lahar_dashboard.gangs import BATCH_JOB
from lahar_dashboard.server import serve
from lahar_dashboard.sight import Sight
from lahar_dashboard.state import State
from lahar_dashboard.usage import Accounts
from lahar_kube.informer import Informer
from lahar_kube.store import Store

_OF_THE_NAMESPACE = (JOB, POD_GROUP, JOB_FLOW, CRON_JOB, BATCH_JOB, EVENT, RESOURCE_CLAIM_TEMPLATE)
_OF_THE_CLUSTER = (
    QUEUE,
    NODE,
    HYPER_NODE,
    RESERVATION,
    RESOURCE_SLICE,
    DEVICE_CLASS,
    DEVICE_TAINT_RULE,
)
_OF_ALL_NAMESPACES = (POD, RESOURCE_CLAIM)  # Those of every namespace take up nodes.


async def follow_and_serve(connection: Connection, port: int, on_ready: Callable[[str], None]) -> None:
    await connection.check_listable(JOB)  # Only jobs are a must.
    client, namespace, store = connection.client, connection.namespace, Store()
    followers = [
        Follower(client, store, kind, namespace if kind.namespaced else "", try_all=kind in _OF_ALL_NAMESPACES)
        for kind in (*_OF_THE_NAMESPACE, *_OF_THE_CLUSTER, *_OF_ALL_NAMESPACES)
    ]
    accounts = Accounts()
    state = State(store, lambda: Sight(client.credentials.server, namespace, [f.feed for f in followers]), accounts)
    logging.getLogger(Informer.__module__).setLevel(logging.ERROR)  # The page tells of an outage.
    async with serve(state, port) as address, asyncio.TaskGroup() as tasks:
        for follower in followers:
            tasks.create_task(follower.run())
        tasks.create_task(accounts.run(connection))
        on_ready(address)
