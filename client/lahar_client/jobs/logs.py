"""Reads the logs of all a job's pods."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from lahar_api import keys
from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import AT_REST
from lahar_api.kinds import JOB, POD
from lahar_api.pod import Pod, pod_from_template
from lahar_client.connection import Connection, in_words
from lahar_client.following import follow
from lahar_client.jobs.finding import explained, owns, pod_selector, pods_of
from lahar_client.views.ordering import natural_order
from lahar_client.views.wording import in_short
from lahar_kube.client import path_of
from lahar_kube.errors import ApiError

_LONGEST_LINE = 2**16  # A progress bar may never end its line.
_NODE_WITHOUT_ADDRESS = "no preferred addresses found"  # The API server's words.


Write = Callable[[list[bytes]], Awaitable[None]]  # Gets lines as `[pod] text`, without their ends.


class NoLogs(UserError):
    pass


@dataclass(frozen=True)
class LogRequest:
    task: str = ""
    container: str = ""
    tail: int | None = None
    follow: bool = False


class Source(NamedTuple):
    """One run of one container."""

    key: str
    uid: str
    container: str
    restarts: int
    label: str


def sources_in(pods: Iterable[Pod], request: LogRequest) -> Iterator[Source]:
    """Yield the containers that have started."""
    for pod in sorted(pods, key=lambda pod: natural_order(pod.key)):
        name, several = pod.metadata.name, len(pod.spec.containers) + len(pod.spec.init_containers) > 1
        if request.task in ("", pod.metadata.labels.get(keys.TASK_NAME)):
            for each in pod.status.all_containers:
                if request.container in ("", each.name) and (each.restart_count or not each.state.waiting):
                    label = f"{name}/{each.name}" if several else name
                    yield Source(pod.key, pod.metadata.uid, each.name, each.restart_count, label)


async def copy_logs(connection: Connection, job: Job, request: LogRequest, write: Write) -> bool:
    """Return whether every log could be read."""
    _check_names(job, request, connection.warn)
    if request.follow:
        results = await _follow(connection, job, request, write)
    else:
        sources = sources_in(await pods_of(connection, job), request)
        results = [await _copy(connection, source, request, write) for source in sources]
    if not results:
        raise NoLogs(f"no pod has a log; {in_short(await explained(connection, job))}")
    return all(results)


def _check_names(job: Job, request: LogRequest, warn: Callable[[str], None]) -> None:
    tasks = [task for task in job.spec.tasks if request.task in ("", task.name)]
    if not tasks:
        names = ", ".join(task.name for task in job.spec.tasks)
        raise UserError(f"job {job.metadata.name} has no task {request.task}; it has {names}")
    if request.container:
        specs = [pod_from_template(task.template).spec for task in tasks]
        containers = {each.name for spec in specs for each in (*spec.init_containers, *spec.containers)}
        if request.container not in containers:
            warn(f"the job's templates have no {request.container}, only {', '.join(sorted(containers))}")


async def _follow(connection: Connection, job: Job, request: LogRequest, write: Write) -> list[bool]:
    copies: dict[Source, asyncio.Task[bool]] = {}

    def begin(pods: Iterable[Pod]) -> None:
        for source in sources_in(pods, request):
            if source not in copies:
                copies[source] = group.create_task(_copy(connection, source, request, write))

    try:
        async with asyncio.TaskGroup() as group:
            async with aclosing(follow(connection, {JOB: "", POD: pod_selector(job)})) as stores:
                async for store in stores:
                    begin(pod for pod in store.all(POD) if owns(job, pod))
                    now = store.get(JOB, job.key)
                    if now is None or now.metadata.uid != job.metadata.uid or now.status.state.phase in AT_REST:
                        break
            begin(await pods_of(connection, job))  # The job's end may be seen before its last pods.
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [copy.result() for copy in copies.values()]


async def _copy(connection: Connection, source: Source, request: LogRequest, write: Write) -> bool:
    params = {
        "container": source.container,
        "follow": "true" if request.follow else "",
        "tailLines": "" if request.tail is None else str(request.tail),
    }
    label, rest, whole = f"[{source.label}] ".encode(), b"", True
    try:
        async with aclosing(connection.client.stream(f"{path_of(POD, source.key)}/log", params)) as chunks:
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > _LONGEST_LINE:
                    lines, rest = [*lines, rest], b""
                await write([label + line for line in lines])
    except ApiError as error:
        if error.status in (401, 403):
            raise
        if _NODE_WITHOUT_ADDRESS in error.message:
            raise NoLogs(
                f"pod {source.label} is on a node with no address; if this is the sandbox, its pods have no logs"
            ) from error
        connection.warn(f"cannot read the log of {source.label}: {in_words(error)}")
        whole = False
    if rest:
        await write([label + rest])
    return whole
