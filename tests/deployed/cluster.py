"""A cluster of one node with all of Kubernetes: every admission plugin and controller, kube-proxy and CoreDNS."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lahar_sandbox.api import Refused
from lahar_sandbox.cluster import API_SERVER, CONTROLLER_MANAGER, ETCD, Sandbox
from lahar_sandbox.programs import find_programs, install_programs
from tests.containers import namespaces
from tests.containers.namespaces import BRIDGE, NODE_IP, POD_NETWORK, run
from tests.containers.node import NODE, ctr, start_node, wait_for_node
from tests.deployed.images import ARCHIVES
from tests.e2e.support.waiting import eventually

_SERVICE_NETWORK, _API_PORT = "10.96.0.0/16", 6443
# Answers are kept for as long as with kubeadm, so a pod that was made again may have a stale address at first.
_COREFILE = """
cluster.local in-addr.arpa {{
    bind {address}
    errors
    kubernetes {{
        kubeconfig {kubeconfig} {context}
        ttl 30
    }}
    cache 30
}}
"""
_KUBELET = {
    # For the logs. Nothing outside the network namespace can reach it.
    "enableServer": True,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}
# By default, kube-proxy would also resize the whole machine's table of connections.
_KUBE_PROXY = ("--proxy-mode=iptables", "--conntrack-max-per-core=0", "--oom-score-adj=0")


def obstacle():
    """Say why Lahar cannot be built and deployed on this machine, if it cannot."""
    causes = [namespaces.obstacle()]
    if missing := [tool for tool in ("buildah", "debootstrap", "iptables") if not shutil.which(tool)]:
        causes.append(f"{', '.join(missing)} not found: install the Debian packages of those names")
    return "; ".join(filter(None, causes))


def programs():
    kubernetes = find_programs((*namespaces.NEEDED_PROGRAMS, "kube-scheduler", "kube-proxy"))
    return kubernetes | install_programs("coredns", ("coredns",), ("coredns",))


class WholeCluster(Sandbox):
    def __init__(self, folder):
        super().__init__(folder, programs())
        self.server = f"https://{NODE_IP}:{_API_PORT}"

    def start(self):
        self.start_control_plane()
        start_node(self, "overlayfs", **_KUBELET)
        keys = [f"--root-ca-file={self.certificate}", "--service-account-private-key-file=service-accounts.key"]
        self._start_client(CONTROLLER_MANAGER, "--leader-elect=false", "--secure-port=0", *keys)
        self.start_kube_scheduler()
        run("ip", "route", "add", _SERVICE_NETWORK, "dev", BRIDGE)
        self._start_client("kube-proxy", f"--hostname-override={NODE}", f"--cluster-cidr={POD_NETWORK}", *_KUBE_PROXY)
        corefile = _COREFILE.format(
            address=NODE_IP, kubeconfig=json.dumps(str(self.kubeconfig)), context="lahar-sandbox"
        )
        (self.folder / "Corefile").write_text(corefile)
        self.processes.start("coredns", [self.programs["coredns"]])
        with ThreadPoolExecutor() as pool:
            list(pool.map(partial(ctr, "images", "import", "--snapshotter=overlayfs"), ARCHIVES))
        wait_for_node(self)
        self.expect_running(CONTROLLER_MANAGER, "kube-scheduler", "kube-proxy", "coredns")

    def start_api_server(self):
        """Unlike the sandbox's, it can be reached from pods, and gives each the token of its service account."""
        flags = [
            "--etcd-servers=unix://etcd:0",
            f"--cert-dir={self.certificate.parent}",
            f"--advertise-address={NODE_IP}",
            f"--secure-port={_API_PORT}",
            f"--service-cluster-ip-range={_SERVICE_NETWORK}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            "--kubelet-preferred-address-types=InternalIP",
        ]
        self.processes.start(API_SERVER, [self.programs[API_SERVER], *flags])
        key = self.certificate.with_suffix(".key")  # It is written after the certificate.
        eventually(lambda: self.expect_running(API_SERVER) or key.exists(), "it has a certificate", seconds=60)
        eventually(self._answers, "the API server is ready", seconds=90)

    def _answers(self):
        self.expect_running(ETCD, API_SERVER)
        try:
            return self.api.text("GET", "/readyz") and self.api.text("GET", "/api/v1/namespaces/default")
        except (ConnectionError, Refused):
            return False

    def _start_client(self, name, *flags):
        self.processes.start(name, [self.programs[name], f"--kubeconfig={self.kubeconfig}", *flags])
