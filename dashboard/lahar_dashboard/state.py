"""All that the page shows, from a store. The costly parts are made again only after what they rest on has changed."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import msgspec

from lahar_api.kinds import HYPER_NODE, JOB, NODE, POD, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Json, Object
from lahar_client.views.queue_tree import queue_tree, resources_in
from lahar_client.views.racks import racks_of
from lahar_dashboard.detail import detail_of
from lahar_dashboard.jobs import Choice, all_jobs, page_of
from lahar_dashboard.node_use import NodeUse
from lahar_kube.informer import BaseInformer
from lahar_kube.store import Store

T = TypeVar("T")


class Sight(msgspec.Struct, frozen=True, rename="camel"):
    """What the user asked to see, and may."""

    cluster: str
    namespace: str = ""  # Empty for all.
    hidden: tuple[str, ...] = ()  # The plurals of kinds that the user may not list.
    all_pods: bool = True  # Whether the pods of other namespaces are known too.


class State:
    def __init__(self, store: Store, sight: Sight, informers: Sequence[BaseInformer] = ()) -> None:
        self._store, self._sight, self._informers = store, sight, informers
        self._use = NodeUse(store)
        self._jobs = self._kept(lambda: all_jobs(store), JOB, POD_GROUP, POD)
        self._racks = self._kept(lambda: racks_of(store.all(NODE), store.all(HYPER_NODE)), NODE, HYPER_NODE)

    def view(self, choice: Choice) -> Json:
        queues = queue_tree(self._store.all(QUEUE))
        return {
            "sight": self._sight,
            "problem": next((informer.problem for informer in self._informers if informer.problem), ""),
            "loading": [informer.kind.plural for informer in self._informers if not informer.listed.is_set()],
            "unreadable": sum(map(self._store.count_set_aside, (JOB, POD_GROUP, QUEUE, HYPER_NODE))),
            "queues": queues,
            "queueResources": resources_in(queues),
            "jobs": page_of(self._jobs(), queues, choice),
            "job": detail_of(self._store, choice.job),
            "racks": self._racks(),
            "use": self._use.by_node,
        }

    def _kept(self, make: Callable[[], T], *kinds: Kind[Object]) -> Callable[[], T]:
        kept = cache(make)
        for kind in kinds:
            self._store.listen(kind, lambda old, new: kept.cache_clear())
        return kept
