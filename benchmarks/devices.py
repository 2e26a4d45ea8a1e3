"""The scheduler core filling nodes of eight devices with claims for eight."""

import gc
import time
from collections.abc import Iterator

from benchmarks.objects import NOW, cluster, gang, stored
from benchmarks.workloads import Figures, Size
from lahar_api import kinds
from lahar_api.errors import UserError
from lahar_api.meta import Json, Object
from lahar_api.pod import Pod
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import Bind, ReserveDevices
from lahar_scheduler.scheduler import Scheduler
from lahar_simulator.claims import ClaimController

_DRIVER, _DEVICES = "gpu.example.com", 8


def _selectors(expression: str) -> list[Json]:
    return [{"cel": {"expression": expression}}]


def _devices(nodes: int) -> Iterator[Object]:
    yield stored(kinds.DEVICE_CLASS, "gpu", {"spec": {"selectors": _selectors(f'device.driver == "{_DRIVER}"')}})
    wanted = _selectors(f'device.attributes["{_DRIVER}"].model == "h100"')
    request = {"name": "gpus", "exactly": {"deviceClassName": "gpu", "count": _DEVICES, "selectors": wanted}}
    yield stored(kinds.RESOURCE_CLAIM_TEMPLATE, "gpus", {"spec": {"spec": {"devices": {"requests": [request]}}}})
    for name in (f"node-{number}" for number in range(nodes)):
        devices = [
            {
                "name": f"gpu-{number}",
                "attributes": {"model": {"string": "h100"}, "uuid": {"string": f"{name}-{number}"}},
                "capacity": {"memory": {"value": "80Gi"}},
            }
            for number in range(_DEVICES)
        ]
        spec = {"driver": _DRIVER, "nodeName": name, "pool": {"name": name}, "devices": devices}
        yield stored(kinds.RESOURCE_SLICE, name, {"spec": spec})


def measure(variant: str, size: Size) -> Figures:
    """Time from showing the scheduler the pods until it has bound them, with the making and writing of their claims."""
    if variant == "small":
        size = size.scaled(0.1)
    elif variant == "single":
        size = Size(size.nodes, size.total, 1)
    scheduler = Scheduler(parse_configuration(SHIPPED))
    setting = [*cluster(size.nodes), *_devices(size.nodes)]
    claims = ClaimController(setting, scheduler.observe, scheduler.forget)
    for obj in setting:
        scheduler.observe(obj)
    for _ in scheduler.decide(NOW):
        pass
    pod = {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "gpus"}]}
    waiting = [obj for number in range(size.jobs) for obj in gang(f"job{number}", [pod] * size.pods, {})]
    gc.collect()

    start, bound = time.process_time(), 0
    for obj in waiting:
        scheduler.observe(claims.with_claims(obj) if isinstance(obj, Pod) else obj)
    for _ in ("allocate", "bind"):
        for decision in (each for step in scheduler.decide(NOW + 1) for each in step):
            bound += isinstance(decision, Bind)
            if isinstance(decision, ReserveDevices):
                claims.apply(decision)
    seconds = time.process_time() - start
    if bound != size.total:
        raise UserError(f"the core bound {bound:,} of {size.total:,} pods")
    return {"us_per_pod": 1e6 * seconds / size.total}
