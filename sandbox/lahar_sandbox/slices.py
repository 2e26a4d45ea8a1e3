"""What a DRA driver would publish for the nodes `dra-N`, and what the control plane needs for all of DRA."""

from collections.abc import Iterator

from lahar_api.kinds import DEVICE_CLASS, RESOURCE_SLICE, Kind
from lahar_api.meta import Json, Object

DRIVER = "gpu.example.com"
# What Kubernetes 1.34 has in alpha.
FEATURE_GATES = "--feature-gates=DRADeviceTaints=true,DRAPartitionableDevices=true,DRAConsumableCapacity=true"
SERVES_TAINT_RULES = "--runtime-config=resource.k8s.io/v1alpha3=true"
TAINT_CONTROLLER = "device-taint-eviction-controller"

_MODELS = (("h100", "80Gi"), ("a100", "40Gi"))
_DEVICES = 8


def published(nodes: int) -> Iterator[Json]:
    """Yield the driver's class and a slice for each node, if there are any. The nodes take turns at the models."""
    if nodes:
        yield _object(DEVICE_CLASS, DRIVER, {"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]})
    for number in range(nodes):
        name, (model, memory) = f"dra-{number}", _MODELS[number % len(_MODELS)]
        devices = [
            {
                "name": f"gpu-{index}",
                "attributes": {"model": {"string": model}, "numa": {"int": 2 * index // _DEVICES}},
                "capacity": {"memory": {"value": memory}},
            }
            for index in range(_DEVICES)
        ]
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        yield _object(RESOURCE_SLICE, name, {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices})


def _object(kind: Kind[Object], name: str, spec: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
