"""What is known of the cluster: typed objects by kind and key. It does no I/O.

Watches and the replies to our own writes both feed it, in any order. It never goes back to an older version of
an object and never revives a deleted one, so a write shows at once however far the watch lags.
"""

import logging
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Set
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from msgspec import structs

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.decoding import Malformed
from lahar_kube.internal_errors import error_counter

log = logging.getLogger(__name__)

_ERRORS = error_counter("store")

T = TypeVar("T", bound=Object)

# For each kind. Far more than a watch can lag before the API server drops it.
REMEMBERED_DELETIONS = 20_000


@dataclass(frozen=True, eq=False)
class Index(Generic[T]):
    """A way to find objects. Declare it once, at module level; a store builds it on first use."""

    kind: Kind[T]
    values: Callable[[T], Iterable[str]]


@dataclass
class _Cache:
    objects: dict[str, Any] = field(default_factory=dict)
    set_aside: dict[str, Malformed] = field(default_factory=dict)
    deleted: OrderedDict[str, None] = field(default_factory=OrderedDict)
    assumed: dict[str, dict[str, Any]] = field(default_factory=dict)
    indexes: dict[Index[Any], dict[str, dict[str, Any]]] = field(default_factory=dict)
    listeners: list[Callable[[Any, Any], None]] = field(default_factory=list)
    by_owner: Index[Any] | None = None


def version_of(obj: Object) -> int:
    return int(obj.metadata.resource_version or 0)


def _controller_uid(obj: Object) -> tuple[str, ...]:
    owner = obj.metadata.controller
    return (owner.uid,) if owner else ()


class Store:
    def __init__(self) -> None:
        self._caches: defaultdict[Kind[Any], _Cache] = defaultdict(_Cache)
        self.on_malformed: Callable[[Kind[Object], Malformed], None] = lambda kind, obj: None

    # Reading

    def get(self, kind: Kind[T], key: str) -> T | None:
        """Return the object or, while it is set aside, its last well-formed version if one was seen."""
        return self._caches[kind].objects.get(key)

    def all(self, kind: Kind[T]) -> Collection[T]:
        return self._caches[kind].objects.values()

    def find(self, index: Index[T], value: str) -> Collection[T]:
        cache = self._caches[index.kind]
        if (entries := cache.indexes.get(index)) is None:
            entries = cache.indexes[index] = {}
            for key, obj in cache.objects.items():
                _reindex(index, entries, key, None, obj)
        return entries.get(value, {}).values()

    def owned_by(self, kind: Kind[T], uid: str) -> Collection[T]:
        """Return the objects whose controller has this UID."""
        cache = self._caches[kind]
        cache.by_owner = cache.by_owner or Index(kind, _controller_uid)
        return self.find(cache.by_owner, uid)

    def set_aside(self, kind: Kind[Object], key: str) -> Malformed | None:
        """Return the metadata of an object that exists but cannot be read. It must not be taken for deleted."""
        return self._caches[kind].set_aside.get(key)

    def count_set_aside(self, kind: Kind[Object]) -> int:
        return len(self._caches[kind].set_aside)

    def latest(self, kind: Kind[Object], key: str) -> Object | None:
        """Return the newest version, well-formed or not."""
        cache = self._caches[kind]
        return cache.set_aside.get(key) or cache.objects.get(key)

    def listen(self, kind: Kind[T], listener: Callable[[T | None, T | None], None]) -> None:
        """Call `listener(old, new)` after each change. A namesake arrives as a deletion and then an addition."""
        self._caches[kind].listeners.append(listener)

    # Feeding

    def put(self, kind: Kind[Object], obj: Object) -> None:
        cache, key, uid = self._caches[kind], obj.key, obj.metadata.uid
        if uid in cache.deleted:
            return
        if known := self.latest(kind, key):
            if obj.metadata.resource_version and version_of(obj) <= version_of(known):
                return
            if known.metadata.uid != uid:
                self.remove(kind, known)
        if isinstance(obj, Malformed):
            previous = cache.set_aside.get(key)
            cache.set_aside[key] = obj
            if previous is None or previous.error != obj.error:
                self.on_malformed(kind, obj)
            return
        cache.set_aside.pop(key, None)
        fields = cache.assumed.get(uid)
        self._change(cache, key, structs.replace(obj, **fields) if fields else obj)

    def remove(self, kind: Kind[Object], obj: Object) -> None:
        """Record that the object with this UID is gone for good."""
        cache, key, uid = self._caches[kind], obj.key, obj.metadata.uid
        if uid:
            cache.deleted[uid] = None
            if len(cache.deleted) > REMEMBERED_DELETIONS:
                cache.deleted.popitem(last=False)
        cache.assumed.pop(uid, None)
        known = self.latest(kind, key)
        if known and known.metadata.uid == uid:
            cache.set_aside.pop(key, None)
            if key in cache.objects:
                self._change(cache, key, None)

    def keep_only(self, kind: Kind[Object], keys: Set[str], listed_at: int) -> None:
        """Remove what a whole list lacks, except objects that are newer than the list."""
        cache = self._caches[kind]
        for key in sorted((cache.objects.keys() | cache.set_aside.keys()) - keys):
            known = self.latest(kind, key)
            if known and version_of(known) <= listed_at:
                self.remove(kind, known)

    def assume(self, kind: Kind[Object], obj: Object, **fields: Any) -> None:
        """Show these fields on every version of the object, ahead of their write, until `settle`."""
        cache = self._caches[kind]
        known = cache.objects.get(obj.key)
        if known and known.metadata.uid == obj.metadata.uid:
            cache.assumed[obj.metadata.uid] = fields
            self._change(cache, obj.key, structs.replace(known, **fields))

    def is_assumed(self, kind: Kind[Object], obj: Object) -> bool:
        return obj.metadata.uid in self._caches[kind].assumed

    def settle(self, kind: Kind[Object], obj: Object) -> None:
        self._caches[kind].assumed.pop(obj.metadata.uid, None)

    def _change(self, cache: _Cache, key: str, new: Object | None) -> None:
        old = cache.objects.get(key)
        if new is None:
            del cache.objects[key]
        else:
            cache.objects[key] = new
        for index, entries in cache.indexes.items():
            _reindex(index, entries, key, old, new)
        for listener in cache.listeners:
            try:
                listener(old, new)
            except Exception:
                # One surprising object must not stop the watch that all others come through.
                log.exception("A change to %s could not be handled", key)
                _ERRORS.inc()


def _reindex(index: Index[T], entries: dict[str, dict[str, T]], key: str, old: T | None, new: T | None) -> None:
    values = () if new is None else tuple(index.values(new))
    for value in () if old is None else index.values(old):
        if value not in values and value in entries:
            entries[value].pop(key, None)
            if not entries[value]:
                del entries[value]
    if new is not None:
        for value in values:
            entries.setdefault(value, {})[key] = new
