"""CronJob: makes a Job on a schedule."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from lahar_api.job import JobSpec
from lahar_api.meta import Count, Model, Object, doc


class TemplateMeta(Model, frozen=True):
    labels: Annotated[dict[str, str], doc("Labels of each Job.")] = {}
    annotations: Annotated[dict[str, str], doc("Annotations of each Job.")] = {}
    name: Annotated[str, doc("Not used: a Job is named after the CronJob and its due time.")] = ""
    namespace: Annotated[str, doc("Not used: a Job is in the CronJob's namespace.")] = ""
    finalizers: Annotated[tuple[str, ...], doc("Not used.")] = ()


class JobTemplateSpec(Model, frozen=True):
    metadata: Annotated[TemplateMeta, doc("What each Job is marked with.")] = TemplateMeta()
    spec: Annotated[JobSpec, doc("What each Job runs.")] = JobSpec()


class CronJobSpec(Model, frozen=True):
    schedule: Annotated[str, doc("Five cron fields, a word such as @daily, or @every and a duration.")]
    job_template: Annotated[JobTemplateSpec, doc("The Job to make.")]
    time_zone: Annotated[str | None, doc("The schedule's time zone, such as Europe/Oslo; UTC if absent.")] = None
    concurrency_policy: Annotated[
        Literal["Allow", "Forbid", "Replace"],
        doc("While an earlier Job is unfinished: run beside it, wait for it, or delete it.", default="Allow"),
    ] = "Allow"
    starting_deadline_seconds: Annotated[
        Annotated[int, Meta(ge=0)] | None, doc("A run that cannot start within this time is dropped.")
    ] = None
    suspend: Annotated[bool, doc("Starts no new Jobs. Those that have started go on.", default=False)] = False
    successful_jobs_history_limit: Annotated[Count, doc("Completed Jobs to keep.", default=3)] = 3
    failed_jobs_history_limit: Annotated[Count, doc("Failed and Terminated Jobs to keep.", default=1)] = 1


class ObjectReference(Model, frozen=True):
    api_version: Annotated[str, doc("API version of the object.")] = ""
    kind: Annotated[str, doc("Kind of the object.")] = ""
    namespace: Annotated[str, doc("Namespace of the object.")] = ""
    name: Annotated[str, doc("Name of the object.")] = ""
    uid: Annotated[str, doc("UID of the object.")] = ""
    resource_version: Annotated[str, doc("Not used.")] = ""
    field_path: Annotated[str, doc("Not used.")] = ""


class CronJobStatus(Model, frozen=True):
    active: Annotated[tuple[ObjectReference, ...], doc("Its unfinished Jobs.")] = ()
    last_schedule_time: Annotated[datetime | None, doc("When the last Job that was made was due.")] = None
    last_successful_time: Annotated[datetime | None, doc("When one of its Jobs last completed.")] = None


class CronJob(Object, frozen=True):
    """Makes a Job on a schedule."""

    spec: Annotated[CronJobSpec, doc("What to run, and when.")]
    status: Annotated[CronJobStatus, doc("What has run.")] = CronJobStatus()

    def job_name(self, due: int) -> str:
        """One name for each due time is what keeps a run from being made twice."""
        return f"{self.metadata.name}-{due // 60}"
