"""The webhooks. Each reads what its rules need from the cluster, and leaves the decision to them."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from lahar_api import job_defaults
from lahar_api.cronjob import CronJob
from lahar_api.findings import Finding, introduced, judge, readable
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.job_outline import without_policies
from lahar_api.jobflow import JobFlow
from lahar_api.keys import DEFAULT_QUEUE, JOB_NAME, QUEUE_OF_POD, ROOT_QUEUE
from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW, JOB_TEMPLATE, NAMESPACE, NODE, POD, POD_GROUP, RESERVATION
from lahar_api.limits import MAX_STEPS
from lahar_api.meta import Json, Object, ObjectMeta
from lahar_api.oversize import group_excess
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.reservation import Reservation
from lahar_api.run_times import MAX_RUN_TIME
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.followed_file import FollowedFile
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.authors import Author, Authors, stamped
from lahar_webhooks.commands import author_findings
from lahar_webhooks.jobs.dry_runs import DryRuns
from lahar_webhooks.jobs.rules import hidden_by_schema, job_findings, limit_findings
from lahar_webhooks.jobs.updates import move_findings, update_findings
from lahar_webhooks.options import Options
from lahar_webhooks.podgroups import pod_group_findings
from lahar_webhooks.pods.defaults import in_resource_group, with_queue_gate
from lahar_webhooks.pods.resource_groups import read_resource_groups
from lahar_webhooks.pods.rules import pod_findings
from lahar_webhooks.priority_classes import PriorityClasses, classes_named_in
from lahar_webhooks.queues import defaults as queue_defaults
from lahar_webhooks.queues.access import Use, access_findings, caps_priority
from lahar_webhooks.queues.live import LiveQueues
from lahar_webhooks.queues.rules import queue_findings, root_findings
from lahar_webhooks.queues.tree import tree_findings
from lahar_webhooks.queues.use import deletion_findings, group_submission_findings, job_submission_findings
from lahar_webhooks.reservations import findings_in_cluster, reservation_findings
from lahar_webhooks.reviews import Request, Verdict
from lahar_webhooks.run_times import ceiling_findings, is_raised
from lahar_webhooks.spelling import with_stored_spelling
from lahar_webhooks.topology import hyper_node_findings
from lahar_webhooks.workflows.cronjobs import cron_job_findings, for_later, in_job_template, sample_job
from lahar_webhooks.workflows.flows import (
    about_step,
    flow_findings,
    flow_warnings,
    readable_steps,
    size_findings,
    step_specs,
    template_findings,
)

_WARNING_SECONDS = 3


class Admission:
    """A validating webhook may raise `msgspec.ValidationError`, which refuses the object as unreadable."""

    def __init__(self, client: Client, options: Options) -> None:
        self._client = client
        self._options = options
        self._queues = LiveQueues(client)
        self._authors = Authors(client)
        self._dry_runs = DryRuns(client)
        self._classes = PriorityClasses(client)
        file = options.admission_conf
        self._resource_groups = FollowedFile("admission", file, read_resource_groups) if file else None

    async def follow_configuration(self) -> None:
        if self._resource_groups:
            await self._resource_groups.follow(lambda _: None)  # Each review reads the file's value afresh.

    async def mutate_job(self, request: Request) -> Verdict:
        if request.old_object:
            job = job_defaults.with_kept_defaults(request.document, request.old_object)
            # A spec that is stored as it was keeps its generation, so nobody takes it for a new one.
            job = with_stored_spelling(job, request.old_object)
        else:
            job = job_defaults.with_defaults(request.document, self._options.scheduler_names[0])
        verdict = stamped(job, request.old_object, JOB, await self._authors.of(request, JOB))
        if not hidden_by_schema(job):
            return verdict
        judged = await self.validate_job(msgspec.structs.replace(request, object=job))
        return Verdict([*verdict.findings, *judged.findings], verdict.mutated)

    async def validate_job(self, request: Request) -> Verdict:
        author = await self._authors.of(request, JOB)
        if request.old_object:
            in_cluster = await self._update_in_cluster(request, request.old_object, author)
            return Verdict([*update_findings(request.document, request.old_object), *in_cluster])
        in_templates, in_queue, in_access = await self._in_cluster(request.namespace, request.document, author)
        return Verdict([*job_findings(request.document), *in_templates, *in_queue, *in_access])

    async def _in_cluster(
        self, namespace: str, document: Json, author: Author | None
    ) -> tuple[list[Finding], list[Finding], list[Finding]]:
        """Find what only the cluster can tell of a new job: about its templates, its queue, and its author's access."""
        job = readable(without_policies(document), Job)
        if not job or limit_findings(document):
            return [], [], []
        in_templates, in_classes, (lineage, in_queue) = await asyncio.gather(
            self._dry_runs.findings(namespace, job.spec),
            self._classes.findings(classes_named_in(job.spec)),
            self._entering_queue(job),
        )
        in_access = await self._access(Use.of(job.spec), None, namespace, author, lineage) if author else []
        return [*in_templates, *in_classes], in_queue, in_access

    async def _entering_queue(self, job: Job) -> tuple[list[Queue], list[Finding]]:
        """Return the lineage of the job's queue, and what stands against a job that is new there."""
        queue = job.spec.queue
        lineage, children = await asyncio.gather(self._queues.lineage(queue), self._queues.children_lately(queue))
        findings = [*job_submission_findings(queue, lineage, children), *ceiling_findings(job, MAX_RUN_TIME, lineage)]
        return lineage, findings

    async def _access(
        self, use: Use, before: Use | None, namespace: str, author: Author, lineage: Sequence[Queue] | None = None
    ) -> list[Finding]:
        if use == before:
            return []
        lineage = await self._queues.lineage(use.queue) if lineage is None else lineage
        classes = await self._classes.by_name() if caps_priority(lineage) else {}
        return list(access_findings(use, before, namespace, author, lineage, classes))

    async def _update_in_cluster(self, request: Request, before: Json, author: Author) -> list[Finding]:
        job, stored = (readable(without_policies(each), Job) for each in (request.document, before))
        if not (job and stored):
            return []
        findings = await self._access(Use.of(job.spec), Use.of(stored.spec), request.namespace, author)
        if (name := job.spec.priority_class_name) != stored.spec.priority_class_name:
            findings += await self._classes.findings({"spec.priorityClassName": name})
        if job.spec.queue != stored.spec.queue:
            pods = await self._client.list(POD, namespace=request.namespace, labels=f"{JOB_NAME}={request.name}")
            findings += [*move_findings(stored, pods), *(await self._entering_queue(job))[1]]
        elif is_raised(job, stored):
            findings += ceiling_findings(job, MAX_RUN_TIME, await self._queues.lineage(job.spec.queue))
        return findings

    async def mutate_cron_job(self, request: Request) -> Verdict:
        return stamped(request.document, request.old_object, CRON_JOB, await self._authors.of(request, CRON_JOB))

    async def validate_cron_job(self, request: Request) -> Verdict:
        before = await self._cron_job_findings(request.namespace, request.old_object) if request.old_object else ()
        findings = introduced(await self._cron_job_findings(request.namespace, request.respelled), before)
        if cron := readable(request.document, CronJob):
            stored, author = readable(request.old_object, CronJob), await self._authors.of(request, CRON_JOB)
            use = Use.of(cron.spec.job_template.spec)
            old_use = Use.of(stored.spec.job_template.spec) if stored else None
            findings += map(in_job_template, await self._access(use, old_use, request.namespace, author))
        return Verdict(findings)

    async def _cron_job_findings(self, namespace: str, document: Json) -> list[Finding]:
        findings = cron_job_findings(document)
        if cron := readable(document, CronJob):
            job = sample_job(cron)
            in_templates, in_queue, _ = await self._in_cluster(namespace, job, None)
            in_metadata = await self._dry_runs.metadata_findings(namespace, job["metadata"])
            if cron.spec.job_template.spec.queue != ROOT_QUEUE:
                in_queue = [for_later(each) for each in in_queue]
            findings += map(in_job_template, (*in_templates, *in_queue, *in_metadata))
        return findings

    async def mutate_job_flow(self, request: Request) -> Verdict:
        return stamped(request.document, request.old_object, JOB_FLOW, await self._authors.of(request, JOB_FLOW))

    async def validate_job_flow(self, request: Request) -> Verdict:
        document = request.respelled
        findings = introduced(flow_findings(document), flow_findings(request.old_object) if request.old_object else ())
        flow, stored = readable(document, JobFlow), readable(request.old_object, JobFlow)
        if not flow or len(flow.spec.flows) > MAX_STEPS or any(map(request.is_refused_by, findings)):
            return Verdict(findings)
        templates = await self._client.list(JOB_TEMPLATE, namespace=request.namespace)
        if past_limit := size_findings(flow, templates):
            return Verdict(findings if stored and stored.spec.flows == flow.spec.flows else past_limit)
        specs = step_specs(flow, templates)
        findings += flow_warnings(flow, stored, specs)
        old_steps = (
            readable_steps(stored, step_specs(stored, templates))
            if stored and not size_findings(stored, templates)
            else ()
        )
        old_uses = {step.name: Use.of(spec) for _, step, spec in old_steps}
        steps, author = list(readable_steps(flow, specs)), await self._authors.of(request, JOB_FLOW)
        checks = (
            self._access(Use.of(spec), old_uses.get(step.name), request.namespace, author) for _, step, spec in steps
        )
        for (position, step, _), refusals in zip(steps, await asyncio.gather(*checks), strict=True):
            findings += (replace(about_step(position, step, each), warning=False) for each in refusals)
        # Warnings are not worth a refusal, so the steps that could not be checked in time go without.
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_WARNING_SECONDS):
                for position, step, spec in steps:
                    in_templates = await self._dry_runs.findings(request.namespace, spec)
                    findings += (about_step(position, step, each) for each in in_templates)
        return Verdict(findings)

    async def validate_job_template(self, request: Request) -> Verdict:
        return Verdict(template_findings(request.document))

    async def validate_command(self, request: Request) -> Verdict:
        return Verdict(await author_findings(self._client, request))

    async def mutate_queue(self, request: Request) -> Verdict:
        return Verdict(mutated=queue_defaults.with_defaults(request.document))

    async def validate_queue(self, request: Request) -> Verdict:
        queue = msgspec.convert(request.respelled, Queue)
        stored = readable(request.old_object, Queue)
        findings = introduced(queue_findings(queue), queue_findings(stored) if stored else ())
        if stored and self._options.protect_root:
            findings += root_findings(queue, stored)
        findings += tree_findings(queue, stored, await self._queues.all())
        if not request.dry_run:
            self._queues.expect_change()
        return Verdict(findings)

    async def delete_queue(self, request: Request) -> Verdict:
        queue = readable(request.document, Queue) or Queue(msgspec.convert(request.document, Object).metadata)
        name = queue.metadata.name
        self._queues.expect_change()
        children, (jobs, groups) = await asyncio.gather(self._queues.children(name), self._queues.work_in(name))
        return Verdict(list(deletion_findings(queue, children, jobs, groups)))

    async def mutate_pod_group(self, request: Request) -> Verdict:
        document = request.document
        group = readable(document, PodGroup)
        if self._options.namespace_queues and group and group.spec.queue == DEFAULT_QUEUE and not request.old_object:
            namespace = await self._client.get(NAMESPACE, request.namespace)
            if namespace and (queue := namespace.metadata.annotations.get(QUEUE_OF_POD)):
                document = {**document, "spec": {**document.get("spec", {}), "queue": queue}}
        return stamped(document, request.old_object, POD_GROUP, await self._authors.of(request, POD_GROUP))

    async def validate_pod_group(self, request: Request) -> Verdict:
        author = await self._authors.of(request, POD_GROUP)
        if request.old_object:
            now, before = (
                key_findings(msgspec.convert(each, Object).metadata, POD_GROUP.name)
                for each in (request.document, request.old_object)
            )
            findings = introduced(now, before)
            if (changed := readable(request.document, PodGroup)) and not author.is_operator:
                stored = readable(request.old_object, PodGroup)
                findings += introduced(group_excess(changed.spec), group_excess(stored.spec) if stored else ())
                old_use = Use.of(stored.spec) if stored else None
                findings += await self._access(Use.of(changed.spec), old_use, request.namespace, author)
            return Verdict(findings)
        group = msgspec.convert(request.document, PodGroup)
        if not author.is_operator and (past_limits := list(group_excess(group.spec))):
            return Verdict(past_limits)
        lineage, in_classes = await asyncio.gather(
            self._queues.lineage(group.spec.queue),
            self._classes.findings({"spec.priorityClassName": group.spec.priority_class_name}),
        )
        findings = [*pod_group_findings(group), *group_submission_findings(group.spec.queue, lineage), *in_classes]
        if not author.is_operator:  # Nobody would read the refusal. The scheduler keeps those pods out, and says why.
            findings += await self._access(Use.of(group.spec), None, request.namespace, author, lineage)
        return Verdict(findings)

    async def validate_hyper_node(self, request: Request) -> Verdict:
        before = judge(request.old_object, HyperNode, hyper_node_findings) if request.old_object else ()
        return Verdict(introduced(judge(request.document, HyperNode, hyper_node_findings), before))

    async def validate_reservation(self, request: Request) -> Verdict:
        if findings := reservation_findings(request.document):
            return Verdict(findings)
        stored, queues, nodes = await asyncio.gather(
            self._client.list(RESERVATION), self._queues.all(), self._client.list(NODE)
        )
        new = msgspec.convert(request.document, Reservation)
        return Verdict(list(findings_in_cluster(new, stored, {each.key for each in queues}, nodes, time.time())))

    async def mutate_pod(self, request: Request) -> Verdict:
        pod = request.document
        meta = msgspec.structs.replace(
            msgspec.convert(pod.get("metadata", {}), ObjectMeta), namespace=request.namespace
        )
        spec = msgspec.convert(pod.get("spec"), Json)
        if self._resource_groups:
            spec = in_resource_group(spec, meta, self._resource_groups.value)
        if self._options.queue_gate:
            spec = with_queue_gate(spec, meta, self._options.scheduler_names)
        return Verdict(mutated={**pod, "spec": spec})

    async def validate_pod(self, request: Request) -> Verdict:
        return Verdict(judge(request.document, Object, pod_findings))
