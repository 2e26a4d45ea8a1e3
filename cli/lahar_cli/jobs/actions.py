"""What the commands that steer jobs do to each, and how they ask first."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar

from lahar_api.durations import format_duration
from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import UNDER_WAY
from lahar_api.keys import JOB_NAME
from lahar_api.kinds import JOB, POD
from lahar_api.people import HELD_BY, TOP, holder_of, person_of
from lahar_api.queue import Queue, lineage
from lahar_api.run_times import MAX_RUN_TIME, ceiling_of, max_run_time
from lahar_api.wording import plural, some_of
from lahar_cli.printing import note, say
from lahar_client.connection import Connection, if_allowed, in_words
from lahar_client.jobs.choosing import jobs_chosen
from lahar_client.jobs.finding import pod_selector, queues_of
from lahar_client.jobs.listing import Choice
from lahar_client.steering import amend, send_command, until_handled
from lahar_kube.errors import ApiError

_SUSPENDED = ("Aborting", "Aborted")
_RUN_AGAIN = "to run it again, delete it and submit it anew"


class _CannotBeDone(UserError):
    """It fails one job, and the command goes on to the next."""


class Action:
    verb: ClassVar[str]
    done: ClassVar[str]

    async def prepare(self, connection: Connection, jobs: Sequence[Job]) -> None:
        """Read what the other methods need."""

    def objection(self, job: Job) -> str:
        """Say why it cannot be done to the job."""
        return "" if job.status.state.phase in (*UNDER_WAY, *_SUSPENDED) else _its_phase(job)

    def needless(self, job: Job) -> str:
        """Say why the job is as it would be afterwards."""
        return ""

    async def apply(self, connection: Connection, job: Job) -> str | None:
        """Return what to print, if that is more than `done`."""
        raise NotImplementedError


async def steer(connection: Connection, action: Action, names: Sequence[str], choice: Choice, *, yes: bool) -> None:
    """A named job that cannot be steered stops the command before it changes any. Selected ones are left out."""
    jobs = await jobs_chosen(connection, names, choice)
    await action.prepare(connection, jobs)
    for job in jobs if names else ():
        if why := action.objection(job):
            raise UserError(f"job {job.metadata.name} cannot be {action.done}: {why}")
    if not names:
        selected, jobs = len(jobs), [job for job in jobs if not (action.objection(job) or action.needless(job))]
        if len(jobs) < selected:
            note(f"Left out: {plural(selected - len(jobs), 'job')} that cannot be {action.done}, or need not be.")
        if not jobs:
            note(f"No job to {action.verb}.")
    if len(jobs) > max(1, len(names)) and not yes:
        _confirm(action, [_name(connection, job) for job in jobs], sorted({person_of(job) for job in jobs}))
    failures = 0
    for job in jobs:
        try:
            why = action.needless(job)
            outcome = f"unchanged: {why}" if why else await action.apply(connection, job) or action.done
            say(f"job/{job.metadata.name}{f' in {job.metadata.namespace}' * (not connection.namespace)} {outcome}")
        except (ApiError, _CannotBeDone) as error:
            if len(jobs) == 1 or (isinstance(error, ApiError) and error.transient):
                raise
            failures += 1
            note(f"job {_name(connection, job)}: {in_words(error)}" if isinstance(error, ApiError) else str(error))
    if failures:
        raise UserError(f"{failures} of {len(jobs)} jobs could not be {action.done}")


class Suspend(Action):
    verb, done = "suspend", "suspended"

    def needless(self, job: Job) -> str:
        return f"it is {job.status.state.phase}" * (job.status.state.phase in _SUSPENDED)

    async def apply(self, connection: Connection, job: Job) -> None:
        await _command(connection, job, "AbortJob", self.done, _SUSPENDED)


class Resume(Action):
    verb, done = "resume", "resumed"

    def objection(self, job: Job) -> str:
        return (why := super().objection(job)) and f"{why}; {_RUN_AGAIN}"

    def needless(self, job: Job) -> str:
        return f"it is {job.status.state.phase or 'Pending'}" * (job.status.state.phase in UNDER_WAY)

    async def apply(self, connection: Connection, job: Job) -> None:
        await until_handled(connection, await send_command(connection, JOB, job, "ResumeJob"))


class Delete(Action):
    verb, done = "delete", "deleted"

    def objection(self, job: Job) -> str:
        return ""

    async def apply(self, connection: Connection, job: Job) -> None:
        await connection.client.delete(JOB, job.key, uid=job.metadata.uid)


class Release(Action):
    verb, done = "release", "released"

    def needless(self, job: Job) -> str:
        return "" if holder_of(job) else "it is not held"

    async def apply(self, connection: Connection, job: Job) -> None:
        await amend(connection, job, annotations={HELD_BY: None})


@dataclass
class _KnowsWhoRuns(Action):
    _placed: set[str] = field(default_factory=set, init=False)  # The UIDs of the jobs that have pods on nodes.

    async def prepare(self, connection: Connection, jobs: Sequence[Job]) -> None:
        """A job's phase lags behind its pods, so it decides only for someone who may not list them."""
        labels = pod_selector(jobs[0]) if len(jobs) == 1 else JOB_NAME
        if (pods := await if_allowed(connection.all(POD, labels=labels))) is None:
            self._placed = {job.metadata.uid for job in jobs if job.status.running}
        else:
            self._placed = {pod.metadata.controller_uid for pod in pods if pod.placed}

    def runs(self, job: Job) -> bool:
        return job.metadata.uid in self._placed


