"""The parts of a sandbox. Each can be started, killed and started again by itself."""

import functools
import secrets
import socket
import ssl
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import urllib3
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lahar_api.errors import UserError
from lahar_api.yaml_text import yaml_document
from lahar_sandbox.api import Api, Refused
from lahar_sandbox.processes import Processes

ETCD = "etcd"
API_SERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
KUBE_SCHEDULER = "kube-scheduler"
LAHAR = "lahar"
KUBELETS = "kubelets"

CONTROLLERS = (
    "garbagecollector,namespace,podgc,resourcequota,disruption,clusterrole-aggregation,"
    "deployment,replicaset,statefulset,job,cronjob,ttl-after-finished,"
    "persistentvolume-binder,ephemeral-volume,pv-protection,pvc-protection,resource-claim-controller"
)
# They taint a node that is not ready, and evict its pods. Tests that set taints by hand run without them.
NODE_CONTROLLERS = "node-lifecycle-controller,taint-eviction-controller"
# Simulated nodes send no heartbeats, so the controller must never miss one. An outage sets the Ready condition itself.
_NO_HEARTBEATS = ("--node-monitor-grace-period=87600h", "--node-startup-grace-period=87600h")
_AS_CLIENT = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=5000")
# Sockets in the private folder, since etcd asks for no credentials. It wants their names to look like host:port.
_ETCD_CLIENTS, _ETCD_PEERS = "unix://etcd:0", "unix://etcd:1"
_START_SECONDS = 90


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def start_kubelets(processes: Processes, kubeconfig: Path, *flags: str) -> None:
    processes.start(KUBELETS, [sys.executable, "-m", "lahar_sandbox.kubelets", *flags], {"KUBECONFIG": str(kubeconfig)})


def api_of(folder: Path) -> Api:
    """Return a client of the sandbox in this folder, which another command has started."""
    kubeconfig = yaml_document((folder / "kubeconfig").read_bytes(), has_secrets=True)
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    return Api(cluster["server"], ssl.create_default_context(cafile=cluster["certificate-authority"]), user["token"])


class Sandbox:
    """Everything is kept in one folder. Flags given to a `start_` method follow its own, and so override them."""

    def __init__(self, folder: Path, programs: Mapping[str, str]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self.programs = folder, programs
        self.processes = Processes(folder)
        self.kubeconfig = folder / "kubeconfig"
        self.certificate = folder / "certificates" / "apiserver.crt"
        [self._port] = free_ports(1)
        self.server = f"https://127.0.0.1:{self._port}"
        self._token = secrets.token_hex(24)
        self.http_urls: dict[str, str] = {}  # Where each Lahar serves its health and metrics, by process name.

    @functools.cached_property
    def api(self) -> Api:
        return Api(self.server, ssl.create_default_context(cafile=self.certificate), self._token)

    def start_control_plane(self, *flags: str) -> None:
        self._write_credentials()
        self.start_etcd()
        self.start_api_server(*flags)

    def start_etcd(self) -> None:
        for url in (_ETCD_CLIENTS, _ETCD_PEERS):
            (self.folder / url.removeprefix("unix://")).unlink(missing_ok=True)  # A killed etcd leaves them.
        command = [
            self.programs[ETCD],
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
            f"--initial-advertise-peer-urls={_ETCD_PEERS}",
            f"--initial-cluster=default={_ETCD_PEERS}",
        ]
        self.processes.start(ETCD, command)

    def start_api_server(self, *flags: str) -> None:
        command = [
            self.programs[API_SERVER],
            f"--etcd-servers={_ETCD_CLIENTS}",
            f"--cert-dir={self.certificate.parent}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.1.0.0/16",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            f"--service-account-issuer={self.server}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--allow-privileged=true",
        ]
        self.processes.start(API_SERVER, [*command, *flags])
        self._wait_until(self._api_server_is_ready, API_SERVER, ETCD)

    def start_controller_manager(self, controllers: str = CONTROLLERS, *flags: str) -> None:
        """Start it after Lahar: its garbage collector looks for new CRDs only every 30 s."""
        command = [self.programs[CONTROLLER_MANAGER], f"--kubeconfig={self.kubeconfig}", *_AS_CLIENT]
        self.processes.start(CONTROLLER_MANAGER, [*command, *_NO_HEARTBEATS, f"--controllers={controllers}", *flags])

    def start_kube_scheduler(self, *flags: str) -> None:
        command = [self.programs[KUBE_SCHEDULER], f"--kubeconfig={self.kubeconfig}", *_AS_CLIENT]
        self.processes.start(KUBE_SCHEDULER, [*command, *flags])

    def start_lahar(self, *flags: str, name: str = LAHAR, kubeconfig: Path | None = None, wait: bool = True) -> None:
        """A second one needs a name of its own. Another kubeconfig gives it another identity, or a proxy."""
        webhook_port, http_port = free_ports(2)
        self.http_urls[name] = f"http://127.0.0.1:{http_port}"
        command = [sys.executable, "-m", "lahar_cli", "run", "--local"]
        command += [f"--webhook-port={webhook_port}", f"--http-port={http_port}", *flags]
        self.processes.start(name, command, {"KUBECONFIG": str(kubeconfig or self.kubeconfig)})
        if wait:
            self._wait_until(lambda: self.lahar_is_ready(name), name)

    def start_kubelets(self, *flags: str) -> None:
        start_kubelets(self.processes, self.kubeconfig, *flags)

    def expect_running(self, *names: str) -> None:
        for name in names:
            if not self.processes.pid(name):
                raise UserError(f"{name} stopped: {self.processes.last_words(name)}")

    def lahar_is_ready(self, name: str = LAHAR) -> bool:
        try:
            return urllib3.request("GET", f"{self.http_urls[name]}/readyz", retries=False, timeout=2).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _api_server_is_ready(self) -> bool:
        try:
            # The certificate is written before the port opens.
            socket.create_connection(("127.0.0.1", self._port), timeout=2).close()
            return bool(self.api.text("GET", "/readyz") and self.api.text("GET", "/api/v1/namespaces/default"))
        except (OSError, Refused):
            return False

    def _wait_until(self, ready: Callable[[], bool], name: str, *needed: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            self.expect_running(*needed, name)
            if time.monotonic() > deadline:
                raise UserError(f"{name} is not ready after {_START_SECONDS} s: {self.processes.last_words(name)}")
            time.sleep(0.05)

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        name = "lahar-sandbox"
        cluster = {"server": self.server, "certificate-authority": str(self.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": self._token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": "default"}}],
        }
        files = {
            self.folder / "service-accounts.key": key.decode(),
            self.folder / "tokens.csv": f"{self._token},admin,admin,system:masters\n",
            self.kubeconfig: yaml.safe_dump(kubeconfig),
        }
        for path, text in files.items():
            path.touch(mode=0o600)
            path.write_text(text)
