"""An object that a job's pods share."""

from collections.abc import Callable
from dataclasses import dataclass

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.kinds import JOB, Kind
from lahar_api.meta import Json, Object


@dataclass(frozen=True)
class SharedObject:
    job: Job
    kind: Kind[Object]
    name: str
    # Called only to create the object: for the ssh Secret it generates a key, which takes about 50 ms of CPU.
    content: Callable[[], Json]
    # Returns the merge patch that brings an existing object up to the job's replicas. It never holds a key.
    rescaled: Callable[[], Json] | None = None

    def document(self) -> Json:
        metadata = JOB.metadata_under(self.job, self.name)
        return {"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": metadata, **self.content()}


def job_selector(job: Job) -> dict[str, str]:
    return {keys.JOB_NAME: job.metadata.name, keys.JOB_NAMESPACE: job.metadata.namespace}
