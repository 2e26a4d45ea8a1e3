"""Plugs the reconcilers of CronJobs, JobFlows and JobTemplates in, and decides what enqueues their keys."""

from collections.abc import Callable, Sequence

from lahar_api.job import Job
from lahar_api.jobflow import FINAL_PHASES, JobTemplate
from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW, JOB_TEMPLATE, Kind
from lahar_api.meta import Object, key_of
from lahar_kube.store import Index
from lahar_operator.reconciling import Context, Host, Outcome
from lahar_operator.workflows import cronjobs, flows, templates
from lahar_operator.workflows.records import is_awaited

# How long a change that only moves counters or lists may wait for others.
REPORT_SECONDS = 0.5

_BY_TEMPLATE = Index(
    JOB_FLOW,
    lambda flow: (
        key_of(flow.metadata.namespace, step.name)
        for step in flow.spec.flows
        if flow.status.state.phase not in FINAL_PHASES
    ),
)


def install(host: Host) -> None:
    _Owners(host, CRON_JOB, cronjobs.reconcile, reads_counters=False)
    owners = _Owners(host, JOB_FLOW, flows.reconcile, reads_counters=True)
    lists = host.control(JOB_TEMPLATE.plural, JOB_TEMPLATE, templates.reconcile)

    def on_template(old: JobTemplate | None, new: JobTemplate | None) -> None:
        if new and not (old and old.spec == new.spec):
            for flow in host.store.find(_BY_TEMPLATE, new.key):
                owners.enqueue(flow.key)

    def on_job(old: Job | None, new: Job | None) -> None:
        before, after = (set(templates.template_keys(job) if job else ()) for job in (old, new))
        for key in before ^ after:
            lists.enqueue(key, REPORT_SECONDS)

    host.listen(JOB_TEMPLATE, on_template)
    host.listen(JOB, on_job)


class _Owners:
    """Runs the reconciler of a kind that owns Jobs."""

    def __init__(
        self,
        host: Host,
        kind: Kind[Object],
        reconcile: Callable[[str, Context, Sequence[Job]], Outcome],
        reads_counters: bool,
    ) -> None:
        self._kind = kind
        self._reconcile = reconcile
        self._reads_counters = reads_counters
        # By owner: finished Jobs that are gone, until its status is known to have them.
        self._departed: dict[str, list[Job]] = {}
        self.enqueue = host.control(kind.plural, kind, self._run).enqueue
        host.listen(JOB, self._on_job)

    def _run(self, key: str, context: Context) -> Outcome:
        if departed := [job for job in self._departed.pop(key, ()) if is_awaited(job, context.store)]:
            self._departed[key] = departed  # The write may fail.
        return self._reconcile(key, context, departed)

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        before, after = self._kind.controller_key(old), self._kind.controller_key(new)
        if old and before and new is None and old.finished:
            self._departed.setdefault(before, []).append(old)
        if old and new and before == after and old.status.state.phase == new.status.state.phase:
            if after and self._reads_counters:
                self.enqueue(after, REPORT_SECONDS)
            return
        for key in filter(None, (before, after)):
            self.enqueue(key)
