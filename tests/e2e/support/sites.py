"""Where the tests run: on a sandbox of their own, or on a cluster that already has Lahar."""

import signal
import ssl
from pathlib import Path

import pytest

from lahar_sandbox.api import Api
from lahar_sandbox.cluster import API_SERVER, CONTROLLER_MANAGER, ETCD, KUBELETS, LAHAR, Sandbox, start_kubelets
from lahar_sandbox.processes import Processes
from lahar_sandbox.programs import PROGRAMS, find_programs
from tests.e2e.support import installation
from tests.e2e.support.waiting import eventually

EXISTING_CLUSTER = "LAHAR_E2E_KUBECONFIG"


class OwnSandbox:
    def __init__(self, folder):
        self.programs = find_programs((*PROGRAMS, "kube-scheduler"))
        self.sandbox = Sandbox(folder, self.programs)
        self.folder, self.processes, self.kubeconfig = folder, self.sandbox.processes, self.sandbox.kubeconfig
        self.conf_file = folder / "conf" / "scheduler.yaml"
        self._lahar_settings = None
        self._api_server_flags = ()

    def start(self):
        self.sandbox.start_control_plane()
        self.sandbox.start_kubelets()
        self.api = self.sandbox.api
        self.api.create(*installation.documents(*installation.ACCESS_KINDS))

    def prepare(self, flags=(), conf=None):
        """Have Lahar run with these settings. It is restarted only if it does not already."""
        unchanged = self._lahar_settings == (flags, conf) and (conf is None or self.conf_file.read_text() == conf)
        if not (unchanged and self.processes.pid(LAHAR)):
            self.restart_lahar(flags, conf)
        # After an outage of the API server it may take a moment.
        eventually(self.sandbox.lahar_is_ready, "Lahar is ready", seconds=60)
        if not self.processes.pid(CONTROLLER_MANAGER):
            self.sandbox.start_controller_manager()
            self.api.discover()

    def restart_lahar(self, flags, conf, stop_with=signal.SIGKILL):
        self.processes.stop(LAHAR, stop_with)
        self._lahar_settings = flags, conf
        if conf is not None:
            self.conf_file.parent.mkdir(exist_ok=True)
            self.conf_file.write_text(conf)
            flags = (*flags, f"--scheduler-conf={self.conf_file}")
        # With no more rights than the chart gives it, so that every test also checks those.
        self.sandbox.start_lahar(f"--service-accounts={installation.NAMESPACE}", *flags)

    def restart_api_server(self, flags):
        self.processes.stop(API_SERVER)
        self._api_server_flags = flags
        self.sandbox.start_api_server(*flags)

    def mend(self, standing):
        """Undo what a test did to the processes: end those that it added, and revive the rest."""
        for name in self.processes.running():
            if name in standing or name == LAHAR:
                self.processes.send(name, signal.SIGCONT)
            else:
                self.processes.stop(name)
        if not self.processes.pid(ETCD):
            self.sandbox.start_etcd()
        if self._api_server_flags or not self.processes.pid(API_SERVER):
            self.restart_api_server(())
        if not self.processes.pid(KUBELETS):
            self.sandbox.start_kubelets()
        if self._lahar_settings and not self.processes.pid(LAHAR):
            self.restart_lahar((), None)


class ExistingCluster:
    """Pods on the nodes that tests add are simulated. Those on its own nodes are left to their kubelets."""

    def __init__(self, folder, kubeconfig):
        self.programs = find_programs(("kubectl",))
        self.folder, self.processes, self.kubeconfig = folder, Processes(folder), Path(kubeconfig).absolute()

    def start(self):
        from kubernetes import client, config

        settings = client.Configuration()
        config.load_kube_config(str(self.kubeconfig), client_configuration=settings)
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        token = next(iter(settings.api_key.values()), "").removeprefix("Bearer ")
        self.api = Api(settings.host, tls, token)
        real = [f"--except-node={node['metadata']['name']}" for node in self.api.items("Node")]
        start_kubelets(self.processes, self.kubeconfig, *real)

    @property
    def sandbox(self):
        pytest.skip(f"it needs control of the cluster's processes, and {EXISTING_CLUSTER} names an existing cluster")

    def prepare(self, flags=(), conf=None):
        if flags or conf:
            self.restart_lahar(flags, conf)

    def restart_lahar(self, *_):
        pytest.skip(f"it restarts or reconfigures Lahar, and {EXISTING_CLUSTER} names an existing cluster")

    def restart_api_server(self, _):
        pytest.skip(f"it restarts the API server, and {EXISTING_CLUSTER} names an existing cluster")

    def mend(self, standing):
        """No test can have touched its processes."""
