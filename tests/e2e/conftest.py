"""One control plane serves all end-to-end tests. See docs/development.md."""

import os
import secrets
import shutil
import signal

import pytest

from tests.e2e.support.cleanup import Baseline
from tests.e2e.support.cluster import Cluster
from tests.e2e.support.sites import EXISTING_CLUSTER, ExistingCluster, OwnSandbox

_SHOWN_LOG_CHARACTERS = 8000


def pytest_configure(config):
    config.addinivalue_line("markers", "lahar(*flags, conf=None): the flags and scheduler configuration to run with")


def pytest_collection_modifyitems(items):
    """Run tests with the same settings together, so that Lahar restarts once for each."""

    def turn(item):
        marker = item.get_closest_marker("lahar")
        return "no_cluster" in item.fixturenames, repr((marker.args, marker.kwargs)) if marker else ""

    items.sort(key=turn)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    cluster = getattr(item, "cluster_under_test", None)
    if report.failed and cluster:
        report.sections.append(("Lahar's log", cluster.log()[-_SHOWN_LOG_CHARACTERS:]))
    return report


class SharedSite:
    """Starts the cluster when a test first needs it."""

    def __init__(self, folders):
        self._folders = folders
        self._site = self.baseline = None

    def get(self):
        if not self._site:
            folder, existing = self._folders.mktemp("cluster"), os.environ.get(EXISTING_CLUSTER)
            self._site = ExistingCluster(folder, existing) if existing else OwnSandbox(folder)
            try:
                self._site.start()
            except BaseException:
                self.close()
                raise
        return self._site

    def close(self):
        if self._site:
            self._site.processes.stop_all()
            shutil.rmtree(self._site.folder / "etcd", ignore_errors=True)
        self._site = self.baseline = None


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, and so leave no process behind.
    shared = SharedSite(tmp_path_factory)
    yield shared
    shared.close()


@pytest.fixture
def cluster(shared_site, request):
    """Lahar on a cluster with no nodes, only the built-in queues, and a fresh namespace."""
    site = shared_site.get()
    request.node.cluster_under_test = cluster = Cluster(site, f"test-{secrets.token_hex(4)}")
    marker = request.node.get_closest_marker("lahar")
    site.prepare(marker.args if marker else (), **(marker.kwargs if marker else {}))
    shared_site.baseline = shared_site.baseline or Baseline(site.api)
    standing = site.processes.running()
    cluster.add_namespace()
    yield cluster
    try:
        site.mend(standing)
        shared_site.baseline.restore()
    except BaseException:
        shared_site.close()  # The next test gets a new cluster, rather than this one's remains.
        raise
    _expect_no_traceback(cluster)


@pytest.fixture
def control_plane(shared_site, request):
    """Like `cluster`, for tests that need only Kubernetes: Lahar may or may not run, and only the namespace goes."""
    site = shared_site.get()
    request.node.cluster_under_test = cluster = Cluster(site, f"test-{secrets.token_hex(4)}")
    standing = site.processes.running()
    cluster.add_namespace()
    yield cluster
    site.mend(standing)
    cluster.delete("Namespace", cluster.namespace)
    cluster.delete("Pod", gracePeriodSeconds=0)
    _expect_no_traceback(cluster)


@pytest.fixture
def no_cluster(shared_site):
    """For tests that start a control plane themselves. They run last, once the shared one is gone."""
    if os.environ.get(EXISTING_CLUSTER):
        pytest.skip(f"it starts a sandbox, and {EXISTING_CLUSTER} names an existing cluster")
    shared_site.close()


@pytest.fixture
def empty(no_cluster, tmp_path, request):
    """A control plane of the test's own, with no Lahar."""
    site = OwnSandbox(tmp_path)
    try:
        site.sandbox.start_control_plane()
        site.sandbox.start_kubelets()
        site.api = site.sandbox.api
        request.node.cluster_under_test = cluster = Cluster(site, "team")
        cluster.add_namespace()
        yield cluster
    finally:
        site.processes.stop_all()


def _expect_no_traceback(cluster):
    _, found, rest = cluster.log().partition("Traceback (most recent call last)")
    if found and not cluster.tracebacks_expected:
        pytest.fail(f"the log gained a traceback:\n{found}{rest[:_SHOWN_LOG_CHARACTERS]}", pytrace=False)
