"""Creates objects, such as those that a file holds."""

from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import quote

import msgspec

from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object, without_nulls
from lahar_client.connection import Connection, in_words
from lahar_client.manifests import Document, ManifestError
from lahar_kube.client import path_of
from lahar_kube.errors import ApiError

T = TypeVar("T", bound=Object)

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


def check_namespaces(documents: Sequence[Document], namespace: str) -> None:
    for document in documents:
        match document.body:
            case {"metadata": {"namespace": str(own)}} if own and own != namespace:
                raise document.error(f"it names the namespace {own}, but -n names {namespace}", "metadata.namespace")


async def create(connection: Connection, kind: Kind[T], body: Json, *, dry_run: bool = False, strict: bool = True) -> T:
    """Unknown fields are refused if `strict`, and else warned of. A copy saved by `kubectl get` makes a new object."""
    metadata = {name: value for name, value in body["metadata"].items() if name not in _SET_BY_THE_SERVER}
    body = {"apiVersion": kind.api_version, "kind": kind.name, **body, "metadata": metadata}
    path = path_of(kind, namespace=metadata.get("namespace") or connection.namespace)
    params = {"fieldValidation": "Strict" if strict else "Warn", "dryRun": "All" if dry_run else ""}
    return msgspec.json.decode(await connection.client.request("POST", path, body, params=params), type=kind.model)


async def create_all(
    connection: Connection,
    documents: Sequence[Document],
    on_created: Callable[[Kind[Object], Object], None],
    *,
    dry_run: bool = False,
    strict: bool = True,
    wording: Callable[[ApiError, str], str] = lambda error, _: in_words(error),
) -> list[ManifestError]:
    """Create in order, and return the refusals: one does not stop the rest. Nothing is made of a malformed file.

    `wording` gets each refusal with the namespace.
    """
    if not documents:
        raise UserError("the files hold no object")
    kinds = [await _kind_of(connection, document) for document in documents]
    refusals = []
    for kind, document in zip(kinds, documents, strict=True):
        try:
            on_created(
                kind, await create(connection, kind, without_nulls(document.body), dry_run=dry_run, strict=strict)
            )
        except ApiError as error:
            if error.transient or (error.status == 404 and not error.absent):
                raise
            namespace = document.body["metadata"].get("namespace") or connection.namespace
            refusals.append(document.error(wording(error, namespace)))
    return refusals


async def _kind_of(connection: Connection, document: Document) -> Kind[Object]:
    match document.body:
        case {"apiVersion": str(version), "kind": str(name), "metadata": dict(metadata)} if document.name:
            if not isinstance(metadata.get("namespace") or "", str):
                raise document.error("metadata.namespace must be text; quote it", "metadata.namespace")
        case _:
            raise document.error("an object needs apiVersion, kind and metadata.name")
    if own := document.own_kind:
        return own
    try:
        path = f"/{'apis' if '/' in version else 'api'}/{quote(version)}"
        served = msgspec.json.decode(await connection.client.request("GET", path)).get("resources", ())
    except ApiError as error:
        if error.status != 404:
            raise
        served = ()
    for resource in served:
        if resource["kind"] == name and "/" not in resource["name"]:
            return Kind(version, name, resource["name"], Object, resource["namespaced"])
    raise document.error(f"the cluster serves no kind {name} in {version}", "kind")
