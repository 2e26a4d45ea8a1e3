"""What manifests/install.yaml holds, and its parts as processes."""

import base64
import sys
from pathlib import Path

import yaml

from lahar_sandbox.cluster import free_ports

FILE = Path(__file__).parents[3] / "manifests" / "install.yaml"
NAMESPACE = "lahar-system"
ACCESS_KINDS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def documents(*kinds):
    return [each for each in yaml.load_all(FILE.read_text(), yaml.CSafeLoader) if each["kind"] in kinds]


def start_part(sandbox, name, *arguments, kubeconfig=None):
    """Start `lahar` with these arguments, on loopback. Return the port on which it would serve admission."""
    webhook_port, http_port = free_ports(2)
    sandbox.http_urls[name] = f"http://127.0.0.1:{http_port}"
    ports = ["--listen=127.0.0.1", f"--http-port={http_port}"]
    ports += [] if "--only=operator" in arguments else [f"--webhook-port={webhook_port}"]
    command = [sys.executable, "-m", "lahar_cli", *(each.format(port=webhook_port) for each in arguments), *ports]
    sandbox.processes.start(name, command, {"KUBECONFIG": str(kubeconfig or sandbox.kubeconfig)})
    return webhook_port


def secret_data(certificate):
    parts = {"ca.crt": certificate.authority, "tls.crt": certificate.chain, "tls.key": certificate.key}
    return {key: base64.b64encode(value).decode() for key, value in parts.items()}
