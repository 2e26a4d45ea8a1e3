"""vcctl's tables. Scripts cut them by position, so a column widens only where its values would run together."""

import time
from collections.abc import Sequence

from lahar_api.job import Job
from lahar_api.jobflow import JobFlow
from lahar_api.meta import Object
from lahar_api.queue import Queue
from lahar_cli.printing import age, harmless, widths_of

_EMPTY = "No resources found"
_JOB_COLUMNS = {
    "Creation": 15,
    "Phase": 12,
    "JobType": 12,
    "Replicas": 12,
    "Min": 6,
    "Pending": 10,
    "Running": 10,
    "Succeeded": 12,
    "Failed": 10,
    "Unknown": 12,
    "RetryCount": 10,
}
_QUEUE_HEADER = ("Name", "Weight", "State", "Parent", "Inqueue", "Pending", "Running", "Unknown", "Completed")
_POD_HEADER = ("Namespace", "Name", "Ready", "Status", "Restart", "Age")


def job_table(jobs: Sequence[Job], *, all_namespaces: bool) -> str:
    rows = [("Namespace", "Name", *_JOB_COLUMNS), *map(_job_row, jobs)]
    widths = [*(longest + 3 for longest in widths_of(rows)[:2]), *_JOB_COLUMNS.values()]
    first = 0 if all_namespaces else 1
    return _table([row[first:] for row in rows], widths[first:])


def queue_table(queues: Sequence[Queue]) -> str:
    return _table([_QUEUE_HEADER, *map(_queue_row, queues)], [25, *[8] * 8])


def pod_table(pods: Sequence[Sequence[str]], *, all_namespaces: bool) -> str:
    if not pods:
        return _EMPTY
    widths = [max(longest + 8, len(title) + 2) for longest, title in zip(widths_of(pods), _POD_HEADER, strict=True)]
    first = 0 if all_namespaces else 1
    return _table([row[first:] for row in (_POD_HEADER, *pods)], widths[first:])


def flow_table(objects: Sequence[Object]) -> str:
    """For JobFlows or JobTemplates."""
    rows: list[tuple[str, ...]] = [("Name", "Namespace")]
    for each in objects:
        rows.append((each.metadata.name, each.metadata.namespace))
        if isinstance(each, JobFlow):
            rows[0] = ("Name", "Namespace", "Phase", "Age")
            rows[-1] += (each.status.state.phase, age(time.time() - each.metadata.created))
    return _table(rows, [longest + 4 for longest in widths_of(rows)])


def _job_row(job: Job) -> tuple[str, ...]:
    meta, status = job.metadata, job.status
    created = f"{meta.creation_timestamp:%Y-%m-%d}" if meta.creation_timestamp else ""
    kind = meta.labels.get("volcano.sh/job-type") or "Batch"
    pods = (status.pending, status.running, status.succeeded, status.failed, status.unknown)
    numbers = (job.spec.replicas, status.min_available, *pods, status.retry_count)
    return meta.namespace, meta.name, created, status.state.phase, kind, *map(str, numbers)


def _queue_row(queue: Queue) -> tuple[str, ...]:
    status = queue.status
    groups = (status.inqueue, status.pending, status.running, status.unknown, status.completed)
    return queue.key, str(queue.spec.weight), status.state, queue.spec.parent, *map(str, groups)


def _table(rows: Sequence[Sequence[str]], widths: Sequence[int]) -> str:
    if len(rows) == 1:
        return _EMPTY
    apart = [*(max(pair[0], pair[1] + 1) for pair in zip(widths[:-1], widths_of(rows), strict=False)), widths[-1]]
    return "\n".join("".join(harmless(cell).ljust(n) for cell, n in zip(row, apart, strict=True)) for row in rows)