class Hold(_KnowsWhoRuns):
    verb, done = "hold", "held"

    def needless(self, job: Job) -> str:
        return f"it is held by {holder}" if (holder := holder_of(job)) else ""

    async def apply(self, connection: Connection, job: Job) -> str:
        held = await amend(connection, job, annotations={HELD_BY: ""})  # Admission fills in the name.
        return f"held by {holder_of(held)}" + "; its pods run on, but it will not start again" * self.runs(job)


class Requeue(_KnowsWhoRuns):
    verb, done = "requeue", "requeued"

    def objection(self, job: Job) -> str:
        if (phase := job.status.state.phase) in UNDER_WAY:
            return ""
        return f"{_its_phase(job)}; {'resume it instead' if phase in _SUSPENDED else _RUN_AGAIN}"

    def needless(self, job: Job) -> str:
        phase = job.status.state.phase
        return "it is Restarting" if phase == "Restarting" else "it is still in its queue" * (not self.runs(job))

    async def apply(self, connection: Connection, job: Job) -> None:
        await _command(connection, job, "RequeueJob", self.done, UNDER_WAY)


@dataclass
class Top(_KnowsWhoRuns):
    verb, done = "put first", "put first"
    # The jobs of one command get the same time, and so keep their order.
    _now: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}", init=False)

    def needless(self, job: Job) -> str:
        return "it has started" * self.runs(job)

    async def apply(self, connection: Connection, job: Job) -> str:
        await amend(connection, job, annotations={TOP: self._now})
        return f"put first among the jobs of {person_of(job)} in queue {job.spec.queue} that have its priority"


@dataclass
class Move(_KnowsWhoRuns):
    verb, done = "move", "moved"
    queue: str

    def objection(self, job: Job) -> str:
        meta = job.metadata
        if self.runs(job) and not self.needless(job):
            return f"it has pods on nodes; first: lahar suspend {meta.name} -n {meta.namespace}"
        return super().objection(job)

    def needless(self, job: Job) -> str:
        return f"it is in queue {self.queue}" * (job.spec.queue == self.queue)

    async def apply(self, connection: Connection, job: Job) -> str:
        await amend(connection, job, spec={"queue": self.queue})
        return f"moved to queue {self.queue}"


@dataclass
class Extend(Action):
    verb, done = "extend", "extended"
    seconds: int
    is_total: bool
    _queues: dict[str, Queue] = field(default_factory=dict, init=False)

    async def prepare(self, connection: Connection, jobs: Sequence[Job]) -> None:
        self._queues = await queues_of(connection)

    def objection(self, job: Job) -> str:
        if why := super().objection(job):
            return why
        if (limit := self._limit(job)) is None:
            if self._queues:
                return "it has no maximum run time"
            return "" if self.is_total else "you may not read its queue's maximum run time; give the whole, with --time"
        return f"it may already run for {format_duration(limit)}" * (self.is_total and self.seconds < limit)

    async def apply(self, connection: Connection, job: Job) -> str:
        seconds = self.seconds + (0 if self.is_total else self._limit(job) or 0)
        total = format_duration(seconds)
        # Admission would let it through if the job's own maximum is higher still, from before the ceiling.
        if (ceiling := ceiling_of(self._lineage(job))) and seconds > ceiling[0]:
            why = f"{total} is above the ceiling of queue {ceiling[1]}, {format_duration(ceiling[0])}"
            raise _CannotBeDone(f"job {job.metadata.name} cannot be {self.done}: {why}")
        await amend(connection, job, annotations={MAX_RUN_TIME: total})
        return f"extended to {total} in all"

    def _limit(self, job: Job) -> float | None:
        limit = max_run_time(job, self._lineage(job))
        return limit[0] if limit else None

    def _lineage(self, job: Job) -> list[Queue]:
        return list(lineage(job.spec.queue, self._queues.get).values())


async def _command(connection: Connection, job: Job, action: str, done: str, goals: Sequence[str]) -> None:
    """Return once the change shows, so that a `wait` that follows does not see the old phase."""
    await until_handled(connection, await send_command(connection, JOB, job, action))
    after = await connection.client.get(JOB, job.key)
    if after and after.status.state.phase not in goals:  # It has ended before the Command arrived.
        raise _CannotBeDone(f"job {job.metadata.name} cannot be {done}: {_its_phase(after)}")


def _its_phase(job: Job) -> str:
    return f"it is {job.status.state.phase} ({job.status.state.reason})"


def _name(connection: Connection, job: Job) -> str:
    return job.metadata.name if connection.namespace else job.key


def _confirm(action: Action, names: Sequence[str], people: Sequence[str]) -> None:
    note(f"This selects {len(names)} jobs of {some_of(people)}: {some_of(names)}")
    print(f"{action.verb.capitalize()} all {len(names)}? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = ""
    with suppress(OSError), _interruptible():
        answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer.endswith("\n") and sys.stdin.isatty()):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("nothing was changed; to go ahead without being asked, add --yes")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Under asyncio, Ctrl-C only cancels the task, which a blocked read would not notice."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
