"""One sandbox, whose only node is real. See docs/development.md."""

import shutil
import threading
from types import SimpleNamespace

import pytest

from lahar_sandbox.cluster import CONTROLLERS, Sandbox
from lahar_sandbox.programs import find_programs
from tests.containers import namespaces
from tests.containers.names import NameServer
from tests.containers.node import start_node, wait_for_node
from tests.e2e.support.cluster import Cluster
from tests.e2e.support.objects import scheduler_conf
from tests.e2e.support.waiting import eventually

_CONF = scheduler_conf("enqueue, allocate, preempt, backfill", ["priority", "gang"], ["predicates", "nodeorder"])


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if not namespaces.is_inside():
        pytest.skip(namespaces.obstacle() or "it needs namespaces of its own: run `make e2e-containers`")
    folder = tmp_path_factory.mktemp("cluster")
    namespaces.furnish(folder)
    sandbox = Sandbox(folder, find_programs(namespaces.NEEDED_PROGRAMS))
    try:
        sandbox.start_control_plane()
        start_node(sandbox)
        (folder / "scheduler.yaml").write_text(_CONF)
        sandbox.start_lahar("--scheduler-conf=scheduler.yaml")
        sandbox.start_controller_manager(f"{CONTROLLERS},endpointslice")
        wait_for_node(sandbox)
        with NameServer(sandbox.api) as names:
            threading.Thread(target=names.serve_forever, daemon=True).start()
            site = SimpleNamespace(api=sandbox.api, kubeconfig=sandbox.kubeconfig, folder=folder, sandbox=sandbox)
            cluster = Cluster(site, "default")
            yield cluster
            cluster.delete("Job")
            eventually(cluster.pods, "the pods go", equals={}, seconds=60)
            names.shutdown()
        assert "Traceback" not in cluster.log(), cluster.log()
    finally:
        sandbox.processes.stop_all()
        shutil.rmtree(folder / "etcd", ignore_errors=True)
