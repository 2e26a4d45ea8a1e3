"""What manifests/install.yaml holds, and its parts as processes."""

import base64
import socket
import sys
from pathlib import Path

import yaml

from lahar_sandbox.cluster import free_ports

FILE = Path(__file__).parents[3] / "manifests" / "install.yaml"
NAMESPACE = "lahar-system"
ACCESS_KINDS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "FlowSchema")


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


def start_container(cluster, part, name, *flags):
    folder = cluster.sandbox.folder
    spec = cluster.get("Deployment", f"lahar-{part}", NAMESPACE)["spec"]["template"]["spec"]
    for file, text in cluster.get("ConfigMap", "lahar", NAMESPACE)["data"].items():
        (folder / file).write_text(text)
    token = cluster.call("POST", cluster.path("ServiceAccount", f"{spec['serviceAccountName']}/token", NAMESPACE), {})
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = {"token": token["status"]["token"]}
    kubeconfig["contexts"][0]["context"]["namespace"] = NAMESPACE
    path = folder / f"{name}.kubeconfig"
    path.write_text(yaml.safe_dump(kubeconfig))
    arguments = [each.replace("/etc/lahar", str(folder)) for each in spec["containers"][0]["args"]]
    return start_part(cluster.sandbox, name, *arguments, *flags, kubeconfig=path)


def service_listener(cluster):
    """The sandbox's Services have loopback addresses. Who may not take port 443 there registers a URL instead."""
    try:
        return socket.create_server((cluster.get("Service", "lahar-webhooks", NAMESPACE)["spec"]["clusterIP"], 443)), []
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
        return listener, [f"--webhook-url=https://127.0.0.1:{listener.getsockname()[1]}"]


def secret_data(certificate):
    parts = {"ca.crt": certificate.authority, "tls.crt": certificate.chain, "tls.key": certificate.key}
    return {key: base64.b64encode(value).decode() for key, value in parts.items()}
