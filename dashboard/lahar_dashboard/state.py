"""All that the page shows, from a store. The costly parts are made again only after what they rest on has changed."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from lahar_api.kinds import (
    DEVICE_CLASS,
    DEVICE_TAINT_RULE,
    HYPER_NODE,
    NODE,
    POD,
    QUEUE,
    RESERVATION,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    Kind,
)
from lahar_api.meta import Json, Object
from lahar_api.quantities import CPU, MEMORY
from lahar_client.views.claimed_gpus import CLAIM_KINDS
from lahar_client.views.devices import claims_by_device, devices_by_node
from lahar_client.views.ordering import natural_order
from lahar_client.views.queue_tree import QueueView, queue_tree, resources_in
from lahar_client.views.racks import racks_of
from lahar_dashboard.choice import Choice, Scope
from lahar_dashboard.detail import detail_of
from lahar_dashboard.gangs import BATCH_JOB
from lahar_dashboard.jobs import LISTED_KINDS, all_rows, page_of
from lahar_dashboard.node_detail import node_detail
from lahar_dashboard.node_use import NodeUse
from lahar_dashboard.nodes import Nodes
from lahar_dashboard.queues import queue_rows
from lahar_dashboard.racks import map_of
from lahar_dashboard.sight import Sight
from lahar_dashboard.timeline import timeline_of
from lahar_dashboard.usage import Accounts, usage_of
from lahar_kube.store import Store

T = TypeVar("T")

_KEPT_SECONDS = 30  # At most, because time alone changes things too: a CronJob falls due, or a crash is long past.


class State:
    def __init__(
        self, store: Store, look: Callable[[], Sight], accounts: Accounts, clock: Callable[[], float] = time.time
    ) -> None:
        self._store, self._look, self._accounts, self._clock = store, look, accounts, clock
        self._use = NodeUse(store)
        self._rows = self._kept(lambda: all_rows(store, clock()), *LISTED_KINDS, *CLAIM_KINDS, BATCH_JOB, POD, QUEUE)
        self._racks = self._kept(
            lambda: racks_of(store.all(NODE), store.all(HYPER_NODE), store.all(RESERVATION)),
            NODE,
            HYPER_NODE,
            RESERVATION,
        )
        self._devices = self._kept(
            lambda: devices_by_node(store.all(RESOURCE_SLICE), store.all(DEVICE_CLASS), store.all(DEVICE_TAINT_RULE)),
            RESOURCE_SLICE,
            DEVICE_CLASS,
            DEVICE_TAINT_RULE,
        )
        self._claims = self._kept(lambda: claims_by_device(store.all(RESOURCE_CLAIM)), RESOURCE_CLAIM)

    def view(self, choice: Choice) -> Json:
        store, sight, now = self._store, self._look(), self._clock()
        rows, racks, queues = self._rows(), self._racks(), queue_tree(store.all(QUEUE))
        nodes, scope = Nodes(store, sight, self._use, self._devices(), self._claims()), Scope(choice, queues)
        resources = self._resources(queues)
        resource = choice.resource if choice.resource in resources else resources[0]
        common = {
            "now": now,
            "cluster": sight.cluster,
            "namespace": sight.namespace,
            "link": sight.link,
            "problem": sight.problem,
            "polling": sight.polling,
            "unreadable": sum(map(store.count_set_aside, (*LISTED_KINDS, QUEUE, HYPER_NODE))),
            "resources": resources,
            "resource": resource,
            "people": sorted({row.user for row in rows.values()} | self._accounts.people, key=natural_order),
            "job": detail_of(store, rows, sight, choice.job, now),
            "node": node_detail(choice.node, racks, nodes, rows),
        }
        if choice.view == "timeline":
            return common | {"timeline": timeline_of(store, rows, racks, sight, scope, now)}
        if choice.view == "usage":
            return common | {"usage": usage_of(self._accounts, scope, resource, now)}
        return common | {
            "queues": {"gap": sight.gap(QUEUE), "rows": queue_rows(queues, resource)},
            "map": map_of(racks, nodes, resource),
            "jobs": page_of(store, rows, sight, choice, scope),
        }

    def _resources(self, queues: Sequence[QueueView]) -> list[str]:
        """GPUs come first, and then other devices: they are what is scarce."""
        names = {CPU, MEMORY, *resources_in(queues)}
        for node in (node for rack in self._racks() for node in rack.nodes):
            names.update(name for name, amount in node.capacity.items() if amount and "/" in name)
        names.update(name for devices in self._devices().values() for device in devices for name in device.resources)
        counted = (name for name in names if ".deviceclass/" not in name)  # Not the capacities of a class's devices.
        return sorted(counted, key=lambda name: (not name.endswith("/gpu"), "gpu" not in name, "/" not in name, name))

    def _kept(self, make: Callable[[], T], *kinds: Kind[Object]) -> Callable[[], T]:
        kept = lru_cache(1)(lambda period: make())
        for kind in kinds:
            self._store.listen(kind, lambda old, new: kept.cache_clear())
        return lambda: kept(self._clock() // _KEPT_SECONDS)
