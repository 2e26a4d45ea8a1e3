"""Reads from a cluster what its scheduler sees."""

import asyncio
import time
from collections.abc import Callable, Sequence

from lahar_api.kinds import Kind
from lahar_api.meta import Object, timestamp
from lahar_client.connection import Connection, if_allowed, in_words
from lahar_kube.errors import ApiError
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator.snapshots import Snapshot


class ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", ConfigMap)
_KEY = "scheduler.yaml"


async def capture(connection: Connection) -> Snapshot:
    client = connection.client
    lists = await asyncio.gather(*(_all_of(connection, kind) for kind in OBSERVED_KINDS))
    found = await if_allowed(
        client.list(_CONFIG_MAP, labels="app.kubernetes.io/name=lahar", fields="metadata.name=lahar")
    )
    configuration = configuration_among(found or (), connection.warn)
    return Snapshot(timestamp(time.time()), configuration, [obj for objects in lists for obj in objects])


def configuration_among(found: Sequence[ConfigMap], warn: Callable[[str], None]) -> str | None:
    """Anybody can make a namesake of the chart's ConfigMap, so none of several that differ is believed."""
    texts = {each.metadata.namespace: each.data[_KEY] for each in found if _KEY in each.data}
    if len(set(texts.values())) > 1:
        namespaces = ", ".join(sorted(texts))
        warn(f"the scheduler's configuration is left out, as the ConfigMaps named lahar differ in: {namespaces}")
        return None
    return next(iter(texts.values()), None)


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
