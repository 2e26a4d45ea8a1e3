"""Keeps a JobTemplate's list of the Jobs that were made from it. Pure."""

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.jobflow import JobTemplateStatus
from lahar_api.kinds import JOB, JOB_TEMPLATE
from lahar_api.meta import key_of
from lahar_kube.changes import status_patch
from lahar_kube.store import Index
from lahar_operator.reconciling import Context, Outcome

MOST_LISTED = 1000


def template_keys(job: Job) -> tuple[str, ...]:
    """A value that is too long for a label is only in the annotation."""
    meta = job.metadata
    origin = meta.labels.get(keys.CREATED_BY_TEMPLATE) or meta.annotations.get(keys.CREATED_BY_TEMPLATE, "")
    namespace, _, name = origin.partition(".")
    return (key_of(namespace, name),) if namespace == meta.namespace else ()


_BY_TEMPLATE = Index(JOB, template_keys)


def reconcile(key: str, context: Context) -> Outcome:
    if not (template := context.store.get(JOB_TEMPLATE, key)):
        return Outcome()
    jobs = sorted(context.store.find(_BY_TEMPLATE, key), key=lambda job: (job.metadata.created, job.key))
    status = JobTemplateStatus(tuple(job.metadata.name for job in jobs[-MOST_LISTED:]))
    if status == template.status:
        return Outcome()
    return Outcome([status_patch(JOB_TEMPLATE, template, template.status, status)])
