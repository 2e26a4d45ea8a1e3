"""Runs the handlers of CronJobs and JobFlows over a store. The tests play Kopf and the job controller."""

import asyncio
from collections import defaultdict

import kopf

from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW, JOB_TEMPLATE
from lahar_kube.changes import Create
from lahar_kube.store import Store
from lahar_operator.cronjobs import handlers as cronjobs
from lahar_operator.jobflows import handlers as jobflows
from lahar_operator.reconciling import Context
from tests.unit.operator.jobs.bench import Bench

HANDLERS = {
    CRON_JOB: cronjobs.reconcile_cron_job,
    JOB_FLOW: jobflows.reconcile_flow,
    JOB_TEMPLATE: jobflows.reconcile_template,
}


class Keys:
    def __init__(self, bench, reconcile):
        self.bench, self.reconcile, self.due, self.refusals = bench, reconcile, {}, {}

    def enqueue(self, key, within=0.0):
        self.due[key] = self.bench.now

    def reconcile_if_due(self, key):
        """Left to `settle`, so that a test can arrange several changes first."""


class WorkflowBench(Bench):
    """A key runs only when it has been woken, so a lost wake-up fails a test. Time starts at 08:00:00 UTC."""

    def restart(self):
        self.store, self.controllers = Store(), {}
        self._memos = defaultdict(lambda: kopf.Memo(host=self))
        cronjobs.install(self)
        jobflows.install(self)
        for kind, name in self.documents:
            self._show(kind, name)

    def control(self, name, kind, reconcile):
        keys = self.controllers[name] = Keys(self, reconcile)
        self.store.listen(kind, lambda old, new: keys.enqueue((new or old).key))
        return keys

    def watch_with_kopf(self, *kinds):
        assert set(kinds) <= HANDLERS.keys()

    def _show(self, kind, name):
        if kind in HANDLERS:
            asyncio.run(self._handle(kind, self.get(kind, name)))
        else:
            super()._show(kind, name)

    async def _handle(self, kind, body):
        index = defaultdict(list)
        for flow in self.named(JOB_FLOW).values():
            for template, key in (await jobflows.flows_by_template(flow)).items():
                index[template].append(key)
        memo = self._memos[body["metadata"]["uid"]]
        await HANDLERS[kind](event={"type": "MODIFIED", "object": body}, memo=memo, flows_by_template=index)

    def settle(self, seconds=0):
        self.now += seconds
        for _ in range(100):
            due = [(keys, key) for keys in self.controllers.values() for key, at in keys.due.items() if at <= self.now]
            if not due:
                return self
            for keys, key in due:
                del keys.due[key]
                self._run(keys, key)
        raise AssertionError("the controllers do not come to rest")

    def _run(self, keys, key):
        before = keys.refusals.get(key, [])
        outcome = keys.reconcile(key, Context(self.store, self.now, before))
        self._refusals = keys.refusals[key] = []
        requeue_at = outcome.requeue_at if self._apply(outcome.changes) else self.now + bool(before)
        if requeue_at is not None:
            keys.due.setdefault(key, requeue_at)

    def _write(self, change):
        if not isinstance(change, Create):
            return super()._write(change)
        assert change.body["metadata"]["name"] not in self.jobs
        return bool(self.add(JOB, change.body))

    def move(self, name, phase, **status):
        self.edit(JOB, name, {"status": {"state": {"phase": phase, "lastTransitionTime": self.time()}} | status})
        return self

    @property
    def jobs(self):
        return self.named(JOB)

    @property
    def made(self):
        return [change.body["metadata"]["name"] for change in self.writes if isinstance(change, Create)]

    @property
    def reasons(self):
        return {reason for reason, _ in self.events}
