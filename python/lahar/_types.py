"""What the functions return and raise."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta


@dataclass(frozen=True, kw_only=True)
class Job:
    """How a job stood when it was read. `lahar.get(job)` reads it again."""

    name: str
    namespace: str
    uid: str = field(repr=False)
    user: str
    queue: str
    phase: str
    gpus: int
    created: datetime | None = field(repr=False)
    time_left: timedelta | None
    cause: str
    message: str


class Error(Exception):
    """The call was wrong, or the cluster refused it or could not be reached. The message names the cause."""


class NotFound(Error):
    """There is no such job or queue, or the job was deleted."""


class JobFailed(Error):
    """The job has failed, or was terminated or suspended."""

    def __init__(self, message: str, job: Job) -> None:
        super().__init__(message, job)  # Both, so that it survives pickling.
        self.job = job

    def __str__(self) -> str:
        return str(self.args[0])


class Timeout(Error, TimeoutError):
    """`wait` gave up. The job goes on."""
