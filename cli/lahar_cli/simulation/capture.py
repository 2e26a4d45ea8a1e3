"""Reads from a cluster what its scheduler sees."""

import asyncio
import sys
import time
from pathlib import Path

from lahar_api.kinds import Kind
from lahar_api.meta import Object, timestamp
from lahar_cli.connection import Connection, if_allowed
from lahar_cli.printing import note
from lahar_cli.simulation.snapshots import Snapshot, encode
from lahar_cli.target import Target
from lahar_scheduler.scheduler import OBSERVED_KINDS


class _ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", _ConfigMap)


async def capture(connection: Connection) -> Snapshot:
    client = connection.client
    lists = await asyncio.gather(*(client.list(kind) for kind in OBSERVED_KINDS))
    found = await if_allowed(
        client.list(_CONFIG_MAP, labels="app.kubernetes.io/name=lahar", fields="metadata.name=lahar")
    )
    configuration = found[0].data.get("scheduler.yaml") if found and len(found) == 1 else None
    return Snapshot(timestamp(time.time()), configuration, [obj for objects in lists for obj in objects])


def save(target: Target, file: str) -> None:
    snapshot = target.run(capture)
    if file == "-":
        sys.stdout.buffer.write(encode(snapshot))
    else:
        Path(file).write_bytes(encode(snapshot))
        note(f"Saved {len(snapshot.objects):,} objects in {file}.")
