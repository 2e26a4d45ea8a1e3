"""`lahar plan` and `lahar snapshot` against a cluster."""

import json
import subprocess
import sys

import yaml

from tests.e2e.support import commands
from tests.e2e.support.objects import container, job, node, queue, task


def lahar(cluster, *arguments, given=None):
    command = [sys.executable, "-m", "lahar_cli", *map(str, arguments), f"--kubeconfig={cluster.kubeconfig}"]
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def test_a_plan_changes_nothing_and_comes_true(cluster, tmp_path):
    secret = container(cpu=2, env=[{"name": "TOKEN", "value": "hunter2"}])
    cluster.create(node("a", cpu=2), node("b", cpu=2), job("old", task("w", pod={"containers": [secret]})))
    cluster.expect_placed("old", 1)
    new = job("new", task("w", 2))
    asking = ("plan", "-f", "-", "-n", cluster.namespace, "-o", "json")
    (forecast,) = json.loads(lahar(cluster, *asking, given=yaml.safe_dump(new)))
    assert not cluster.get("Job", "new")

    lahar(cluster, "snapshot", saved := tmp_path / "cluster.json")
    assert "hunter2" not in saved.read_text()
    assert json.loads(lahar(cluster, *asking, "--snapshot", saved, given=yaml.safe_dump(new))) == [forecast]

    cluster.create(new)
    assert cluster.expect_placed("new", 2) == forecast["nodes"]


def test_a_plan_refuses_what_only_the_cluster_would(cluster, tmp_path):
    def plan(*objects):
        (tmp_path / "f.yaml").write_text(yaml.safe_dump_all(objects))
        return commands.lahar(cluster, "plan", "-f", tmp_path / "f.yaml")

    cluster.create(node("a"))
    twins = job("twins", task("w", pod={"containers": [container(), container()]}))
    code, out, err = plan(twins)
    assert (code, out, "Duplicate value" in err) == (1, "", True)
    code, out, _ = plan(queue("new"), job("j", task("w"), queue="new"))
    assert (code, "would start now" in out) == (0, True)
