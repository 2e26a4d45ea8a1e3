"""Two operators and one Lease."""

import signal

from tests.e2e.support.endpoints import metric
from tests.e2e.support.objects import job, node, task
from tests.e2e.support.waiting import eventually, steadily

SHORT_LEASE = ("--leader-elect", "--lease-seconds=5")


def leads(cluster, process):
    return metric(cluster, "lahar_leader", process) == 1 and cluster.sandbox.lahar_is_ready(process)


def test_a_standby_takes_over_from_a_frozen_leader_and_from_one_that_stops(cluster):
    sandbox = cluster.sandbox
    cluster.stop_lahar()
    cluster.create(node("n"))
    sandbox.start_lahar(*SHORT_LEASE, name="lahar-a")
    eventually(lambda: leads(cluster, "lahar-a"), "the first leads")
    sandbox.start_lahar("--leader-elect", "--lease-seconds=600", name="lahar-b")
    cluster.create(job("first", task("t")))
    cluster.expect_placed("first", 1)
    assert metric(cluster, "lahar_writes_total", "lahar-b") is None

    # The frozen leader will wake to a wrong counter, which it would mend at once. Nobody else can by then.
    sandbox.processes.send("lahar-a", signal.SIGSTOP)
    eventually(lambda: leads(cluster, "lahar-b"), "the standby leads")
    sandbox.processes.send("lahar-b", signal.SIGSTOP)
    cluster.delete("Job", "first")
    cluster.patch("Queue", "default/status", {"status": {"running": 99}})
    sandbox.processes.send("lahar-a", signal.SIGCONT)
    eventually(lambda: not sandbox.processes.pid("lahar-a"), "the old leader exits")
    assert sandbox.processes.stop("lahar-a") == 1
    assert "lost the Lease" in sandbox.processes.last_words("lahar-a")
    steadily(lambda: cluster.status("Queue", "default")["running"], "it wrote nothing", equals=99, seconds=0.3)
    sandbox.processes.send("lahar-b", signal.SIGCONT)
    eventually(lambda: cluster.status("Queue", "default").get("running", 0), "the new leader mends it", equals=0)

    sandbox.start_lahar(*SHORT_LEASE, name="lahar-standby")
    assert sandbox.processes.stop("lahar-standby", signal.SIGTERM) == 0
    assert "WARNING" not in sandbox.processes.log("lahar-standby").read_text()

    # This Lease would last ten minutes, so only handing it over can explain the next leader.
    sandbox.start_lahar(*SHORT_LEASE, name="lahar-c")
    assert sandbox.processes.stop("lahar-b", signal.SIGTERM) == 0
    eventually(lambda: leads(cluster, "lahar-c"), "the standby leads")
    cluster.create(job("second", task("t")))
    cluster.expect_placed("second", 1)

    # With no standby, a late renewal costs no restart.
    sandbox.processes.send("lahar-c", signal.SIGSTOP)
    cluster.patch("Queue", "default/status", {"status": {"running": 99}})
    steadily(lambda: cluster.status("Queue", "default")["running"], "it is frozen", equals=99, seconds=3.5)
    sandbox.processes.send("lahar-c", signal.SIGCONT)
    eventually(lambda: cluster.status("Queue", "default").get("running"), "it writes again", equals=1)
    assert sandbox.processes.stop("lahar-c", signal.SIGTERM) == 0
