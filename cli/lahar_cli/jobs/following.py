"""`lahar wait`, `lahar logs` and `lahar submit --follow`."""

import asyncio
import sys
from collections.abc import Sequence

from lahar_api.job import Job
from lahar_api.kinds import JOB
from lahar_cli.printing import note, say
from lahar_client.connection import Connection
from lahar_client.jobs.finding import explained, jobs_named
from lahar_client.jobs.logs import LogRequest, NoLogs, copy_logs
from lahar_client.jobs.waiting import wait_for
from lahar_client.views.wording import in_short

_SECONDS_BEFORE_EXPLAINING = 3


async def wait_for_all(connection: Connection, names: Sequence[str], goal: str, seconds: float | None) -> None:
    await wait_for(connection, await jobs_named(connection, names), goal, seconds, lambda job: say(_arrival(job)))


async def print_logs(connection: Connection, name: str, request: LogRequest) -> bool:
    """Return whether every log could be read."""
    (job,) = await jobs_named(connection, [name])
    return await copy_logs(connection, job, request, _write)


async def follow_to_the_end(connection: Connection, name: str) -> None:
    """Print the job's logs, and end as `lahar wait` does."""
    job = await connection.require(JOB, name)
    try:
        async with asyncio.TaskGroup() as group:
            explaining = group.create_task(_explain_a_long_wait(connection, name))
            try:
                await copy_logs(connection, job, LogRequest(follow=True), _write)
            except NoLogs as error:
                note(f"warning: {error}")
            await wait_for(connection, [job], "Completed", None, lambda ended: note(_arrival(ended)))
            explaining.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    except asyncio.CancelledError:
        note(f"job/{name} goes on. To stop it: lahar delete {name} -n {connection.namespace}")
        raise


async def _explain_a_long_wait(connection: Connection, name: str) -> None:
    await asyncio.sleep(_SECONDS_BEFORE_EXPLAINING)
    if (job := await connection.find(JOB, name)) and (view := await explained(connection, job)).waiting:
        note(in_short(view))


def _arrival(job: Job) -> str:
    return f"job/{job.metadata.name} is {job.status.state.phase}"


async def _write(lines: list[bytes]) -> None:
    sys.stdout.buffer.write(b"".join(line + b"\n" for line in lines))
    sys.stdout.buffer.flush()
