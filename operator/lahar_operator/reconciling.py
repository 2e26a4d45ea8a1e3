"""What a reconciler is given and what it returns, and how a subject plugs its reconcilers in. No I/O."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from lahar_api.job import Job
from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_api.podgroup import PodGroup
from lahar_kube.changes import Change, Create, Request
from lahar_kube.store import Store

T = TypeVar("T", bound=Object)


@dataclass(frozen=True, slots=True)
class Refusal:
    """A write that the API server turned down, for example with 403 Forbidden, "exceeded quota: ..."."""

    change: Request
    status: int
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Context:
    store: Store  # Holds the result of every write of this key's earlier runs.
    now: float  # Unix seconds.
    refusals: Sequence[Refusal] = ()  # Of this key's last run.
    backpressure: bool = False  # The API server is the limit, so a write that only reports may be deferred.


@dataclass(frozen=True, slots=True)
class Outcome:
    changes: Sequence[Change] = ()
    requeue_at: float | None = None  # Run again at this Unix time, if nothing enqueues the key sooner.
    deferred: bool = False  # A write is left out. Run again once the backpressure is over.


# Also called for a key whose object is gone; never for one that is set aside as malformed.
Reconciler = Callable[[str, Context], Outcome]
# Creates pods of a gang's minimum on their nodes, as far as it can, and returns the keys of those that it has made.
StartDirectly = Callable[[Job, PodGroup, Sequence[Create]], Awaitable[set[str]]]


class Controller(Protocol):
    def enqueue(self, key: str, within: float = 0.0) -> None:
        """Run the reconciler within so many seconds. Entries for one key coalesce, and its runs never overlap."""

    def reconcile_if_due(self, key: str) -> None:
        """For Kopf handlers: run the reconciler here and now, if the key is next in the work queue.

        It does not wait for the writes, during which Kopf would hold back the object's later events.
        """


class Host(Protocol):
    """Each subject has an `install(host)` that calls these. Nothing runs until every kind has been listed.

    Kopf handlers find it in `memo.host`.
    """

    @property
    def store(self) -> Store: ...

    @property
    def scheduler_names(self) -> frozenset[str]: ...

    @property
    def start_directly(self) -> StartDirectly | None:
        """None unless direct start is on."""

    @property
    def controllers(self) -> Mapping[str, Controller]:
        """By the name that `control` was given."""

    def watch(self, *kinds: Kind[Object]) -> None:
        """Keep these kinds in the store."""

    def watch_if_served(self, *kinds: Kind[Object]) -> None:
        """Like `watch`, for kinds that a cluster may lack. They count as empty until their CRD is installed."""

    def watch_with_kopf(self, *kinds: Kind[Object]) -> None:
        """Like `watch`, for kinds whose every event a `kopf.on.event` handler passes to `observe`."""

    def listen(self, kind: Kind[T], listener: Callable[[T | None, T | None], None]) -> None:
        """Watch the kind, and call `listener(old, new)` on each change, those of the first list included."""

    def control(self, name: str, kind: Kind[Object], reconcile: Reconciler, *, follow: bool = True) -> Controller:
        """Run a reconciler over keys of this kind. With `follow`, each change to an object enqueues its key at once.

        After a refusal or an exception the key runs again with back-off; after a conflict, at once.
        """
