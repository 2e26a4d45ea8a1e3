"""`lahar run` as a process: its endpoints, its refusals, and what it survives."""

import signal

from tests.e2e.support.endpoints import fetch
from tests.e2e.support.objects import job, queue, task
from tests.e2e.support.waiting import eventually


def test_a_second_start_on_a_used_port_is_one_line_and_harms_nothing(cluster):
    port = cluster.http_url.rpartition(":")[2]
    result = cluster.lahar("run", "--local", f"--http-port={port}", check=False)
    assert (result.returncode, result.stderr) == (1, f"lahar: port {port} is in use: choose another with --http-port\n")
    assert cluster.create(queue("still-admitted"))["spec"]["parent"] == "root"


def test_kopf_leaves_no_marks_and_sigterm_is_a_clean_stop(cluster):
    cluster.create(queue("plain"))
    eventually(lambda: cluster.queue_state("plain"), "the queue's state", equals="Open")
    metadata = cluster.get("Queue", "plain")["metadata"]
    assert "finalizers" not in metadata
    assert "kopf" not in str(metadata)
    assert (
        'lahar_writes_total{change="Patch",code="200",resource="queues.scheduling.volcano.sh"}'
        in fetch(cluster, "/metrics")[1]
    )
    assert cluster.stop_lahar(signal.SIGTERM) == 0


def test_it_is_unready_while_the_api_server_is_away_and_finds_what_it_missed(cluster):
    cluster.create(job("broken", task("t")))
    cluster.expect_phase("broken", "Pending")
    # The schema allows this date, and no clock shows it.
    conditions = [{"status": "Pending", "lastTransitionTime": "0000-01-01T00:00:00Z"}]
    cluster.patch("Job", "broken/status", {"status": {"conditions": conditions}})
    set_aside = 'lahar_objects_set_aside{resource="jobs.batch.volcano.sh"} '
    eventually(lambda: cluster.events("broken", "Malformed"), "the job gets an event")
    assert set_aside + "1.0" in fetch(cluster, "/metrics")[1]
    cluster.create(job("sound", task("t")))
    cluster.expect_phase("sound", "Pending")

    cluster.stop_api_server()
    eventually(lambda: fetch(cluster, "/readyz")[0], "/readyz", equals=503)
    assert fetch(cluster, "/healthz") == (200, "ok\n")
    cluster.sandbox.processes.send("lahar", signal.SIGSTOP)
    cluster.restart_api_server()
    cluster.delete("Job", "broken")
    cluster.restart_api_server()  # No watch can be resumed from before this.
    cluster.sandbox.processes.send("lahar", signal.SIGCONT)

    eventually(lambda: fetch(cluster, "/readyz"), "/readyz", equals=(200, "ok\n"))
    eventually(lambda: set_aside + "0.0" in fetch(cluster, "/metrics")[1], "the job is known to be gone")
    cluster.create(queue("after"))
    eventually(lambda: cluster.queue_state("after"), "the queue's state", equals="Open")
