"""The accounts on a real API server."""

import json
from datetime import UTC, date, datetime

from lahar_api.accounts import DAY, NAMESPACE, Entry, Page, document_of
from tests.e2e.support.commands import lahar
from tests.e2e.support.endpoints import metric
from tests.e2e.support.objects import GPU, job, node, pod, queue, task
from tests.e2e.support.records import seconds_held
from tests.e2e.support.waiting import eventually


def test_use_outlives_jobs_and_lahar_and_can_be_replayed(cluster, tmp_path):
    def gpu_seconds():
        return {row["queue"]: round(row.get(GPU, 0) * 3600) for row in lahar(cluster, "usage", "-o", "json").json}

    def ran_for_a_second(name):
        return seconds_held(cluster.get("Pod", name), datetime.now(UTC).timestamp()) >= 1

    cluster.create(node("n", gpu=8), queue("counted"), job("first", task("w", gpu=2), queue="counted"))
    cluster.create(job("second", task("w", gpu=4), queue="counted"), pod("plain"))
    cluster.expect_placed(None, 3)
    eventually(lambda: all(map(ran_for_a_second, cluster.pods())))
    cluster.finish("first-w-0", "plain")
    cluster.expect_phase("first", "Completed")
    first = 2 * seconds_held(cluster.get("Pod", "first-w-0"))
    eventually(lambda: gpu_seconds().get("counted", 0) >= first and "default" in gpu_seconds())
    assert metric(cluster, "lahar_usage_seconds_total", queue_name="counted", resource=GPU) >= first
    eventually(lambda: cluster.log().count('"finished-job"'), equals=2)

    # While nobody leads, the second job ends and both go. And a page has expired.
    cluster.stop_lahar()
    home = cluster.get("Queue", "root")["metadata"]["annotations"][NAMESPACE]
    old = Page(1, date(2020, 1, 1), 0, [Entry("old", cluster.namespace, "user-a", GPU, 3600)], 0, 0)
    for place in (home, cluster.namespace):  # A tenant's copy counts for nothing.
        cluster.create({"apiVersion": "v1", "kind": "ConfigMap"} | document_of(old, place))
    period = lahar(cluster, "usage", "--since=2020-01", "--until=2020-01-01", "--by=day", "-o", "json")
    assert period.json == [{"day": "2020-01-01", GPU: 1}]
    eventually(
        lambda: (
            seconds_held(cluster.get("Pod", "second-w-0"), datetime.now(UTC).timestamp()) * 4 + first
            > gpu_seconds()["counted"]
        )
    )
    cluster.finish("second-w-0")
    total = first + 4 * seconds_held(cluster.get("Pod", "second-w-0"))
    cluster.delete("Job")
    cluster.delete("Pod")
    cluster.restart_lahar()
    eventually(gpu_seconds, equals={"counted": total, "default": 0})
    assert cluster.items("ConfigMap", f"{DAY}=20200101", home) == []

    (log := tmp_path / "lahar.log").write_text(cluster.log())
    size = f"--node-size=cpu=8,memory=64Gi,{GPU}=8"
    figures = json.loads(cluster.lahar("simulate", str(log), "--nodes=1", size, "-o", "json").stdout)
    assert (figures["jobs"] >= 2, figures["never_started"]) == (True, 0)
