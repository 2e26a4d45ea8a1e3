"""What `lahar submit` would refuse, so that `lahar plan` promises nothing for it."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from lahar_api.cluster import PriorityClass
from lahar_api.findings import Finding, readable
from lahar_api.identity import identity_findings
from lahar_api.job import Job
from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_api.kinds import JOB, NAMESPACE, PRIORITY_CLASS, QUEUE
from lahar_api.meta import Object, ObjectMeta, without_nulls
from lahar_api.queue import Queue, QueueStatus, lineage
from lahar_api.run_times import MAX_RUN_TIME
from lahar_client.connection import Connection, in_words
from lahar_client.creating import create
from lahar_client.manifests import Document
from lahar_kube.errors import ApiError
from lahar_webhooks.offline.objects import object_findings
from lahar_webhooks.queues.access import Use, access_findings
from lahar_webhooks.queues.use import job_submission_findings
from lahar_webhooks.run_times import ceiling_findings


def check_offline(documents: Sequence[Document], setting: Sequence[Object], namespace: str) -> None:
    """Apply what `lahar lint` does, and the rules for a job's queue. Raise ManifestError at the first refusal."""
    for document in documents:
        kind = document.own_kind
        _refuse(document, object_findings(kind, document.body) if kind else identity_findings(document.body))
    queues = {name: Queue(ObjectMeta(name)) for name in (ROOT_QUEUE, DEFAULT_QUEUE)}
    queues |= {each.key: each for each in setting if isinstance(each, Queue)}
    classes = {each.key: each for each in setting if isinstance(each, PriorityClass)}
    for document in documents:
        if document.is_a(PRIORITY_CLASS) and (new := readable(without_nulls(document.body), PriorityClass)):
            classes[document.name] = new
        if document.is_a(QUEUE) and (queue := readable(without_nulls(document.body), Queue)):
            old = queues.get(document.name)  # Applying a file does not open a closed queue.
            queues[document.name] = replace(queue, status=old.status if old else QueueStatus())
    for document in documents:
        if document.is_a(JOB) and (job := readable(without_nulls(document.body), Job)):
            name = job.spec.queue or DEFAULT_QUEUE
            children = sorted(child for child, queue in queues.items() if queue.parent == name)
            levels, use = list(lineage(name, queues.get).values()), Use.of(job.spec)._replace(queue=name)
            _refuse(document, job_submission_findings(name, levels, children))
            _refuse(document, ceiling_findings(job, MAX_RUN_TIME, levels))
            _refuse(document, access_findings(use, None, job.metadata.namespace or namespace, None, levels, classes))


async def check_in_cluster(connection: Connection, documents: Sequence[Document], setting: Iterable[Object]) -> None:
    """Submit each job as a dry run, for what only the cluster knows: its other webhooks, and who may use what."""
    present, kinds = {(type(each), each.key) for each in setting}, (QUEUE, PRIORITY_CLASS, NAMESPACE)
    new = [each for each in documents for kind in kinds if each.is_a(kind) and (kind.model, each.name) not in present]
    for document in (each for each in documents if each.is_a(JOB)):
        try:
            await create(connection, JOB, without_nulls(document.body), dry_run=True)
        except ApiError as error:
            # Someone who may only look can still plan, and a dry run does not see what the file would create first.
            if error.transient or error.lacks_right or _is_about(error, new):
                connection.warn(f"the cluster has not checked job {document.name}: {in_words(error)}")
            else:
                raise document.error(in_words(error)) from error


def _is_about(error: ApiError, documents: Sequence[Document]) -> bool:
    """A webhook's denial names the missing object only in its message."""
    words = set(re.findall(r"[a-z0-9](?:[-.a-z0-9]*[a-z0-9])?", error.message))
    return any(document.name in words for document in documents)


def _refuse(document: Document, findings: Iterable[Finding]) -> None:
    for finding in findings:
        if not finding.warning:
            raise document.error(str(finding), finding.path)
