"""Waits for jobs to run or to complete."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import AT_REST
from lahar_api.kinds import JOB
from lahar_client.connection import Connection, NotFound
from lahar_client.following import follow
from lahar_client.jobs.finding import explained
from lahar_client.views.explanations import explain_job
from lahar_client.views.wording import in_short


class Stopped(UserError):
    """The job has failed, or was terminated or suspended."""

    def __init__(self, job: Job) -> None:
        super().__init__(in_short(explain_job(job, None)))
        self.job = job


class TimedOut(UserError):
    pass


async def wait_for(
    connection: Connection, jobs: Sequence[Job], goal: str, seconds: float | None, on_arrival: Callable[[Job], None]
) -> None:
    """Completed satisfies any goal. Raise Stopped, TimedOut, or NotFound for a job that is deleted."""

    def arrived(job: Job) -> bool:
        phase = job.status.state.phase
        if phase in (goal, "Completed"):
            on_arrival(job)
            return True
        if phase in AT_REST:
            raise Stopped(job)
        return False

    if not (left := [job for job in jobs if not arrived(job)]):
        return
    try:
        async with asyncio.timeout(seconds), aclosing(follow(connection, {JOB: ""})) as stores:
            async for store in stores:
                if not (left := [job for job in left if not arrived(_latest(job, store.get(JOB, job.key)))]):
                    return
    except TimeoutError:
        job = await connection.require(JOB, left[0].metadata.name)
        raise TimedOut(f"timed out; {in_short(await explained(connection, job))}") from None


def _latest(job: Job, found: Job | None) -> Job:
    if found is None or found.metadata.uid != job.metadata.uid:
        raise NotFound(f"job {job.metadata.name} was deleted")
    return found
