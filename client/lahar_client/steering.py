"""Steers a job or a queue with the user's own rights: by a Command to the operator, or by a patch."""

import asyncio

from lahar_api.command import Command
from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.kinds import COMMAND, JOB, Kind
from lahar_api.meta import Json, Object, OwnerReference, to_json
from lahar_client.connection import Connection, if_allowed

_PATIENCE_SECONDS = 15


async def send_command(connection: Connection, kind: Kind[Object], target: Object, action: str) -> Command:
    name = target.metadata.name
    reference = to_json(OwnerReference(kind.api_version, kind.name, name, target.metadata.uid, controller=True))
    metadata = {
        "generateName": f"{name[:200].rstrip('.-')}-{action.lower()}-",
        "namespace": target.metadata.namespace or connection.namespace,
        "ownerReferences": [reference],
    }
    return await connection.client.create(COMMAND, {"metadata": metadata, "action": action, "target": reference})


async def until_handled(connection: Connection, command: Command) -> None:
    """A Command is deleted once its effect is written."""
    for _ in range(10 * _PATIENCE_SECONDS):
        if not await if_allowed(connection.client.get(COMMAND, command.key)):
            return
        await asyncio.sleep(0.1)
    raise UserError(
        f"Command {command.key} is stored, but was not handled within {_PATIENCE_SECONDS}s;"
        " it takes effect once Lahar runs"
    )


async def amend(connection: Connection, job: Job, *, annotations: Json | None = None, spec: Json | None = None) -> Job:
    """Patch this very job, and not a later one of its name. An annotation that is None is removed."""
    metadata = {"uid": job.metadata.uid} | ({"annotations": annotations} if annotations else {})
    return await connection.client.patch(JOB, job.key, {"metadata": metadata} | ({"spec": spec} if spec else {}))
