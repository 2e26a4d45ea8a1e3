"""A blocking client for any kind of object, for code that sets a cluster up or looks at it step by step."""

import json
import ssl
from typing import Any
from urllib.parse import urlencode

import urllib3

from lahar_api.errors import UserError
from lahar_api.meta import Json

_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}


class Refused(UserError):
    """The API server, or a webhook behind it, turned the request down."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class Api:
    """Kinds go by name, or by name and group: "Job" is Volcano's, and "Job.batch" is that of Kubernetes."""

    def __init__(self, server: str, tls: ssl.SSLContext, token: str, namespace: str = "default") -> None:
        self.server, self.tls, self.token, self.namespace = server, tls, token, namespace
        self._pool = urllib3.PoolManager(ssl_context=tls, retries=False, timeout=30, maxsize=8)
        self._resources: dict[str, tuple[str, str, bool]] = {}

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def text(self, method: str, path: str, body: Any = None, headers: Json | None = None, **query: str) -> str:
        """Raise Refused for an error status, and ConnectionError if there is no answer."""
        try:
            reply = self._pool.request(
                method,
                f"{self.server}{path}{'?' * bool(query)}{urlencode(query)}",
                body=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json", **self.authorization, **(headers or {})},
            )
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"no answer from {self.server}: {error}") from error
        if reply.status >= 400:
            is_status = "json" in reply.headers.get("Content-Type", "")
            raise Refused(reply.status, reply.json()["message"] if is_status else reply.data.decode())
        return reply.data.decode()

    def call(self, method: str, path: str, body: Any = None, headers: Json | None = None, **query: str) -> Json:
        document: Json = json.loads(self.text(method, path, body, headers, **query))
        return document

    def discover(self) -> None:
        """Learn the kinds that are served now."""
        for root in ("/api", "/apis"):
            for group in self.call("GET", root, headers=_DISCOVERY)["items"]:
                name = group["metadata"].get("name", "")
                # The preferred version comes first. A kind that is behind a feature gate may be only in another.
                served = {
                    resource["responseKind"]["kind"]: (version["version"], resource)
                    for version in reversed(group["versions"])
                    for resource in version.get("resources", ())
                }
                for kind, (version, resource) in served.items():
                    prefix = "/".join(filter(None, (root, name, version)))
                    place = prefix, resource["resource"], resource["scope"] == "Namespaced"
                    self._resources[f"{kind}.{name}"] = place
                    if name.endswith("volcano.sh") or (name != "batch" and kind not in self._resources):
                        self._resources[kind] = place

    def serves(self, kind: str) -> bool:
        return kind in self._resources

    def path(self, kind: str, name: str = "", namespace: str = "") -> str:
        """The name may end in a subresource, as in `train/status`."""
        if not self.serves(kind):
            self.discover()
        prefix, plural, namespaced = self._resources[kind]
        scope = f"/namespaces/{namespace or self.namespace}" if namespaced else ""
        return f"{prefix}{scope}/{plural}/{name}".rstrip("/")

    def create(self, *objects: Json, **query: str) -> Json:
        """Create in order, refusing unknown fields as kubectl does. Return the last as it was stored."""
        stored: Json = {}
        for new in objects:
            kind = f"{new['kind']}.{new['apiVersion'].rpartition('/')[0]}"
            path = self.path(kind, namespace=new["metadata"].get("namespace", ""))
            stored = self.call("POST", path, new, None, **{"fieldValidation": "Strict", **query})
        return stored

    def get(self, kind: str, name: str, namespace: str = "") -> Json:
        """Return the object, or an empty one if there is none."""
        try:
            return self.call("GET", self.path(kind, name, namespace))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return {}

    def items(self, kind: str, labels: str = "", namespace: str = "") -> list[Json]:
        return list(self.call("GET", self.path(kind, namespace=namespace), labelSelector=labels)["items"])

    def patch(self, kind: str, name: str, change: Json | list[Json], namespace: str = "") -> Json:
        """A list is a JSON patch, and a mapping a merge patch."""
        headers = {"Content-Type": f"application/{'json' if isinstance(change, list) else 'merge'}-patch+json"}
        return self.call("PATCH", self.path(kind, name, namespace), change, headers)

    def delete(self, kind: str, name: str = "", namespace: str = "", **options: Any) -> None:
        """Without a name, delete all of the kind. Keywords are fields of DeleteOptions."""
        self.text("DELETE", self.path(kind, name, namespace), {"propagationPolicy": "Background", **options})
