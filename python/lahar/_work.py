"""The public functions' work on a connection. It is `lahar_client`'s, which the command line shares."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from lahar._types import Error, Job, JobFailed, NotFound, Timeout
from lahar_api import job as model
from lahar_api.kinds import JOB
from lahar_api.meta import Json, without_nulls
from lahar_client.connection import Connection
from lahar_client.creating import create
from lahar_client.jobs.advice import warn_of_oversized_pods, with_remedy
from lahar_client.jobs.finding import bare_name, explained, queues_of
from lahar_client.jobs.listing import Choice, read_jobs
from lahar_client.jobs.logs import LogRequest, copy_logs
from lahar_client.jobs.submission import Submission, manifest_of
from lahar_client.jobs.waiting import Stopped, TimedOut, wait_for
from lahar_client.views.explanations import Explanation, explain_job
from lahar_client.views.troubles import trouble_in_words
from lahar_client.views.wording import in_short
from lahar_kube.errors import ApiError


def namespace_of(job: Job | str, namespace: str | None) -> str | None:
    return namespace or (job.namespace if isinstance(job, Job) else None)


async def submit(
    connection: Connection,
    what: Sequence[str] | Mapping[str, Any],
    options: Mapping[str, Any],
    namespace: str | None,
    dry_run: bool,
) -> Job:
    given = {name: value for name, value in options.items() if value is not None}
    manifest = _checked(what, given) if isinstance(what, Mapping) else manifest_of(Submission(command=what, **given))
    if namespace and (own := manifest["metadata"].get("namespace")) and own != namespace:
        raise Error(f"the manifest names the namespace {own}, but the call names {namespace}")
    queues = await queues_of(connection)  # First, so that no error follows the job's creation.
    try:
        created = await create(connection, JOB, manifest, dry_run=dry_run)
    except ApiError as error:
        raise Error(with_remedy(error, manifest["metadata"].get("namespace") or connection.namespace)) from error
    await warn_of_oversized_pods(connection, [created])
    return _public(explain_job(created, None, queues=queues))


async def get(connection: Connection, job: Job | str) -> Job:
    return _public(await explained(connection, await _find(connection, job)))


async def list_jobs(connection: Connection, queue: str, user: str, labels: str) -> list[Job]:
    choice = Choice(queue=queue, user=user, labels=labels)
    views, _ = await read_jobs(connection, labels)
    await choice.check(connection, views)
    return [_public(view) for view in choice.among(views)]


async def wait(connection: Connection, job: Job | str, until: str, seconds: float | None) -> Job:
    if until not in ("running", "completed"):
        raise Error(f"until must be 'running' or 'completed', and is {until!r}")
    arrived: list[model.Job] = []
    try:
        await wait_for(connection, [await _find(connection, job)], until.title(), seconds, arrived.append)
    except Stopped as error:
        raise JobFailed(str(error), _public(await explained(connection, error.job))) from None
    except TimedOut as error:
        raise Timeout(str(error)) from None
    return _public(await explained(connection, arrived[0]))


async def logs(
    connection: Connection,
    emit: Callable[[str], Awaitable[None]],
    job: Job | str,
    task: str,
    container: str,
    tail: int | None,
    follow: bool,
) -> None:
    async def write(lines: list[bytes]) -> None:
        for line in lines:
            await emit(line.decode(errors="replace"))

    await copy_logs(connection, await _find(connection, job), LogRequest(task, container, tail, follow), write)


async def explain(connection: Connection, job: Job | str) -> str:
    view = await explained(connection, await _find(connection, job))
    start = f"Estimated start: {view.estimated_start:%Y-%m-%d %H:%M} UTC" if view.estimated_start else ""
    return "\n".join(filter(None, (in_short(view), view.remedy, start, *map(trouble_in_words, view.troubles))))


async def delete(connection: Connection, job: Job | str) -> None:
    found = await _find(connection, job)
    await connection.client.delete(JOB, found.key, uid=found.metadata.uid)


def _checked(manifest: Mapping[str, Any], options: Mapping[str, Any]) -> Json:
    if options:
        raise Error(f"{next(iter(options))} is for a command; with a manifest, set it there")
    is_job = (manifest.get("apiVersion"), manifest.get("kind")) == (JOB.api_version, JOB.name)
    if not (is_job and isinstance(manifest.get("metadata"), dict)):
        raise Error(f"the manifest needs apiVersion {JOB.api_version}, kind {JOB.name} and metadata")
    checked: Json = without_nulls(dict(manifest))
    return checked


async def _find(connection: Connection, job: Job | str) -> model.Job:
    """A `Job` never stands for a later job of its name, nor for one in another cluster."""
    if isinstance(job, str):
        return await connection.require(JOB, bare_name(job))
    found = await connection.require(JOB, job.name)
    if found.metadata.uid != job.uid:
        raise NotFound(f"the job {job.name} here is another one: yours was deleted, or is in another cluster")
    return found


def _public(view: Explanation) -> Job:
    left = view.seconds_left(time.time())
    return Job(
        name=view.name,
        namespace=view.namespace,
        uid=view.uid,
        user=view.user,
        queue=view.queue,
        phase=view.phase,
        gpus=view.gpus,
        created=view.created,
        time_left=None if left is None else timedelta(seconds=left),
        cause=view.cause,
        message=view.message,
    )
