"""The metrics, and the dashboard and alerts that are built on them."""

import json
import re

import pytest
import yaml

from tests.e2e.support.endpoints import fetch, metric, samples
from tests.e2e.support.installation import FILE
from tests.e2e.support.objects import GPU, job, node, queue, task
from tests.e2e.support.waiting import eventually

MONITORING = FILE.parent / "chart" / "monitoring"


def test_series_tell_of_jobs_and_queues_and_go_with_them(cluster):
    placed_before = metric(cluster, "volcano_e2e_job_scheduling_latency_milliseconds_count")
    cluster.create(node("n", cpu=8, gpu=4), queue("measured", weight=3, capability={"cpu": "6"}))
    cluster.create(job("measured-runs", task("t", 2, gpu=2), queue="measured"))
    cluster.expect_placed("measured-runs", 2)
    cluster.create(job("measured-waits", task("t", 3, gpu=1), queue="measured"))
    cause = cluster.expect_waiting("measured-waits")["cause"]
    runs, waits = (cluster.group_of(name)["metadata"]["name"] for name in ("measured-runs", "measured-waits"))
    ours = {"queue_name": "measured"}
    expected = [
        ("volcano_queue_allocated_milli_cpu", ours, 2000),
        ("volcano_queue_allocated_scalar_resources", ours | {"resource": GPU}, 4000),
        ("volcano_queue_capacity_milli_cpu", ours, 6000),
        ("volcano_queue_weight", ours, 3),
        ("volcano_queue_share", ours, 1),
        ("volcano_job_share", {"job_id": runs, "job_ns": cluster.namespace}, 1),
        ("volcano_unschedule_job_count", {}, 1),
        ("volcano_unschedule_task_count", {"job_id": waits}, 3),
        ("volcano_e2e_job_scheduling_latency_milliseconds_count", {}, placed_before + 1),
        ("volcano_e2e_job_scheduling_duration", {"job_name": waits}, None),
        ("lahar_waiting_jobs", ours | {"cause": cause}, 1),
    ]
    assert [(name, labels, metric(cluster, name, **labels)) for name, labels, _ in expected] == expected
    assert 0 <= metric(cluster, "volcano_e2e_job_scheduling_duration", job_name=runs, queue="measured") < 30_000
    for decision in (f"{runs}: Admitted", f"{runs}: Placed: 2 pods on n", f"{waits}: Waiting: {cause}"):
        assert cluster.log().count(decision) == 1

    cluster.delete("Job")
    eventually(lambda: not cluster.items("PodGroup") and not cluster.pods(), "the jobs are gone", seconds=60)
    cluster.delete("Queue", "measured")
    eventually(lambda: [each for each in samples(cluster) if "measured" in str(each.labels)], equals=[])


@pytest.mark.parametrize("file", ["dashboard.json", "alerts.yaml", "../../../docs/operate/monitoring.md"])
def test_only_metrics_that_exist_are_named(cluster, file):
    text = (MONITORING / file).read_text()
    {"json": json.loads, "yaml": yaml.safe_load, "md": str}[file.rpartition(".")[2]](text)
    existing = set()
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", fetch(cluster, "/metrics")[1], re.MULTILINE):
        existing |= {name, f"{name}_bucket", f"{name}_count", f"{name}_sum"} if kind == "histogram" else {name}
    named = set(re.findall(r"\b(?:lahar|volcano)_\w+[a-z]\b(?!_)", text))
    assert len(named) > 5
    assert named - existing == set()
