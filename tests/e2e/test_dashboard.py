"""`lahar dashboard` on a real API server. The page itself is tested in tests/unit/dashboard."""

import re
import subprocess
import sys
from contextlib import contextmanager

import urllib3
import yaml

from tests.e2e.support.manual import example
from tests.e2e.support.objects import hyper_node, job, node, simulated, task, template
from tests.e2e.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
_FAILING = template(annotations=simulated(run_time="0.1s", exit_code=1), schedulerName="volcano")
FAILING_BATCH_JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "etl"},
    "spec": {"backoffLimit": 0, "template": _FAILING},
}


@contextmanager
def dashboard(kubeconfig, *flags):
    """Yield a function that returns what the page would be sent."""
    command = [sys.executable, "-m", "lahar_cli", "dashboard", f"--kubeconfig={kubeconfig}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            yield lambda **choice: urllib3.request("GET", f"{address}state", fields=choice).json()
        finally:
            process.terminate()


def namespace_reader(cluster, folder):
    """Return the kubeconfig of someone who may list jobs, PodGroups and pods in the test's namespace, and no more."""
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "reader"}}
    rule = {"apiGroups": ["*"], "resources": ["jobs", "podgroups", "pods"], "verbs": ["list"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": cluster.namespace}],
    }
    cluster.create(
        head | {"apiVersion": "v1", "kind": "ServiceAccount"},
        head | {"kind": "Role", "rules": [rule]},
        head | {"kind": "RoleBinding"} | binding,
    )
    token = cluster.call("POST", cluster.path("ServiceAccount", "reader/token"), {})["status"]["token"]
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = {"token": token}
    kubeconfig["contexts"][0]["context"]["namespace"] = cluster.namespace
    (path := folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    return path


def reasons(look):
    return {row["name"]: row["message"] for row in look()["jobs"]["rows"] if row["standing"] == "waiting"}


def test_the_dashboard_follows_the_cluster_with_the_rights_that_it_has(cluster, tmp_path):
    reader = namespace_reader(cluster, tmp_path)
    cluster.create(node("a"), hyper_node("rack", 1, "a"))
    small = f"Job/{cluster.namespace}/small"
    flags = example("start/dashboard.md").removeprefix("lahar dashboard ").split()
    with dashboard(cluster.kubeconfig, *flags) as admin, dashboard(reader) as tenant:
        cluster.create(job("small", task("w", 2)), job("large", task("w", cpu=9)))
        cluster.expect_phase("small", "Running")
        waiting = {"large": cluster.expect_waiting("large")["message"]}
        for look in admin, tenant:
            eventually(lambda look=look: reasons(look), "the scheduler's reason", equals=waiting)
            eventually(lambda look=look: look(job=small)["job"]["nodes"], "its nodes", equals={"a": 2})
        assert admin()["map"]["racks"][0]["used"] == 2000
        eventually(lambda: "Scheduled" in [each["reason"] for each in admin(job=small)["job"]["events"]], "events")
        assert [rack["name"] for rack in admin()["map"]["racks"]] == ["rack"]
        assert {"root", "default"} <= {queue["name"] for queue in admin()["queues"]["rows"]}
        assert (admin()["link"], admin()["jobs"]["notes"], admin()["map"]["notes"]) == ("Live", [], [])
        assert (tenant()["link"], tenant()["map"]["gap"]) == ("Polling", "You may not list nodes.")
        eventually(lambda: "days" in admin(view="usage")["usage"], "the accounts are read")

        cluster.create(FAILING_BATCH_JOB)
        eventually(
            lambda: [(row["name"], row["phase"], row["cause"]) for row in admin(search="etl")["jobs"]["rows"]],
            "a Kubernetes Job",
            equals=[("etl", "Failed", "BackoffLimitExceeded")],
        )

        refused = cluster.lahar("dashboard", f"--kubeconfig={reader}", "-A", check=False)
        assert refused.returncode == 1
        assert refused.stderr.startswith("lahar: you lack a right")

        assert not admin()["problem"]
        cluster.stop_api_server()
        eventually(lambda: admin()["problem"], "that the cluster is lost")
        assert reasons(admin) == waiting
