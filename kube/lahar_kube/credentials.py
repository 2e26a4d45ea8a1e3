"""Where the API server is and who we are to it, from a kubeconfig or the pod's service account."""

import asyncio
import ipaddress
import os
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from lahar_api.errors import UserError
from lahar_api.meta import Json
from lahar_api.yaml_text import yaml_document

SERVICE_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
RECHECK_SECONDS = 10.0


class Credentials:
    """Raises UserError if there are none. Without arguments it follows KUBECONFIG, as kubectl does."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._paths = kubeconfig or os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())
        self._context = context
        # A pod's service account must not stand in for a cluster that was asked for by name.
        self._may_use_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or context)
        self._lock = asyncio.Lock()
        self._load()
        self.server: str = self._configuration.host.rstrip("/")
        self.server_name: str | None = self._configuration.tls_server_name

    @property
    def proxy(self) -> str | None:
        """The kubeconfig's proxy-url, or else the environment's, which spares loopback and NO_PROXY as kubectl does."""
        from kubernetes.client.rest import should_bypass_proxies

        proxies = getproxies()
        direct = self.on_loopback or should_bypass_proxies(self.server, proxies.get("no", ""))
        return self._configuration.proxy or (None if direct else proxies.get(urlsplit(self.server).scheme))

    @property
    def on_loopback(self) -> bool:
        host = urlsplit(self.server).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    async def authorization(self) -> str | None:
        """Return the Authorization header, renewed if it has expired."""
        if time.monotonic() >= self._recheck_at:
            async with self._lock:
                if time.monotonic() >= self._recheck_at:
                    await asyncio.to_thread(self._renew)  # It may run a credential plugin.
        return self._header

    async def rejected(self) -> None:
        """Read the credentials afresh after a 401: they may have been replaced before they expired."""
        async with self._lock:
            if time.monotonic() >= self._loaded_at + 1:
                await asyncio.to_thread(self._load)

    def _load(self) -> None:
        from kubernetes import client, config  # Slow to import.

        self._loaded_at = time.monotonic()
        configuration = client.Configuration(proxy="")
        source = f"the kubeconfig {self._paths}"
        try:
            if files := _read_files(self._paths):
                loader = config.kube_config.KubeConfigLoader(_merged(files), self._context, config_base_path=None)
                loader.load_and_set(configuration)
                # If the current context changes later, another cluster's token must not be sent to this one.
                self._context, self._may_use_pod = loader.current_context["name"], False
                self.namespace: str = loader.current_context["context"].get("namespace") or "default"
            elif self._may_use_pod:
                source = "the pod's service account"
                config.load_incluster_config(configuration)
                self.namespace = SERVICE_ACCOUNT_NAMESPACE.read_text().strip()
            else:
                raise UserError(f"no kubeconfig at {self._paths}: set KUBECONFIG, or start a sandbox with `lahar up`")
            self.tls = _tls_context(configuration)
        except UserError:
            raise
        except Exception as error:  # The loader lets through whatever a malformed file happens to cause.
            raise UserError(f"cannot use {source}: {error}") from error
        if urlsplit(configuration.host).scheme not in ("http", "https"):
            raise UserError(f"cannot use the kubeconfig {self._paths}: server {configuration.host!r} is not a URL")
        self._configuration = configuration
        self._renew()

    def _renew(self) -> None:
        self._header: str | None = self._configuration.auth_settings().get("BearerToken", {}).get("value")
        self._recheck_at = time.monotonic() + RECHECK_SECONDS


def _read_files(paths: str) -> dict[Path, Json]:
    """A file that is missing or empty is passed over, as kubectl does."""
    files = (Path(path).expanduser() for path in paths.split(os.pathsep) if path)
    read = {file: yaml_document(file.read_bytes(), has_secrets=True) for file in files if file.exists()}
    return {file: content for file, content in read.items() if content}


def _merged(files: dict[Path, Json]) -> Json:
    """The first file to set a thing holds. The library's own merger would take the last file's current context."""
    from kubernetes.config.kube_config import ConfigNode

    merged: Json = {
        "current-context": next(filter(None, (each.get("current-context") for each in files.values())), None)
    }
    for section in ("clusters", "contexts", "users"):
        entries: Json = {}
        for file, content in files.items():
            for entry in content.get(section) or ():
                # The node remembers its file, against which relative paths are resolved.
                entries.setdefault(entry["name"], ConfigNode(f"{section}/{entry['name']}", entry, str(file)))
        merged[section] = list(entries.values())
    return merged


def _tls_context(configuration: Any) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Python 3.13 became stricter than Kubernetes' own clients, and than many clusters' certificates.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not configuration.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context
