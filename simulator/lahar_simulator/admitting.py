"""Takes the objects of manifests into a scenario, with the defaults and refusals that a cluster would give them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from lahar_api import keys
from lahar_api.durations import parse_duration
from lahar_api.findings import Finding, unreadable
from lahar_api.job import Job
from lahar_api.job_defaults import with_defaults
from lahar_api.kinds import JOB, POD, POD_GROUP, QUEUE, RESERVATION, Kind
from lahar_api.meta import Object, ObjectMeta, without_nulls
from lahar_api.node import Node
from lahar_api.queue import Queue, lineage
from lahar_api.reservation import Reservation
from lahar_api.run_times import MAX_RUN_TIME, max_run_time
from lahar_client.manifests import Document
from lahar_operator.jobs.intake import validation_error
from lahar_sandbox.pod_life import RUN_TIME
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator import snapshots
from lahar_simulator.work import (
    Classes,
    Scenario,
    Work,
    classes_among,
    schedulers_of,
    work_of_job,
)
from lahar_webhooks.jobs.rules import job_findings
from lahar_webhooks.queues import defaults as queue_defaults
from lahar_webhooks.queues.rules import queue_findings
from lahar_webhooks.reservations import findings_in_cluster, reservation_findings
from lahar_webhooks.run_times import ceiling_findings

SUBMIT_AFTER = "lahar.sh/simulated-submit-after"

Note = Callable[[str], None]  # Tells the user of something that does not stop the simulation.

_SETTING_KINDS = [kind for kind in OBSERVED_KINDS if kind not in (JOB, POD_GROUP, POD)]


def with_documents(
    scenario: Scenario, documents: Sequence[Document], namespace: str, note: Note, *, timed: bool
) -> Scenario:
    """Add the Jobs of manifests as work, and such objects as Nodes and Queues as its setting."""
    setting = {(type(obj), obj.key): obj for obj in (*_standard_queues(), *scenario.setting)}
    for document in sorted(documents, key=lambda each: each.is_a(RESERVATION)):  # Those are judged by the others.
        if kind := next((kind for kind in _SETTING_KINDS if document.is_a(kind)), None):
            obj = _part_of_setting(document, kind, namespace)
            if isinstance(obj, Queue) and isinstance(old := setting.get((Queue, obj.key)), Queue):
                obj = msgspec.structs.replace(obj, status=old.status)  # Applying a file does not open a closed queue.
            if isinstance(obj, Reservation):
                obj = _admitted(document, obj, list(setting.values()), scenario.start, note)
            setting[type(obj), obj.key] = obj
        elif not document.is_a(JOB):
            note(f"{document.file}:{document.line}: {document.body.get('kind')} {document.name} is skipped")
    classes = classes_among(setting.values())
    queues = {obj.key: obj for obj in setting.values() if isinstance(obj, Queue)}
    names, added = {each.name for each in scenario.work}, []
    for document in (each for each in documents if each.is_a(JOB)):
        job = _job(document, namespace)
        if job.key in names:
            raise document.error(f"there is a job {job.key} already; rename this one")
        names.add(job.key)
        delay = _submit_after(document, job) if timed else 0
        added.append(work := _cut_short(work_of_job(job, scenario.start + delay, classes), queues))
        _refuse(document, ceiling_findings(job, MAX_RUN_TIME, _queues_above(job, queues)))
        _refuse(document, () if timed else _unknown_classes(work, classes))
        if timed and work.run_time is None:
            message = f"job {document.name} has no run time; give it runningEstimate, or its pods {RUN_TIME}"
            raise document.error(message)
    return replace(
        scenario,
        setting=list(setting.values()),
        work=[*(_cut_short(each, queues) for each in scenario.work), *added],
        scheduler_names=scenario.scheduler_names | schedulers_of(added),
    )


def _job(document: Document, namespace: str) -> Job:
    body = without_nulls(document.body)
    if isinstance(meta := body.get("metadata", {}), dict):
        body["metadata"] = {"name": document.name.rstrip("-"), **meta}
    body = with_defaults(body, keys.SCHEDULER_NAME)
    _refuse(document, job_findings(body))
    job = _converted(document, body | {"status": {}}, Job, namespace)
    assert isinstance(job, Job)
    if invalid := validation_error(job.spec):
        raise document.error(f"job {document.name} cannot run: {invalid}")
    return job


def _part_of_setting(document: Document, kind: Kind[Object], namespace: str) -> Object:
    body = without_nulls(document.body)
    body = queue_defaults.with_defaults(body) if kind is QUEUE else body
    obj = _converted(document, body, kind.model, namespace if kind.namespaced else "")
    if isinstance(obj, Queue):
        _refuse(document, queue_findings(obj))
    if invalid := snapshots.validate_amounts(obj):
        raise document.error(invalid, "status.allocatable")
    return obj


def _admitted(document: Document, new: Reservation, setting: list[Object], now: float, note: Note) -> Reservation:
    _refuse(document, reservation_findings(without_nulls(document.body)))
    stored = {obj.key: obj for obj in setting if isinstance(obj, Reservation)}
    new = msgspec.structs.replace(new, status=stored.get(new.key, new).status)
    queues, nodes = {obj.key for obj in setting if isinstance(obj, Queue)}, [o for o in setting if isinstance(o, Node)]
    findings = list(findings_in_cluster(new, list(stored.values()), queues, nodes, now))
    _refuse(document, findings)
    for warning in findings:
        note(f"{document.file}:{document.line}: Reservation {document.name}: {warning.message}")
    return new


def _cut_short(work: Work, queues: Mapping[str, Queue]) -> Work:
    """A Job is terminated at its maximum run time."""
    limit = max_run_time(work.job, _queues_above(work.job, queues)) if work.job else None
    return replace(work, run_time=min(limit[0], work.run_time or limit[0])) if limit else work


def _queues_above(job: Job, queues: Mapping[str, Queue]) -> list[Queue]:
    return list(lineage(job.spec.queue, queues.get).values())


def _unknown_classes(work: Work, classes: Classes) -> Iterable[Finding]:
    for name in sorted({pod.spec.priority_class_name for pod in work.pods} - {"", *classes}):
        yield Finding("spec", f"there is no PriorityClass {name}, so the cluster would refuse the job's pods")


def _refuse(document: Document, findings: Iterable[Finding]) -> None:
    for finding in findings:
        if not finding.warning:
            raise document.error(str(finding), finding.path)


def _converted(document: Document, body: dict[str, object], model: type[Object], namespace: str) -> Object:
    try:
        obj = msgspec.convert(body, model)
    except msgspec.ValidationError as error:
        finding = unreadable(error)
        raise document.error(str(finding), finding.path) from error
    place = (obj.metadata.namespace or namespace) if namespace else ""
    meta = msgspec.structs.replace(obj.metadata, namespace=place, uid=f"new-{place}-{obj.metadata.name}")
    return msgspec.structs.replace(obj, metadata=meta)


def _submit_after(document: Document, job: Job) -> float:
    try:
        return max(0, parse_duration(job.metadata.annotations.get(SUBMIT_AFTER, "0"), days=True))
    except ValueError as error:
        raise document.error(str(error), f"metadata.annotations[{SUBMIT_AFTER}]") from error


def _standard_queues() -> Iterable[Queue]:
    return (Queue(ObjectMeta(name, uid=name)) for name in (keys.ROOT_QUEUE, keys.DEFAULT_QUEUE))
