"""Which devices there are, in which classes, and which nodes reach them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from lahar_api.devices import MOST_CONSUMERS, DeviceClass, DeviceTaintRule, ResourceSlice, class_resource
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_scheduler.plugins.dynamic_resources.devices import Device, DeviceId, Pool, PoolId, Reach
from lahar_scheduler.plugins.dynamic_resources.needs import capacity_amounts, expressions
from lahar_scheduler.plugins.dynamic_resources.selectors import SelectorError, selector
from lahar_scheduler.plugins.dynamic_resources.taint_rules import apply_rule
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.nodes import LARGEST_AMOUNT, Integers, Provided


@dataclass(eq=False)
class Group:
    """The devices of a pool that the same nodes reach. A change to the pool, its taints or any class makes another."""

    pool: Pool
    reach: Reach
    devices: list[Device]
    by_class: dict[str, list[Device]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # By the class whose selector fails here.
    amounts: Amounts = field(default_factory=dict)
    rows: list[int] = field(default_factory=list)
    used_at: int = 0


class Inventory:
    """Changes are stamped with a count, so that those who remember verdicts can tell which are out of date."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.checkpoint = cluster.checkpoint  # Selectors and searches are bounded for one device or node, not for all.
        self._slices: dict[str, ResourceSlice] = {}
        self._by_pool: dict[PoolId, dict[str, ResourceSlice]] = defaultdict(dict)
        self._groups: dict[PoolId, list[Group]] = {}
        self._rules: dict[str, DeviceTaintRule] = {}
        self._stale: set[PoolId] = set()
        self._nodes_version = -1
        self.classes: dict[str, DeviceClass] = {}
        self.on_row: dict[int, list[Group]] = {}
        self.networked: list[Group] = []  # Those that are not one node's.
        self.clock = 1
        self.version = 0  # The clock at the last change of the devices, their classes or their nodes.
        self._changed_at: Integers = np.zeros(0, np.int64)
        self._used_at: Integers = np.zeros(0, np.int64)

    def put_slice(self, new: ResourceSlice, *, exists: bool) -> None:
        if old := self._slices.pop(new.key, None):
            del self._by_pool[_pool_of(old)][old.key]
        if exists:
            self._slices[new.key] = self._by_pool[_pool_of(new)][new.key] = new
        if not (old and exists and old.spec == new.spec):
            self._stale.update(_pool_of(each) for each in (old, new) if each)

    def put_class(self, new: DeviceClass, *, exists: bool) -> None:
        old = self.classes.pop(new.key, None)
        if exists:
            self.classes[new.key] = new
        if not (old and exists and old.spec == new.spec):
            self._stale.update(self._by_pool)
            self._cluster.changes.requeue_all()

    def put_rule(self, new: DeviceTaintRule, *, exists: bool) -> None:
        old = self._rules.pop(new.key, None)
        if exists:
            self._rules[new.key] = new
        if not (old and exists and old.spec == new.spec):
            self._stale.update(pool for each in (old, new) if each for pool in self._by_pool if each.concerns(*pool))

    def device(self, device: DeviceId) -> Device | None:
        groups = self._groups.get(device[:2])
        return groups[0].pool.devices.get(device) if groups else None

    def has(self, group: Group) -> bool:
        return group in self._groups.get((group.pool.driver, group.pool.name), ())

    def stamps(self, *, with_use: bool) -> Integers:
        """Return for each row when its devices last changed, or with `with_use` also the use of its own."""
        if (lacking := self._cluster.nodes.size - len(self._used_at)) > 0:
            self._changed_at, self._used_at = (np.pad(each, (0, lacking)) for each in (self._changed_at, self._used_at))
        return self._used_at if with_use else self._changed_at

    def note_use(self, pool: PoolId) -> None:
        self.clock += 1
        for group in self._groups.get(pool, ()):
            group.used_at = self.clock
            if group.reach.node and group.rows:
                self._used_at[group.rows[0]] = self.clock

    def refresh(self) -> None:
        """Catch up with the slices, the classes, the taint rules and the nodes."""
        nodes = self._cluster.nodes
        if not self._stale and (self._nodes_version == nodes.version or not self._groups):
            return
        for pool in sorted(self._stale):
            self._rebuild(pool)
        self._apply_rules([pool for pool in sorted(self._stale) if pool in self._groups])
        self._stale.clear()
        self._nodes_version = nodes.version
        groups = [group for _, some in sorted(self._groups.items()) for group in some]
        on_row: dict[int, list[Group]] = {}
        for group in groups:
            group.rows = self._rows(group.reach)
            for row in group.rows:
                on_row.setdefault(row, []).append(group)
        self.networked = [group for group in groups if not group.reach.node]
        if changed := [row for row in on_row.keys() | self.on_row.keys() if on_row.get(row) != self.on_row.get(row)]:
            self.version = self.clock = self.clock + 1
            for with_use in (True, False):
                self.stamps(with_use=with_use)[changed] = self.clock
            self._cluster.changes.requeue_all()
        self.on_row, usable = on_row, nodes.usable
        by_row = {row: some[0].amounts if len(some) == 1 else _sum(some) for row, some in on_row.items()}
        reached = [group for group in groups if group.rows]
        in_service = [group for group in reached if any(usable[row] for row in group.rows)]
        nodes.provide(self, Provided(by_row, _sum(reached), _sum(in_service)))

    def _rows(self, reach: Reach) -> list[int]:
        nodes, wanted = self._cluster.nodes, reach.selector
        if reach.node:
            row = nodes.row_of.get(reach.node)
            return [row] if row is not None and nodes.objects[row] else []
        mask = nodes.derived(wanted, lambda node: not wanted or wanted.matches(node.key, node.metadata.labels))
        return list(np.flatnonzero(mask).tolist())

    def _rebuild(self, name: PoolId) -> None:
        self._groups.pop(name, None)
        if not (slices := self._by_pool[name]):
            del self._by_pool[name]
            return
        try:
            pool = Pool(slices.values())
        except ValueError as error:
            message = f"the scheduler allocates nothing from pool {name[1]}: {error}"
            self._cluster.changes.notify(slices[min(slices)], "InvalidPool", message)
            return
        by_reach: dict[Reach, list[Device]] = {}
        for device in pool.devices.values():
            by_reach.setdefault(device.reach, []).append(device)
        self._groups[name] = [self._classified(Group(pool, reach, devices)) for reach, devices in by_reach.items()]

    def _apply_rules(self, rebuilt: list[PoolId]) -> None:
        for _, rule in sorted(self._rules.items()) if rebuilt else ():
            pools = (self._groups[name] for name in rebuilt if rule.concerns(*name))
            devices = self._pausing(device for groups in pools for group in groups for device in group.devices)
            if failure := apply_rule(rule, devices, self.classes):
                self._cluster.changes.notify(rule, "SelectorFailed", failure)

    def _classified(self, group: Group) -> Group:
        for name, device_class in self.classes.items():
            try:
                selectors = [selector(each) for each in expressions(device_class.spec.selectors)]
                devices = [one for one in self._pausing(group.devices) if all(each.matches(one) for each in selectors)]
            except (SelectorError, ValueError) as error:
                group.errors[name] = str(error)
                continue
            group.by_class[name] = devices
            for device in devices:
                # A shareable device has no count of its own, so it gets one that leaves its capacity to decide.
                amounts = {class_resource(name): MOST_CONSUMERS if device.shareable else 1}
                for resource, amount in capacity_amounts(name, device.capacity).items():
                    amounts[resource] = min(amount, LARGEST_AMOUNT)
                add_to(group.amounts, amounts)
        return group

    def _pausing(self, devices: Iterable[Device]) -> Iterator[Device]:
        for device in devices:
            self.checkpoint()
            yield device


def _pool_of(of: ResourceSlice) -> PoolId:
    return of.spec.driver, of.spec.pool.name


def _sum(groups: list[Group]) -> Amounts:
    return sum_of(group.amounts for group in groups)
