"""What the API server and the webhooks would say of an object, as far as that needs no cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from lahar_api import job_defaults, kinds
from lahar_api.findings import Finding, FindingType, judge, readable
from lahar_api.hypernode import HyperNode
from lahar_api.job import JobSpec
from lahar_api.jobflow import JobFlow
from lahar_api.keys import SCHEDULER_NAME
from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object, without_nulls
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.steps import patched
from lahar_webhooks.jobs.rules import job_findings, limit_findings
from lahar_webhooks.offline.schemas import missing, schema_findings
from lahar_webhooks.podgroups import pod_group_findings
from lahar_webhooks.queues import defaults as queue_defaults
from lahar_webhooks.queues.rules import queue_findings
from lahar_webhooks.queues.tree import tree_findings
from lahar_webhooks.reservations import reservation_findings
from lahar_webhooks.topology import hyper_node_findings
from lahar_webhooks.workflows.cronjobs import cron_job_findings
from lahar_webhooks.workflows.flows import flow_findings, template_findings

_RULES: dict[Kind[Object], Callable[[Json], Iterable[Finding]]] = {
    kinds.JOB: lambda job: job_findings(job_defaults.with_defaults(job, SCHEDULER_NAME)),
    kinds.QUEUE: lambda queue: judge(queue_defaults.with_defaults(queue), Queue, queue_findings),
    kinds.POD_GROUP: lambda group: judge(group, PodGroup, pod_group_findings),
    kinds.HYPER_NODE: lambda node: judge(node, HyperNode, hyper_node_findings),
    kinds.RESERVATION: reservation_findings,
    kinds.CRON_JOB: cron_job_findings,
    kinds.JOB_FLOW: flow_findings,
    kinds.JOB_TEMPLATE: template_findings,
}
_GENERATED_SUFFIX = "xxxxx"


def object_findings(kind: Kind[Object], body: Json) -> list[Finding]:
    body = _as_stored(body)
    if kind is kinds.JOB and (past_limits := limit_findings(body)):
        return past_limits
    findings = schema_findings(kind, body)
    if kind is kinds.JOB_TEMPLATE:  # A step's patch may bring what its pod templates lack.
        findings = [
            replace(each, warning=each.type is FindingType.REQUIRED and ".template." in each.path) for each in findings
        ]
    if kind is kinds.JOB_FLOW:
        findings += _in_patched_templates(body)
    if isinstance(body["metadata"], dict) and "name" not in body["metadata"]:
        findings.append(missing("metadata.name"))
    reported = {_spelling(finding.path) for finding in findings}
    for finding in _RULES[kind](body) if kind in _RULES else ():
        # The schema says better than the rules that a value does not fit the model.
        if _spelling(finding.path) not in reported and not (reported and finding.type is FindingType.UNREADABLE):
            findings.append(finding)
    return findings


def queue_tree_findings(bodies: Sequence[Json]) -> Iterator[list[Finding]]:
    """Judge a file's queues against each other, in the order in which they would be created. Yield a list for each."""
    queues = [readable(_as_stored(body), Queue) for body in bodies]
    names = {queue.key for queue in queues if queue}
    earlier: dict[str | None, Queue] = {}
    for queue in queues:
        # A parent that the file does not hold may well be in the cluster.
        yield tree_findings(queue, None, list(earlier.values())) if queue and queue.parent in names else []
        if queue:
            earlier[queue.key] = queue


def _in_patched_templates(body: Json) -> Iterator[Finding]:
    """The flow's own rules leave pod templates alone, and a mistake there would show only when its step is due."""
    flow = readable(body, JobFlow)
    for position, step in enumerate(flow.spec.flows if flow else ()):
        for each in schema_findings(kinds.JOB, {"spec": patched(JobSpec(), step.patch.job_spec)}):
            if ".template." in each.path and each.type is not FindingType.REQUIRED:
                yield replace(each, path=f"spec.flows[{position}].patch.jobSpec{each.path.removeprefix('spec')}")


def _as_stored(body: Json) -> Json:
    """Do what the API server does before admission."""
    body = {"metadata": {}, **without_nulls(body)}
    body.pop("status", None)
    if isinstance(metadata := body["metadata"], dict):
        metadata = body["metadata"] = {key: value for key, value in metadata.items() if value != ""}
        if isinstance(prefix := metadata.get("generateName"), str):
            metadata.setdefault("name", prefix[:58] + _GENERATED_SUFFIX)
    return body


def _spelling(path: str) -> str:
    """`capability[cpu]` and `capability.cpu` are one field."""
    return path.replace("[", ".").replace("]", "")
