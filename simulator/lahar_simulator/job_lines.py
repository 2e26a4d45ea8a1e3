"""The finished jobs among the lines of Lahar's log."""

import re

import msgspec

from lahar_api.finished_jobs import RECORD, FinishedJob
from lahar_api.limits import MAX_REPLICAS
from lahar_api.quantities import parse_amounts
from lahar_client.manifests import ManifestError

_MARK = rf'"record": ?"{RECORD}"'
# Before it may stand what `kubectl logs --prefix --timestamps` or a node adds. After a level comes a message, which
# can quote a user; and an object with metadata can have the mark as a label.
_JOB = re.compile(rf'^(?![^{{\n]* (?:INFO|WARNING|ERROR) )[^{{\n#;]*(\{{(?=.*{_MARK})(?!.*"metadata").*)', re.MULTILINE)
_INDENTED = re.compile(rf'^\s+{_MARK},\n\s+"(?:kind|runSeconds)"', re.MULTILINE)
_OTHER = re.compile(r'^[^{\n#;]*(\dZ (INFO|WARNING|ERROR) |\{"time": ?"[^"]*", ?"level":)', re.MULTILINE)
_DECODER = msgspec.json.Decoder(FinishedJob, strict=False)


def is_log(text: str) -> bool:
    return bool(_OTHER.search(text) or _JOB.search(text) or _INDENTED.search(text))


def read_log(text: str, file: str) -> list[FinishedJob]:
    if _INDENTED.search(text):
        raise ManifestError(file, 0, "each finished job must be on one line, as in the log or from `jq -c`")
    jobs = []
    for found in _JOB.finditer(text):
        try:
            jobs.append(_checked(_DECODER.decode(found[1])))
        except ValueError as error:
            line = text.count("\n", 0, found.start()) + 1
            raise ManifestError(file, line, f"the line of a finished job cannot be read: {error}") from error
    return jobs


def _checked(job: FinishedJob) -> FinishedJob:
    if sum(pods.count for pods in job.pods) > MAX_REPLICAS:
        raise ValueError(f"a job has at most {MAX_REPLICAS:,} pods")
    if any(amount < 0 for pods in job.pods for amount in parse_amounts(pods.requests).values()):
        raise ValueError("a request is below zero")
    if not (job.submitted.tzinfo and job.submitted.year in range(1970, 3000)):
        raise ValueError("submitted must be a time such as 2026-03-02T09:14:07Z")
    if not (job.queue and job.namespace and job.uid):
        raise ValueError("its queue, namespace and uid must not be empty")
    return job
