"""The rules for a CronJob that need nothing but the CronJob."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lahar_api.cronjob import CronJob, TemplateMeta
from lahar_api.findings import Finding, judge
from lahar_api.job_defaults import with_defaults
from lahar_api.keys import SCHEDULER_NAME
from lahar_api.meta import DNS_SUBDOMAIN, Json, to_json
from lahar_api.schedules import Every, Never, parse_schedule, parse_zone
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.jobs.rules import job_findings

_LONGEST_NAME = 52
_SAMPLE_MINUTE = 30_000_000  # Any due time has as many digits, until the year 2160.


def cron_job_findings(document: Json) -> list[Finding]:
    return judge(document, CronJob, _cron_job)


def sample_job(cron: CronJob) -> Json:
    """Return a Job like those that it will make, as admission will see them."""
    job = to_json(cron.spec.job_template)
    name = f"{cron.metadata.name[:_LONGEST_NAME]}-{_SAMPLE_MINUTE}"
    metadata = job.get("metadata", {}) | {"name": name, "namespace": cron.metadata.namespace}
    return with_defaults({"metadata": metadata, "spec": job.get("spec", {})}, SCHEDULER_NAME)


def in_job_template(finding: Finding) -> Finding:
    """Turn a finding about the sample job into one about the CronJob."""
    return finding if finding.path == "metadata.name" else replace(finding, path=f"spec.jobTemplate.{finding.path}")


def for_later(finding: Finding) -> Finding:
    """A CronJob's queue may be created or opened before a Job is due, so its state now is only worth a warning."""
    return replace(finding, message=f"its Jobs would be refused now: {finding.message}", warning=True)


def _cron_job(cron: CronJob) -> Iterator[Finding]:
    yield from _name(cron.metadata.name)
    yield from key_findings(cron.metadata, "CronJob")
    yield from _schedule(cron.spec.schedule)
    yield from _zone(cron.spec.time_zone)
    yield from _unused(cron.spec.job_template.metadata)
    yield from map(in_job_template, job_findings(sample_job(cron)))


def _name(name: str) -> Iterator[Finding]:
    if len(name) > _LONGEST_NAME:
        message = f"must be no more than {_LONGEST_NAME} characters, to leave room for the time in its Jobs' names"
        yield Finding("metadata.name", f"invalid cronJob name: {message}; shorten it by {len(name) - _LONGEST_NAME}")
    elif name and not re.fullmatch(DNS_SUBDOMAIN, name):
        yield Finding("metadata.name", f"invalid cronJob name {name!r}; use only a-z, 0-9, - and .")


def _schedule(text: str) -> Iterator[Finding]:
    path = "spec.schedule"
    if not text.strip():
        yield Finding(path, "schedule is required; write one like '0 3 * * *' or '@every 6h'")
    elif "TZ" in text:
        yield Finding(path, "schedule should not contain TZ or CRON_TZ; set spec.timeZone")
    else:
        try:
            schedule = parse_schedule(text)
        except ValueError as error:
            yield Finding(path, f"{text[:100]!r} is not a valid cron expression: {error}")
            return
        if isinstance(schedule, Never):
            yield Finding(path, "that day never comes, so no Job is started", warning=True)
        if isinstance(schedule, Every) and schedule.seconds < 60:
            yield Finding(path, "Jobs are named by the minute, so at most one starts in each", warning=True)


def _zone(name: str | None) -> Iterator[Finding]:
    path, advice = "spec.timeZone", "name a zone like America/New_York, or leave it out for UTC"
    if name == "":
        yield Finding(path, f"timeZone must be nil or non-empty; {advice}")
    elif name and name.lower() == "local":
        yield Finding(path, f"timeZone can't be Local; {advice}")
    else:
        try:
            parse_zone(name)
        except ValueError as error:
            yield Finding(path, f"invalid timeZone: {error}; {advice}")


def _unused(metadata: TemplateMeta) -> Iterator[Finding]:
    for field in ("name", "namespace", "finalizers"):
        if getattr(metadata, field):
            message = "has no effect: only labels and annotations pass to the Jobs"
            yield Finding(f"spec.jobTemplate.metadata.{field}", message, warning=True)
