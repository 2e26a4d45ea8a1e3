"""The operator under Kopf's own command line, and what becomes of it when Kopf fails."""

import logging
import signal
import traceback
from collections import Counter

import aiohttp
import pytest
import urllib3
from kopf.testing import KopfRunner
from yarl import URL

from lahar_kube.connections import Connections
from lahar_operator.jobs import controller
from lahar_sandbox.cluster import free_ports
from tests.e2e.chaos.proxy import Proxy
from tests.e2e.support.endpoints import metric
from tests.e2e.support.installation import start_part
from tests.e2e.support.objects import command, job, node, queue, task
from tests.e2e.support.waiting import eventually

RUN = ["run", "--module=lahar_operator.handlers"]


@pytest.fixture(autouse=True)
def _own_logging(monkeypatch):
    """Kopf's command line sets up the logging of the process that it runs in."""
    root, level = logging.getLogger(), logging.getLogger().level
    monkeypatch.setattr(root, "handlers", [])
    yield
    root.setLevel(level)


@pytest.fixture
def lists(monkeypatch):
    """Counts by path the lists that this process begins, Kopf's and the informers' alike."""
    counts = Counter()

    def count_in(owner, name, url_of):
        send = getattr(owner, name)

        def counting(*args):
            if "limit" in (url := url_of(*args)).query and "continue" not in url.query:
                counts[url.path] += 1
            return send(*args)

        monkeypatch.setattr(owner, name, counting)

    count_in(aiohttp.ClientRequest, "send", lambda request, _: request.url)
    count_in(Connections, "request", lambda _, method, target, *rest: URL(target))
    return counts


@pytest.fixture
def callers(monkeypatch):
    """The functions that were on the stack whenever the job reconciler ran."""
    names, reconcile = set(), controller.reconcile

    def noting(*args, **kwargs):
        names.update(frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
        return reconcile(*args, **kwargs)

    monkeypatch.setattr(controller, "reconcile", noting)
    return names


def stop_lahar_and_its_admission(cluster):
    """Its next start registers the webhooks again."""
    cluster.stop_lahar()
    cluster.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")


def test_kopf_run_starts_the_operator_and_lists_each_kind_once(cluster, lists, callers):
    cluster.create(node("n"), queue("team"))
    stop_lahar_and_its_admission(cluster)
    [port] = free_ports(1)
    health = f"http://127.0.0.1:{port}/healthz"

    arguments = [*RUN, "--all-namespaces", f"--liveness={health}"]
    with KopfRunner(arguments, env={"KUBECONFIG": str(cluster.kubeconfig)}, timeout=20) as runner:
        train = cluster.create(job("train", task("w", 2)))
        cluster.expect_placed("train", 2)
        assert urllib3.request("GET", health).json() == {"operator": "leading"}
        cluster.create(command("RestartJob", train), command("CloseQueue", cluster.get("Queue", "team")))
        eventually(lambda: cluster.status("Job", "train").get("retryCount"), "the job restarts", equals=1)
        eventually(lambda: cluster.queue_state("team"), "the queue's state", equals="Closed")
        cluster.create(job("next", task("w")))
        cluster.expect_placed("next", 1)

    assert runner.exit_code == 0
    assert "Traceback" not in runner.output
    assert {"/apis/batch.volcano.sh/v1alpha1/jobs", "/api/v1/pods"} < lists.keys()
    assert {"reconcile_job", "restart_or_stop_job"} & callers
    assert set(lists.values()) == {1}
    assert "kopf" not in str(cluster.get("Job", "train")["metadata"])
    holder = cluster.kubectl("get", "lease", "lahar", "--namespace=default", "-o=jsonpath={.spec.holderIdentity}")
    assert holder.stdout == ""  # The clean-up handler has handed the Lease over.


def test_kopf_waits_for_its_kinds_and_is_started_again_after_an_error_in_a_watch(cluster):
    sandbox, name = cluster.sandbox, "lahar-alone"
    cluster.tracebacks_expected = True
    stop_lahar_and_its_admission(cluster)
    with Proxy(sandbox, seed=0) as proxy:
        proxy.hidden_group = "bus.volcano.sh"
        start_part(sandbox, name, "run", "--only=operator", "--no-leader-elect", kubeconfig=proxy.kubeconfig)
        eventually(lambda: "its CRD is not installed" in cluster.log(), "the log names what is missing")
        proxy.hidden_group = None
        cluster.create(queue("before"))
        eventually(lambda: cluster.queue_state("before"), "the queue's state", equals="Open")

        def is_restarted():
            proxy.expire_watches(500)
            return "Starting Kopf again" in cluster.log()

        eventually(is_restarted, "Kopf is started again")
        cluster.create(queue("after"))
        eventually(lambda: cluster.queue_state("after"), "the queue's state", equals="Open")
        assert "Error in the watch-stream" in cluster.log()
        assert metric(cluster, "lahar_lists_total", name, resource="pods") == 1
        assert sandbox.processes.stop(name, signal.SIGTERM) == 0


def test_kopf_run_for_one_namespace_is_refused():
    with KopfRunner([*RUN, "--namespace=team"], reraise=False, timeout=20) as runner:
        runner.future.result(20)
    assert runner.exit_code == 1
    assert "run it with --all-namespaces" in runner.output
