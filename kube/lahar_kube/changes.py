"""Changes to the cluster, as data. Reconcilers return them and the writer applies them.

The changes of one list are applied side by side; `After` puts them in order.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from lahar_api.kinds import POD, Kind
from lahar_api.meta import Json, Model, Object, key_of, to_json
from lahar_api.pod import Pod


@dataclass(frozen=True, slots=True)
class Create:
    """Create `body`, whose apiVersion and kind are filled in.

    An object of that name with the same controller (or, like `body`, none) counts as created.
    Anyone else's is left alone, and the write is refused as AlreadyExists.
    """

    kind: Kind[Object]
    body: Json

    @property
    def key(self) -> str:
        metadata = self.body["metadata"]
        return key_of(metadata.get("namespace", ""), metadata["name"])


@dataclass(frozen=True, slots=True)
class DryRun:
    """Have `body` admitted but not stored, and call `on_admitted` with the object as it would have been created."""

    kind: Kind[Object]
    body: Json
    on_admitted: Callable[[Object], None]


@dataclass(frozen=True, slots=True)
class Ensure:
    """Like `Create`, for kinds that are not watched: the object is read first, and its body made only if it is absent.

    If the owner's object exists, `update` gives a merge patch for it. Both functions run in a thread, so may be slow.
    """

    kind: Kind[Object]
    key: str
    owner_uid: str
    body: Callable[[], Json]
    update: Callable[[], Json] | None = None


@dataclass(frozen=True, slots=True)
class Patch:
    """Merge `body` into the target, never into a namesake. A null removes a field; see `difference`."""

    kind: Kind[Object]
    target: Object
    body: Json
    status: bool = False  # Through the status subresource. The body still starts at the top: {"status": ...}.
    if_unchanged: bool = False  # Only if the target still has this resourceVersion.
    strategic: bool = False  # Merges lists such as a pod's conditions by key. Kubernetes' own kinds only.
    in_order: bool = False  # The store learns of it from the watch, so only after all earlier changes to its kind.


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete the target, never a namesake, and in the background what it owns. Succeeds if it is already gone."""

    kind: Kind[Object]
    target: Object
    if_unchanged: bool = False
    foreground: bool = False  # It stays, as being deleted, until what it owns has gone.
    force: bool = False  # A pod goes at once, without its kubelet's word that it has stopped.


@dataclass(frozen=True, slots=True)
class DeleteOwned:
    """Delete the object of this name if there is one and this owner controls it. For kinds that are not watched."""

    kind: Kind[Object]
    key: str
    owner_uid: str


@dataclass(frozen=True, slots=True)
class BindPod:
    kind: ClassVar[Kind[Pod]] = POD
    pod: Pod
    node: str
    annotations: dict[str, str] | None = None  # The API server copies them to the pod.


@dataclass(frozen=True, slots=True)
class ConfirmAlive:
    """Succeeds if a live read finds the target, with its UID and not being deleted. Use it in `After.first`."""

    kind: Kind[Object]
    target: Object


@dataclass(frozen=True, slots=True)
class ConfirmGone:
    """Succeeds if a live read finds no object of this name or, given a UID, none with it. Use it in `After.first`."""

    kind: Kind[Object]
    key: str
    uid: str = ""


@dataclass(frozen=True, slots=True)
class Event:
    """Best effort: repeats are merged, and it never fails."""

    kind: Kind[Object]
    subject: Object
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class After:
    """Apply `then` only once all of `first` has succeeded."""

    first: Sequence["Change"]
    then: Sequence["Change"]


@dataclass(frozen=True, slots=True)
class Prepared:
    """Apply the changes that `prepare` returns. It may wait for other parts of the process, and write on its own."""

    prepare: Callable[[], Awaitable[Sequence["Change"]]]


Request = Create | DryRun | Ensure | Patch | Delete | DeleteOwned | BindPod | ConfirmAlive | ConfirmGone
Change = Request | Event | After | Prepared


def places_a_pod(request: Request) -> bool:
    if isinstance(request, Create):
        return request.kind is POD and bool(request.body.get("spec", {}).get("nodeName"))
    return isinstance(request, BindPod)


def namespace_of(request: Request) -> str:
    match request:
        case Create() | DryRun():
            return str(request.body["metadata"].get("namespace", ""))
        case BindPod():
            return request.pod.metadata.namespace
        case Patch() | Delete() | ConfirmAlive():
            return request.target.metadata.namespace
        case _:
            return request.key.rpartition("/")[0]


def difference(old: Json, new: Json) -> Json:
    """Return the merge patch that turns `old` into `new`; it is empty if they are equal."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        before = old.get(name)
        if before != value:
            both_maps = isinstance(before, dict) and isinstance(value, dict)
            patch[name] = difference(old[name], value) if both_maps else value
    return patch


def status_patch(kind: Kind[Object], target: Object, old: Model, new: Model) -> Patch:
    """The write fails if the target has changed, so a decision taken on an old view has no effect."""
    return Patch(kind, target, {"status": difference(to_json(old), to_json(new))}, status=True, if_unchanged=True)
