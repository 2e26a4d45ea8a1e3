"""Sends one change, and feeds the store with the answer. Each is safe to send again after a lost reply."""

import asyncio
from collections.abc import Set
from typing import assert_never

import msgspec

from lahar_api.kinds import POD, Kind
from lahar_api.meta import Json, Object
from lahar_api.pod import Pod
from lahar_kube.changes import (
    BindPod,
    ConfirmAlive,
    ConfirmGone,
    Create,
    Delete,
    DeleteOwned,
    DryRun,
    Ensure,
    Patch,
    Request,
)
from lahar_kube.client import MERGE_PATCH, STRATEGIC_PATCH, Client, path_of, typed
from lahar_kube.decoding import decode
from lahar_kube.errors import ApiError, Outdated
from lahar_kube.store import Store

STATUS_ATTEMPTS = 5
# By default the API server searches each body for unknown fields, to warn of them. Admission has refused those.
_QUICK = {"fieldValidation": "Ignore"}


class _Remains(msgspec.Struct, rename="camel"):
    finalizers: list[str] = []
    deletion_grace_period_seconds: int = 0


class _DeleteReply(msgspec.Struct):
    metadata: _Remains


class Sender:
    def __init__(self, client: Client, store: Store, watched: Set[Kind[Object]]) -> None:
        self._client = client
        self._store = store
        self._watched = watched  # Other kinds stay out of the store: nothing would ever remove them.

    async def send(self, change: Request) -> None:
        """Raise `Outdated` if the change rested on an old view, or another `ApiError` if it failed."""
        match change:
            case BindPod():
                await self._bind(change)
            case Create():
                await self._create(change)
            case DryRun(kind, body, on_admitted):
                on_admitted(await self._client.create(kind, body, params={**_QUICK, "dryRun": "All"}))
            case Patch():
                await self._patch(change)
            case Delete():
                await self._delete(change)
            case Ensure():
                await self._ensure(change)
            case DeleteOwned(kind, key, owner_uid):
                live = await self._refresh(kind, key)
                if live and live.metadata.controller_uid == owner_uid:
                    await self._delete(Delete(kind, live))
            case ConfirmAlive(kind, target):
                live = await self._refresh(kind, target.key)
                if not _is(live, target) or (live and live.metadata.deleting):
                    raise Outdated(f"{kind.name} {target.key} is gone")
            case ConfirmGone(kind, key, uid):
                live = await self._refresh(kind, key)
                if live and uid in ("", live.metadata.uid):
                    raise Outdated(f"{kind.name} {key} exists")
            case _:
                assert_never(change)

    async def _bind(self, change: BindPod) -> None:
        meta = change.pod.metadata
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": meta.name, "uid": meta.uid, "annotations": change.annotations or {}},
            "target": {"kind": "Node", "name": change.node},
        }
        try:
            await self._client.request("POST", f"{path_of(POD, change.pod.key)}/binding", binding, params=_QUICK)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            live = await self._refresh(POD, change.pod.key)
            if not (_is(live, change.pod) and isinstance(live, Pod) and live.spec.node_name == change.node):
                raise Outdated(error.message) from error

    async def _create(self, change: Create) -> None:
        kind, metadata = change.kind, change.body["metadata"]
        path = path_of(kind, namespace=metadata.get("namespace", ""))
        try:
            self._keep(kind, await self._client.request("POST", path, typed(kind, change.body), params=_QUICK))
        except ApiError as error:
            # Admission runs before the name is checked: a quota can refuse the repeat of a create that happened.
            if error.reason not in ("AlreadyExists", "Forbidden") or "name" not in metadata:
                raise
            live = await self._refresh(kind, change.key)
            if live is None and error.reason == "AlreadyExists":
                raise Outdated(error.message) from error
            wanted = next((ref["uid"] for ref in metadata.get("ownerReferences", ()) if ref.get("controller")), "")
            if live is None or live.metadata.deleting or live.metadata.controller_uid != wanted:
                raise

    async def _ensure(self, change: Ensure) -> None:
        kind = change.kind
        live = await self._refresh(kind, change.key)
        if live is None:
            await self._create(Create(kind, await asyncio.to_thread(change.body)))
        elif live.metadata.deleting or live.metadata.controller_uid != change.owner_uid:
            why = "is being deleted" if live.metadata.deleting else "belongs to something else"
            raise ApiError(409, "AlreadyExists", f'{kind.name} "{live.metadata.name}" already exists, and {why}')
        elif change.update:
            await self._patch(Patch(kind, live, await asyncio.to_thread(change.update)))

    async def _patch(self, change: Patch) -> None:
        kind, target = change.kind, change.target
        path = path_of(kind, target.key) + "/status" * change.status
        content_type = STRATEGIC_PATCH if change.strategic else MERGE_PATCH
        # The status subresource of a custom resource ignores a UID, so a version of that very object stands in.
        by_version = change.status and "." in kind.group and not (change.if_unchanged or change.strategic)
        known = self._store.latest(kind, target.key)
        base = known if by_version and known and _is(known, target) else target
        for _ in range(STATUS_ATTEMPTS):
            guard: Json = {"uid": target.metadata.uid} if target.metadata.uid else {}
            if change.if_unchanged or by_version:
                guard["resourceVersion"] = base.metadata.resource_version
            body = {**change.body, "metadata": {**change.body.get("metadata", {}), **guard}}
            try:
                reply = await self._client.request("PATCH", path, body, params=_QUICK, content_type=content_type)
                if not change.in_order:
                    self._keep(kind, reply)
                return
            except ApiError as error:
                if error.status not in (404, 409, 422):
                    raise
                live = await self._refresh(kind, target.key)
                if live is None or not _is(live, target):
                    raise Outdated(f"{kind.name} {target.key} is gone") from error
                if error.status != 409:
                    raise
                if not by_version:
                    break
                base = live
        raise Outdated(f"{kind.name} {target.key} has changed")

    async def _delete(self, change: Delete) -> None:
        kind, target = change.kind, change.target
        version = target.metadata.resource_version if change.if_unchanged else ""
        try:
            reply = await self._client.delete(
                kind,
                target.key,
                uid=target.metadata.uid,
                version=version,
                foreground=change.foreground,
                force=change.force,
            )
        except ApiError as error:
            if error.status == 409:
                if _is(await self._refresh(kind, target.key), target):
                    raise Outdated(error.message) from error
            elif not error.absent:
                raise
        else:
            remains = msgspec.json.decode(reply, type=_DeleteReply).metadata
            if remains.finalizers or remains.deletion_grace_period_seconds:
                self._keep(kind, reply)
                return
        if kind in self._watched:
            self._store.remove(kind, target)

    async def _refresh(self, kind: Kind[Object], key: str) -> Object | None:
        known = self._store.latest(kind, key)  # Taken first: what arrives during the read may be newer than it.
        live = await self._client.read(kind, key)
        if live and kind in self._watched:
            self._store.put(kind, live)
        elif known and not live:
            self._store.remove(kind, known)
        return live

    def _keep(self, kind: Kind[Object], reply: bytes) -> None:
        if kind in self._watched:
            self._store.put(kind, decode(kind, reply))


def _is(live: Object | None, target: Object) -> bool:
    return live is not None and target.metadata.uid in ("", live.metadata.uid)
