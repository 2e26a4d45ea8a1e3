"""`lahar wait`."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import AT_REST
from lahar_api.kinds import JOB
from lahar_cli.jobs.finding import explained, jobs_named
from lahar_cli.jobs.wording import in_short
from lahar_cli.printing import say
from lahar_client.connection import Connection
from lahar_client.following import follow
from lahar_client.views.explanations import explain_job


async def wait_for(connection: Connection, names: Sequence[str], goal: str, seconds: float | None) -> None:
    """Completed satisfies any goal. Raise UserError for a job that stops otherwise or is deleted, or on timeout."""
    left = [job for job in await jobs_named(connection, names) if not _arrived(job, goal)]
    if not left:
        return
    try:
        async with asyncio.timeout(seconds), aclosing(follow(connection, {JOB: ""})) as stores:
            async for store in stores:
                left = [job for job in left if not _arrived(_latest(job, store.get(JOB, job.key)), goal)]
                if not left:
                    return
    except TimeoutError:
        job = await connection.require(JOB, left[0].metadata.name)
        raise UserError(f"timed out; {in_short(await explained(connection, job))}") from None


def _latest(job: Job, found: Job | None) -> Job:
    if found is None or found.metadata.uid != job.metadata.uid:
        raise UserError(f"job {job.metadata.name} was deleted")
    return found


def _arrived(job: Job, goal: str) -> bool:
    phase = job.status.state.phase
    if phase in (goal, "Completed"):
        say(f"job/{job.metadata.name} is {phase}")
        return True
    if phase in AT_REST:
        raise UserError(in_short(explain_job(job, None)))
    return False
