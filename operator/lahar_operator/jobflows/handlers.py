"""Kopf's handlers for JobFlows and JobTemplates."""

from collections.abc import Mapping
from typing import Any

import kopf

from lahar_api.job import Job
from lahar_api.jobflow import FINAL_PHASES
from lahar_api.kinds import JOB, JOB_FLOW, JOB_TEMPLATE
from lahar_api.meta import key_of
from lahar_operator.jobflows import reconciler, templates
from lahar_operator.observing import observe
from lahar_operator.reconciling import Host
from lahar_operator.status_delay import Lag, status_delay
from lahar_operator.workflows.owners import OwnerController

JOB_FLOWS = "jobflows"
JOB_TEMPLATES = "jobtemplates"


@kopf.index("flow.volcano.sh", "v1alpha1", "jobflows")
async def flows_by_template(body: Mapping[str, Any], **_: Any) -> dict[str, str]:
    """The unfinished flows that use each template.

    Kopf's indexes miss the replies to writes, and deletions during a relist. That does no harm to one that only
    says whom to enqueue; those that a reconciler reads are the store's.
    """
    if body.get("status", {}).get("state", {}).get("phase") in FINAL_PHASES:
        return {}
    namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
    steps = body.get("spec", {}).get("flows", ())
    return {key_of(namespace, step.get("name", "")): key_of(namespace, name) for step in steps}


@kopf.on.event("flow.volcano.sh", "v1alpha1", "jobflows")
async def reconcile_flow(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """Make the Jobs of the steps whose dependencies are met."""
    host: Host = memo.host
    key, flows = observe(host.store, JOB_FLOW, event), host.controllers[JOB_FLOWS]
    if _has_new_spec(event, memo):
        flows.enqueue(key)  # A list shows a flow to the store before the index, and a template may come in between.
    flows.reconcile_if_due(key)


@kopf.on.event("flow.volcano.sh", "v1alpha1", "jobtemplates")
async def reconcile_template(event: kopf.RawEvent, memo: kopf.Memo, **indexes: Any) -> None:
    """List the template's Jobs in its status, and let the flows that wait for it go on."""
    host: Host = memo.host
    key = observe(host.store, JOB_TEMPLATE, event)
    if _has_new_spec(event, memo):
        for flow in indexes["flows_by_template"].get(key, ()):
            host.controllers[JOB_FLOWS].enqueue(flow)
    host.controllers[JOB_TEMPLATES].reconcile_if_due(key)


def _has_new_spec(event: kopf.RawEvent, memo: kopf.Memo) -> bool:
    """Kopf keeps a memo for each object."""
    before, memo.generation = memo.get("generation", 0), event["object"]["metadata"].get("generation")
    return bool(memo.generation != before)


def install(host: Host) -> None:
    host.watch_with_kopf(JOB_FLOW, JOB_TEMPLATE)
    OwnerController(host, JOB_FLOWS, JOB_FLOW, reconciler.reconcile, reads_counters=True)
    lists = host.control(JOB_TEMPLATES, JOB_TEMPLATE, templates.reconcile)

    def on_job(old: Job | None, new: Job | None) -> None:
        before, after = (set(templates.template_keys(job) if job else ()) for job in (old, new))
        for key in before ^ after:
            lists.enqueue(key, status_delay(Lag.REPORT))

    host.listen(JOB, on_job)
