"""The devices of one pool, as its newest slices describe them. Amounts are in thousandths, so that they are exact."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from lahar_api.devices import BARRING_EFFECTS, Attribute, Capacity, DeviceSpec, ResourceSlice
from lahar_api.node import Taint, Toleration
from lahar_api.quantities import Quantity, parse_quantity
from lahar_api.selectors import NodeSelector
from lahar_scheduler.plugins.dynamic_resources.values import quantity, semver

Name = tuple[str, str]  # A domain, and a name in it.
Value = tuple[str, object]  # With its type, as Python takes True for 1.
PoolId = tuple[str, str]  # The driver, and the name.
DeviceId = tuple[str, str, str]  # The driver, the pool, and the name.
CounterId = tuple[str, str, str]  # The slice that declares it, its set, and its name.


class Reach(NamedTuple):
    """The nodes that can use a device: one, those of a selector, or with neither all of them."""

    node: str
    selector: NodeSelector | None


@lru_cache(maxsize=4096)
def thousandths(amount: Quantity) -> int:
    return math.ceil(parse_quantity(amount) * 1000)


def qualified(name: str, driver: str = "") -> Name:
    domain, _, rest = name.rpartition("/")
    return domain or driver, rest


class Device:
    __slots__ = (
        "attributes",
        "capacity",
        "capacity_values",
        "counters",
        "id",
        "pool",
        "reach",
        "shareable",
        "spec",
        "taints",
    )

    def __init__(self, spec: DeviceSpec, pool: Pool, reach: Reach, counters: dict[CounterId, int]) -> None:
        driver = pool.driver
        self.id = driver, pool.name, spec.name
        self.spec, self.pool, self.reach, self.counters = spec, pool, reach, counters
        self.shareable = spec.allow_multiple_allocations
        self.taints = dict.fromkeys(spec.taints, "")  # Each with the DeviceTaintRule that it is from, if any.
        values = ((name, _value(each)) for name, each in spec.attributes.items())
        self.attributes = {qualified(name, driver): value for name, value in values if value}
        self.capacity = {name: thousandths(each.value) for name, each in spec.capacity.items()}
        self.capacity_values = {qualified(name, driver): quantity(each.value) for name, each in spec.capacity.items()}

    def untolerated(self, tolerations: tuple[Toleration, ...]) -> Taint | None:
        barring = (taint for taint in self.taints if taint.effect in BARRING_EFFECTS)
        return next((taint for taint in barring if not any(each.tolerates(taint) for each in tolerations)), None)

    def consumption(self, requested: dict[str, int]) -> dict[str, int] | None:
        """Return what one allocation takes of each capacity, or None if the device can never give so much."""
        if not requested.keys() <= self.capacity.keys():
            return None
        taken = {}
        for name, capacity in self.spec.capacity.items() if requested or self.shareable else ():
            amount = _rounded(requested.get(name), capacity)
            if amount is None or amount > self.capacity[name]:
                return None
            taken[name] = amount
        return taken if self.shareable else {}


class Pool:
    def __init__(self, slices: Iterable[ResourceSlice]) -> None:
        """Raise ValueError for an amount or a version that makes no sense."""
        slices = sorted(slices, key=lambda each: each.key)
        generation = max(each.spec.pool.generation for each in slices)
        newest = [each for each in slices if each.spec.pool.generation == generation]
        first = newest[0].spec
        self.driver, self.name = first.driver, first.pool.name
        self.complete = len(newest) == first.pool.resource_slice_count
        self.counters: dict[CounterId, int] = {
            (each.key, counters.name, name): thousandths(counter.value)
            for each in newest
            for counters in each.spec.shared_counters
            for name, counter in counters.counters.items()
        }
        devices = [device for each in newest for spec in each.spec.devices if (device := self._device(spec, each))]
        self.devices = {device.id: device for device in devices}
        if len(self.devices) < len(devices):
            raise ValueError("it lists a device twice")

    def _device(self, spec: DeviceSpec, owner: ResourceSlice) -> Device | None:
        place = spec if owner.spec.per_device_node_selection else owner.spec
        if not (place.node_name or place.node_selector or place.all_nodes):
            return None
        counters = {
            self._counter(owner.key, each.counter_set, name): thousandths(counter.value)
            for each in spec.consumes_counters
            for name, counter in each.counters.items()
        }
        return Device(spec, self, Reach(place.node_name, place.node_selector), counters)

    def _counter(self, slice_name: str, counter_set: str, name: str) -> CounterId:
        """Kubernetes 1.34 has the counters in the device's own slice, and later versions in another of its pool."""
        own = slice_name, counter_set, name
        return own if own in self.counters else next((each for each in self.counters if each[1:] == own[1:]), own)


def _value(attribute: Attribute) -> Value | None:
    if attribute.version is not None:
        return "version", semver(attribute.version)
    stated = (("string", attribute.string), ("int", attribute.number), ("bool", attribute.flag))
    return next((each for each in stated if each[1] is not None), None)


def _rounded(requested: int | None, capacity: Capacity) -> int | None:
    """Round a request up to the next amount that the driver allows, if there is one."""
    policy = capacity.request_policy
    if requested is None:
        return thousandths(policy.default if policy and policy.default is not None else capacity.value)
    if policy and (valid := policy.valid_range):
        least, step = thousandths(valid.min), thousandths(valid.step or 0)
        amount = max(requested, least)
        amount += -(amount - least) % step if step else 0
        return amount if valid.max is None or amount <= thousandths(valid.max) else None
    if policy and policy.valid_values:
        return min((each for each in map(thousandths, policy.valid_values) if each >= requested), default=None)
    return requested
