"""Reads from a cluster what its scheduler sees."""

import asyncio
import time

from lahar_api.kinds import Kind
from lahar_api.meta import Object, timestamp
from lahar_client.connection import Connection, if_allowed, in_words
from lahar_kube.errors import ApiError
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator.snapshots import Snapshot


class _ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", _ConfigMap)


async def capture(connection: Connection) -> Snapshot:
    client = connection.client
    lists = await asyncio.gather(*(_all_of(connection, kind) for kind in OBSERVED_KINDS))
    found = await if_allowed(
        client.list(_CONFIG_MAP, labels="app.kubernetes.io/name=lahar", fields="metadata.name=lahar")
    )
    configuration = found[0].data.get("scheduler.yaml") if found and len(found) == 1 else None
    return Snapshot(timestamp(time.time()), configuration, [obj for objects in lists for obj in objects])


async def _all_of(connection: Connection, kind: Kind[Object]) -> list[Object]:
    """A cluster may lack a newer kind, and a role that was written before it may not cover it."""
    try:
        return await connection.client.list(kind)
    except ApiError as error:
        if not kind.if_absent or error.status not in (403, 404):
            raise
        if error.status == 403:
            connection.warn(f"{kind.resource} are left out, as {in_words(error)}")
        return []
