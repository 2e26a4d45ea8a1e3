"""The devices that DRA drivers publish for each node, and which of them are claimed or tainted."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lahar_api.devices import (
    BARRING_EFFECTS,
    DeviceClass,
    DeviceSpec,
    DeviceTaintRule,
    ResourceClaim,
    ResourceSlice,
    SliceSpec,
    class_resource,
)

# Only the scheduler evaluates a class's selectors. Here a class has all devices of the drivers that they name.
APPROXIMATION = "Nodes count every device of this class's driver, even one that the class does not select."
_NAMED_DRIVER = re.compile(r"""device\.driver\s*==\s*["']([^"']+)["']""")
_NAMES_MIG = re.compile(r"""==\s*["']mig["']""")


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str


class NodeDevice(NamedTuple):
    id: DeviceId
    model: str
    is_gpu: bool
    tainted: bool
    resources: list[str]  # The names under which queues count it, one for each of its classes.


def is_device_class(resource: str) -> bool:
    return resource.startswith(class_resource(""))


def is_gpu_driver(name: str) -> bool:
    return name.startswith("gpu.")


def is_gpu_class(device_class: DeviceClass) -> bool:
    """The parts of a partitioned card are no GPUs."""
    is_mig = any(each.cel and _NAMES_MIG.search(each.cel.expression) for each in device_class.spec.selectors)
    return any(map(is_gpu_driver, _drivers_of(device_class) or {device_class.key})) and not is_mig


def devices_by_node(
    slices: Collection[ResourceSlice], classes: Iterable[DeviceClass], rules: Collection[DeviceTaintRule]
) -> dict[str, list[NodeDevice]]:
    """Devices that several nodes reach are left out. Of a pool, only the newest generation counts."""
    drivers = {class_resource(each.key): _drivers_of(each) for each in classes}
    specs = sorted((each.spec for each in slices), key=lambda spec: spec.pool.generation)
    newest = {(spec.driver, spec.pool.name): spec.pool.generation for spec in specs}
    by_node = defaultdict(list)
    for spec in (spec for spec in specs if spec.pool.generation == newest[spec.driver, spec.pool.name]):
        resources = [name for name, named in drivers.items() if not named or spec.driver in named]
        by_rules = {
            name for rule in rules if rule.concerns(spec.driver, spec.pool.name) for name in _barred_by(rule, spec)
        }
        for device in spec.devices:
            if node := spec.node_name or device.node_name:
                model = _attribute(device, "productName") or _attribute(device, "model")
                # NVIDIA's driver lists the parts of a partitioned card as devices too.
                is_gpu = is_gpu_driver(spec.driver) and _attribute(device, "type") != "mig"
                identity = DeviceId(spec.driver, spec.pool.name, device.name)
                tainted = device.name in by_rules or any(each.effect in BARRING_EFFECTS for each in device.taints)
                by_node[node].append(NodeDevice(identity, model, is_gpu, tainted, resources))
    return dict(by_node)


def claims_by_device(claims: Iterable[ResourceClaim]) -> Counter[DeviceId]:
    results = (each for claim in claims if claim.status.allocation for each in claim.status.allocation.devices.results)
    return Counter(DeviceId(each.driver, each.pool, each.device) for each in results if not each.admin_access)


def _barred_by(rule: DeviceTaintRule, spec: SliceSpec) -> list[str]:
    """A rule that selects by class or by CEL is left out, as only the scheduler evaluates those."""
    wanted = rule.spec.device_selector
    if not wanted or wanted.device_class_name or wanted.selectors or rule.spec.taint.effect not in BARRING_EFFECTS:
        return []
    return [each.name for each in spec.devices if wanted.device in (None, each.name)]


def _drivers_of(device_class: DeviceClass) -> set[str]:
    expressions = (each.cel.expression for each in device_class.spec.selectors if each.cel)
    return {driver for expression in expressions for driver in _NAMED_DRIVER.findall(expression)}


def _attribute(device: DeviceSpec, name: str) -> str:
    """Its name may begin with a domain."""
    return next((each.string or "" for key, each in device.attributes.items() if key.rpartition("/")[2] == name), "")
