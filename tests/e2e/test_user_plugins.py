"""The example plugins in a running Lahar."""

import os

from tests.e2e.support import commands
from tests.e2e.support.endpoints import metric
from tests.e2e.support.objects import job, node, task
from tests.e2e.support.waiting import eventually
from tests.unit.scheduler.installing import EXAMPLES, install_examples


def test_they_decide_explain_and_are_measured(cluster, tmp_path, monkeypatch):
    conf = (EXAMPLES / "scheduler.yaml").read_text()
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, install_examples(tmp_path))))
    cluster.restart_lahar(conf=conf)
    cluster.create(node("bad", gpu=8, labels={"example.com/link": "degraded"}), job("first", task("w", gpu=8)))
    assert cluster.expect_waiting("first")["cause"] == "Plugin"
    assert "healthy-links" in commands.lahar(cluster, "explain", "first").out
    cluster.create(node("good", gpu=16))
    assert cluster.expect_placed("first", 1) == {"first-w-0": "good"}
    cluster.create(job("second", task("w", gpu=8)))
    assert "has a quota of 8 GPUs" in cluster.expect_waiting("second")["message"]
    assert metric(cluster, "lahar_plugin_seconds_total", plugin="healthy-links") > 0

    cluster.tracebacks_expected = True
    cluster.conf_file.write_text(conf.replace("gpus: 8", "gpus: many"))
    eventually(lambda: cluster.expect_waiting("second")["cause"], equals="PluginError")
    assert metric(cluster, "lahar_plugin_errors_total", plugin="namespace-gpus") >= 1
    assert "plugin namespace-gpus failed" in cluster.log()
