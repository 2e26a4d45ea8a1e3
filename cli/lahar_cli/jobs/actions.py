"""`lahar suspend`, `resume` and `delete`."""

from collections.abc import Sequence

from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import UNDER_WAY
from lahar_api.kinds import JOB
from lahar_cli.printing import say
from lahar_client.connection import Connection
from lahar_client.jobs.finding import jobs_named
from lahar_client.steering import send_command, until_handled

_SUSPENDED = ("Aborting", "Aborted")


async def suspend_all(connection: Connection, names: Sequence[str]) -> None:
    await _steer(connection, names, "AbortJob", "suspended", _SUSPENDED)


async def resume_all(connection: Connection, names: Sequence[str]) -> None:
    await _steer(connection, names, "ResumeJob", "resumed", UNDER_WAY)


async def delete_all(connection: Connection, names: Sequence[str]) -> None:
    for job in await jobs_named(connection, names):
        await connection.client.delete(JOB, job.key, uid=job.metadata.uid)
        say(f"job/{job.metadata.name} deleted")


async def _steer(connection: Connection, names: Sequence[str], action: str, done: str, goals: Sequence[str]) -> None:
    """Return once the change shows, so that a `wait` that follows does not see the old phase."""
    jobs = await jobs_named(connection, names)
    for job in jobs:
        _check(job, done, (*UNDER_WAY, *_SUSPENDED))
    for job in jobs:
        if job.status.state.phase in goals:
            say(f"job/{job.metadata.name} unchanged: it is {job.status.state.phase or 'Pending'}")
            continue
        await until_handled(connection, await send_command(connection, JOB, job, action))
        if goals is _SUSPENDED:  # It may have ended before the Command arrived.
            _check(await connection.require(JOB, job.metadata.name), done, goals)
        say(f"job/{job.metadata.name} {done}")


def _check(job: Job, done: str, phases: Sequence[str]) -> None:
    state = job.status.state
    if state.phase not in phases:
        raise UserError(f"job {job.metadata.name} cannot be {done}: it is {state.phase} ({state.reason})")
