"""What dry runs cost and when they are made, on a virtual clock. Real admission is in tests/e2e/test_sending.py."""

import asyncio
import itertools

import pytest

from lahar_api import keys
from lahar_api.kinds import JOB, POD
from lahar_kube.decoding import convert
from lahar_kube.errors import ApiError
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.scheduling import dry_runs
from lahar_operator.scheduling.dry_runs import RENEWAL_SECONDS, DryRuns
from lahar_operator.scheduling.sample_pods import for_any_job
from lahar_scheduler.state.signatures import MetadataKeys, signature_key
from tests.unit.together.clock import Clock


class Bench:
    """Admission adds `pool` as a node selector. It never answers in the namespace "hung"."""

    def __init__(self):
        self.clock, self.store, self.sent, self.told = Clock(), Store(), [], {}
        self.pool, self.error, self._versions = "a", None, itertools.count(1)
        writer = Writer(self._send)
        self.dry_runs = DryRuns(self.store, writer, "volcano", self.told.__setitem__)
        self.store.listen(JOB, self.dry_runs.on_job)
        for loop in (writer.run, *self.dry_runs.loops):
            self.clock.create_task(loop())

    async def _send(self, request):
        self.sent.append(request.body)
        await asyncio.sleep(1e6 if request.body["metadata"]["namespace"] == "hung" else 0.01)
        if self.error:
            raise self.error
        request.on_admitted(convert(POD, {"metadata": {"name": "p"}, "spec": self.admitted(request.body["spec"])}))

    def admitted(self, spec):
        return spec | {"nodeSelector": {"pool": self.pool}}

    def put(self, name, namespace="ns", image="image", phase="Pending", spec=None, **more):
        template = {"spec": {"containers": [{"name": "c", "image": image}], **(spec or {})}}
        metadata = {"name": name, "namespace": namespace, "uid": name, "resourceVersion": str(next(self._versions))}
        tasks = [{"name": "w", "replicas": 1, "template": template}]
        job = convert(
            JOB, {"metadata": metadata, "spec": {"tasks": tasks, **more}, "status": {"state": {"phase": phase}}}
        )
        self.clock.call_soon(self.store.put, JOB, job)
        return job

    def pools(self, seconds=0.1):
        self.clock.advance(seconds)
        return {uid: pods["w"].spec.node_selector["pool"] for uid, pods in self.told.items()}


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    for task in asyncio.all_tasks(bench.clock):
        task.cancel()
    bench.clock.close()


def test_one_dry_run_serves_a_namespaces_jobs_of_one_template(bench):
    for number in range(100):
        bench.put(f"j{number}", plugins={"env": []})
    bench.pools()
    bench.put("late", plugins={"env": []})
    assert (len(bench.pools()), len(bench.sent)) == (101, 1)
    assert "VC_TASK_INDEX" in [variable["name"] for variable in bench.sent[0]["spec"]["containers"][0]["env"]]
    bench.put("other-image", image="other", plugins={"env": []})
    bench.put("other-namespace", namespace="other", plugins={"env": []})
    assert (len(bench.pools()), len(bench.sent)) == (103, 3)
    assert dict(bench.dry_runs.answers()) == bench.told


def test_a_job_sees_a_later_change_to_admission_only_while_it_waits(bench):
    bench.put("j")
    assert bench.pools() == {"j": "a"}
    bench.pool = "b"
    assert bench.pools(RENEWAL_SECONDS) == {"j": "b"}
    bench.put("j", phase="Running")
    bench.pool = "c"
    assert (bench.pools(10 * RENEWAL_SECONDS), len(bench.sent)) == ({"j": "b"}, 2)
    bench.put("j", phase="Restarting")
    assert bench.pools() == {"j": "c"}


def test_a_refusal_is_soon_tried_again_and_takes_no_answer_away(bench):
    refusal = bench.error = ApiError(403, "Forbidden", 'RuntimeClass "gpu" not found')
    bench.put("j")
    assert bench.pools() == {}
    bench.error = None
    assert bench.pools(1) == {"j": "a"}
    bench.error = refusal
    assert bench.pools(10 * RENEWAL_SECONDS) == {"j": "a"}
    assert len(bench.sent) < 25


def test_a_pod_that_exists_answers_where_a_webhook_takes_no_dry_run(bench):
    bench.error = ApiError(400, "BadRequest", 'admission webhook "w" does not support dry run')
    metadata = JOB.metadata_under(bench.put("j"), "j-w-0") | {"uid": "p", "labels": {keys.TASK_NAME: "w"}}
    bench.store.put(POD, convert(POD, {"metadata": metadata, "spec": bench.admitted({"nodeName": "n1"})}))
    assert bench.pools() == {"j": "a"}
    assert bench.told["j"]["w"].spec.node_name == ""


def test_a_namespace_that_hangs_has_one_dry_run_under_way_and_delays_no_other(bench):
    for number in range(40):
        bench.put(f"h{number}", namespace="hung", image=str(number))
    bench.put("j")
    assert (bench.pools(), len(bench.sent)) == ({"j": "a"}, 2)


def test_only_the_latest_templates_outlive_their_jobs(bench, monkeypatch):
    monkeypatch.setattr(dry_runs, "UNUSED_TEMPLATES", 1)
    for name in ("old", "new"):
        bench.put(name, image=name)
        bench.pools()
        bench.put(name, image=name, phase="Completed")
    bench.pools()
    assert list(bench.dry_runs.answers()) == []
    for name, sent in (("new", 2), ("old", 3)):
        bench.put(f"{name}-again", image=name)
        assert (f"{name}-again" in bench.pools(), len(bench.sent)) == (True, sent)


def test_what_admission_adds_about_one_job_is_not_passed_to_another(bench):
    def spec(*terms):
        return {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": list(terms)}}}

    own = {"topologyKey": "rack", "labelSelector": {}, "matchLabelKeys": [keys.JOB_NAME]}
    merged = own | {"labelSelector": {"matchExpressions": [{"key": keys.JOB_NAME, "operator": "In", "values": ["j"]}]}}
    particular = {"topologyKey": "zone", "labelSelector": {"matchLabels": {keys.JOB_NAME: "j"}}}
    general = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "cache"}}}
    admitted, wanted = (
        convert(POD, {"metadata": {"name": "p"}, "spec": each})
        for each in (spec(merged, particular, general), spec(own, general))
    )
    assert for_any_job(admitted, bench.put("j", spec=spec(own)).spec.tasks[0]).spec == wanted.spec


def test_what_holds_for_any_job_has_the_signature_of_the_pods_to_come(bench):
    task = bench.put("j").spec.tasks[0]
    pod = convert(POD, {"metadata": {"name": "p"}, "spec": task.template["spec"]})
    assert signature_key(for_any_job(pod, task), MetadataKeys()) == signature_key(pod, MetadataKeys())


def test_a_job_of_many_tasks_is_checked_once_and_the_scheduler_is_told_once(bench, monkeypatch):
    checked, told = [], []
    monkeypatch.setattr(dry_runs, "validation_error", checked.append)
    monkeypatch.setattr(bench.dry_runs, "_tell", lambda uid, pods: told.append(len(pods)))
    template = {"spec": {"containers": [{"name": "c", "image": "image"}]}}
    bench.put("j", tasks=[{"name": f"t{number}", "replicas": 1, "template": template} for number in range(20)])
    bench.clock.advance(1)
    assert (len(checked), told) == (1, [20])
