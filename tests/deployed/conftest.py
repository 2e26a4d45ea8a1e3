"""One cluster, in which the chart is installed once. See docs/development.md."""

import shutil
from types import SimpleNamespace

import pytest

from lahar_sandbox.cluster import ETCD
from manifests.render import NAMESPACE
from tests.containers import namespaces
from tests.deployed.cluster import WholeCluster, obstacle
from tests.deployed.images import REPOSITORY, TAG
from tests.deployed.release import Release
from tests.e2e.support.cluster import Cluster
from tests.e2e.support.waiting import eventually


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if not namespaces.is_inside():
        pytest.skip(obstacle() or "it needs namespaces of its own: run `make e2e-deployed`")
    folder = tmp_path_factory.mktemp("cluster")
    namespaces.furnish(folder)
    whole = WholeCluster(folder)
    try:
        whole.start()
        site = SimpleNamespace(api=whole.api, kubeconfig=whole.kubeconfig, folder=folder, programs=whole.programs)
        cluster = Cluster(site, "default")
        yield cluster
        # With the logs of Kubernetes' own programs, this is what pytest keeps of a run that failed.
        report = cluster.kubectl("get", "pods,vcjob,events", "--all-namespaces", "--output=wide", check=False)
        (folder / "objects.txt").write_text(report.stdout)
        shutil.copytree("/var/log/pods", folder / "pods")
    finally:
        whole.processes.stop(ETCD)  # The other processes, and the containers, end with the namespaces.
        shutil.rmtree(folder / "etcd", ignore_errors=True)


@pytest.fixture(scope="session")
def installed(cluster):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": restricted}})
    release = Release(cluster)
    release.helm("install", f"--set=image.repository={REPOSITORY},image.tag={TAG}")
    return release


@pytest.fixture
def release(cluster, installed):
    yield installed
    logs = installed.logs()
    print(logs)
    cluster.delete("Job")
    eventually(cluster.pods, "the pods go", equals={}, seconds=90)
    assert "Traceback" not in logs
    assert "forbidden" not in logs.lower()
