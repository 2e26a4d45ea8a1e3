"""Dynamic resource allocation: device classes, the slices that drivers publish, and claims."""

import collections

from msgspec import field

from lahar_api.meta import Json, Model, Object
from lahar_api.node import Taint, Toleration
from lahar_api.quantities import Quantity
from lahar_api.selectors import NodeSelector

DELETE_PROTECTION = "resource.kubernetes.io/delete-protection"  # Kubernetes' own controller removes this finalizer.
SAME_DEVICES = "lahar.sh/same-devices"

# The API server's limits on one claim.
MOST_DEVICES = 32
MOST_CONSUMERS = 256

BARRING_EFFECTS = ("NoSchedule", "NoExecute")  # Of a device's taint.

_CLASS_PREFIX = "deviceclass/"


def class_resource(class_name: str, capacity: str = "") -> str:
    """Return the name under which queues count a class's devices, or one of their capacities."""
    dimension = f"{capacity.rpartition('/')[2]}." if capacity else ""
    return f"{dimension}{_CLASS_PREFIX}{class_name}"


class Cel(Model, frozen=True):
    expression: str


class DeviceSelector(Model, frozen=True):
    cel: Cel | None = None


class DeviceConfig(Model, frozen=True):
    """What a class or a claim tells the driver."""

    source: str = ""  # Only in an allocation.
    requests: tuple[str, ...] = ()
    opaque: Json | None = None


class DeviceClassSpec(Model, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    config: tuple[DeviceConfig, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True):
    spec: DeviceClassSpec = DeviceClassSpec()


class Attribute(Model, frozen=True):
    number: int | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class ValidRange(Model, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(Model, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange | None = None


class Capacity(Model, frozen=True):
    value: Quantity
    request_policy: RequestPolicy | None = None


class Counter(Model, frozen=True):
    value: Quantity


class CounterSet(Model, frozen=True):
    name: str
    counters: dict[str, Counter] = {}


class CounterConsumption(Model, frozen=True):
    counter_set: str
    counters: dict[str, Counter] = {}


class DeviceSpec(Model, frozen=True):
    name: str
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    consumes_counters: tuple[CounterConsumption, ...] = ()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    taints: tuple[Taint, ...] = ()
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False


class PoolReference(Model, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Model, frozen=True):
    driver: str
    pool: PoolReference
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    per_device_node_selection: bool = False
    devices: tuple[DeviceSpec, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class ResourceSlice(Object, frozen=True):
    spec: SliceSpec


class TaintSelector(Model, frozen=True):
    device_class_name: str | None = None  # Like `selectors`, only in Kubernetes 1.34 and earlier.
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    selectors: tuple[DeviceSelector, ...] = ()


class TaintRuleSpec(Model, frozen=True):
    taint: Taint
    device_selector: TaintSelector | None = None


class DeviceTaintRule(Object, frozen=True):
    spec: TaintRuleSpec

    def concerns(self, driver: str, pool: str) -> bool:
        """An empty selector matches all devices, and an absent one none."""
        wanted = self.spec.device_selector
        return wanted is not None and wanted.driver in (None, driver) and wanted.pool in (None, pool)


class DeviceToleration(Toleration, frozen=True, omit_defaults=False):
    toleration_seconds: int | None = None


class CapacityRequests(Model, frozen=True):
    requests: dict[str, Quantity] = {}


class ExactRequest(Model, frozen=True):
    """A request's `exactly`, or with a name one of its `firstAvailable`."""

    device_class_name: str
    name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: CapacityRequests = field(default_factory=CapacityRequests)


class DeviceRequest(Model, frozen=True):
    name: str
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class DeviceConstraint(Model, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(Model, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class ResourceClaimSpec(Model, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Model, frozen=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    share_id: str = field(default="", name="shareID")
    consumed_capacity: dict[str, Quantity] = {}


class AllocatedDevices(Model, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()
    config: tuple[DeviceConfig, ...] = ()


class AllocationResult(Model, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None


class Consumer(Model, frozen=True):
    resource: str
    name: str
    uid: str
    api_group: str = ""


class ResourceClaimStatus(Model, frozen=True):
    allocation: AllocationResult | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class TemplateSpec(Model, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    spec: TemplateSpec = TemplateSpec()


def devices_by_class(claim: DeviceClaim, allocation: AllocationResult | None) -> dict[str, int]:
    """Count the devices that it was given, or else those of each request's first option, with "all" taken for one.

    Admin access takes no device.
    """
    counts = collections.Counter[str]()
    given = collections.Counter(each.request for each in allocation.devices.results) if allocation else None
    for request in claim.requests:
        named = {f"{request.name}/{each.name}": each for each in request.first_available}
        for position, (name, option) in enumerate(
            ({request.name: request.exactly} if request.exactly else named).items()
        ):
            if not option.admin_access:
                counts[option.device_class_name] += option.count * (position == 0) if given is None else given[name]
    return dict(+counts)
