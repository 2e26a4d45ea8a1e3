"""The jobs that a command is to change."""

from collections.abc import Sequence

from lahar_api.job import Job
from lahar_api.kinds import JOB
from lahar_client.connection import Connection
from lahar_client.jobs.finding import jobs_named
from lahar_client.jobs.listing import Choice, job_views


async def jobs_chosen(connection: Connection, names: Sequence[str], choice: Choice) -> list[Job]:
    """Names alone need only the right to read those jobs. `choice` holds the same names, bare."""
    if connection.namespace and choice == Choice(choice.names):
        return await jobs_named(connection, names)
    jobs = {job.metadata.uid: job for job in await connection.all(JOB, labels=choice.labels)}
    views = job_views(jobs.values(), (), {})
    await choice.check(connection, views)
    return [jobs[view.uid] for view in choice.among(views)]
