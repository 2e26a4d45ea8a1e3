"""The objects of dynamic resource allocation in a line each. Other keywords are fields, spelt as in YAML."""

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"

_TYPES = {str: "string", int: "int", bool: "bool"}


def _object(kind, name, spec):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def cel(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def model_is(model, driver=DRIVER):
    return f'device.attributes["{driver}"].model == "{model}"'


def device_class(name="gpu", expression=f'device.driver == "{DRIVER}"', **spec):
    return _object("DeviceClass", name, {"selectors": cel(expression), **spec})


def device(name, model="h100", attributes=None, **fields):
    """An attribute is a plain value, or a mapping as in YAML."""
    stated = {"model": model} | (attributes or {})
    typed = {key: value if isinstance(value, dict) else {_TYPES[type(value)]: value} for key, value in stated.items()}
    return {"name": name, "attributes": typed, **fields}


def resource_slice(pool, *devices, name=None, driver=DRIVER, generation=1, slices=1, **reach):
    """A device may be just its model. Unless a keyword says otherwise, the pool is that of the node of its name."""
    listed = [device(f"gpu-{number}", each) if isinstance(each, str) else each for number, each in enumerate(devices)]
    placed = reach.keys() & {"nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"}
    spec = {"driver": driver, "pool": {"name": pool, "generation": generation, "resourceSliceCount": slices}}
    return _object(
        "ResourceSlice", name or pool, spec | {"devices": listed} | reach | ({} if placed else {"nodeName": pool})
    )


def taint_rule(name, selector, effect="NoSchedule", key="worn", **taint):
    spec = {"taint": {"key": key, "effect": effect, **taint}} | (
        {} if selector is None else {"deviceSelector": selector}
    )
    return _object("DeviceTaintRule", name, spec) | {"apiVersion": "resource.k8s.io/v1alpha3"}


def exactly(count=1, *expressions, name="gpu", of="gpu", **fields):
    """The count may be "All"."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"name": name, "exactly": {"deviceClassName": of, "selectors": cel(*expressions), **amount, **fields}}


def first_available(*options, name="gpu"):
    return {"name": name, "firstAvailable": [{"name": each["name"], **each["exactly"]} for each in options]}


def claim(name, *requests, **fields):
    return _object("ResourceClaim", name, {"devices": {"requests": list(requests), **fields}})


def claim_template(name, *requests, **fields):
    return _object("ResourceClaimTemplate", name, {"spec": claim(name, *requests, **fields)["spec"]})


def from_templates(*names):
    """A part of a pod's spec."""
    return {"resourceClaims": [{"name": name, "resourceClaimTemplateName": name} for name in names]}


def sharing(*names):
    """A part of a pod's spec."""
    return {"resourceClaims": [{"name": name, "resourceClaimName": name} for name in names]}
