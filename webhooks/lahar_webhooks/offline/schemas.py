"""An object against its CRD, closed to unknown fields, and its pod templates against Kubernetes' own models."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from jsonschema import Draft4Validator, ValidationError
from kubernetes import client

from lahar_api.crds import schema_of
from lahar_api.findings import Finding, FindingType
from lahar_api.kinds import Kind
from lahar_api.meta import DNS_LABEL, DNS_SUBDOMAIN, INT32_MAX, Json, Object
from lahar_api.quantities import QUANTITY_PATTERN
from lahar_api.wording import did_you_mean
from lahar_webhooks.offline.resources import resource_findings

_LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
_PATTERNS = {
    DNS_LABEL: "a name: use a-z, 0-9 and -, with no - at either end",
    DNS_SUBDOMAIN: "a name: use a-z, 0-9, - and ., with a letter or digit at each end",
    QUANTITY_PATTERN: "a quantity; write one like 500m, 2 or 16Gi",
    _LABEL_VALUE: "a label's value: use letters, digits, -, _ and ., with a letter or digit at each end",
}
_TYPES = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}

_OPEN_FIELDS = {"template": "V1PodTemplateSpec", "volumeClaim": "V1PersistentVolumeClaimSpec"}
_SCALARS = {"str": "string", "datetime": "string", "int": "integer", "float": "number", "bool": "boolean"}
# What Kubernetes' models leave unsaid.
_QUANTITY = {"type": ["string", "number"], "pattern": QUANTITY_PATTERN}
_AMOUNTS = {"type": "object", "additionalProperties": _QUANTITY}
_LABELS = {"type": "object", "additionalProperties": {"type": "string", "maxLength": 63, "pattern": _LABEL_VALUE}}
_BY_FIELD: dict[str, Json] = {
    **dict.fromkeys(("requests", "limits", "overhead"), _AMOUNTS),
    **dict.fromkeys(("sizeLimit", "divisor"), _QUANTITY),
    "labels": _LABELS,
    "imagePullPolicy": {"enum": ["Always", "IfNotPresent", "Never", ""]},
    "restartPolicy": {"enum": ["Always", "OnFailure", "Never", ""]},
}
_ALSO_REQUIRED = {"V1Container": ["image"], "V1PodTemplateSpec": ["spec"]}


def missing(path: str) -> Finding:
    return Finding(path, "required, but missing", type=FindingType.REQUIRED)


def schema_findings(kind: Kind[Object], body: Json) -> list[Finding]:
    findings = [finding for error in _validator(kind).iter_errors(body) for finding in _in_words(error)]
    return findings + [each for steps, part in _resources(body, []) for each in resource_findings(_path(steps), part)]


def _resources(part: object, steps: list[str | int]) -> Iterator[tuple[list[str | int], Json]]:
    """Yield the `resources` of each container."""
    if isinstance(part, dict) and steps[-1:] == ["resources"] and steps[-3:-2] in (["containers"], ["initContainers"]):
        yield steps, part
    elif isinstance(part, dict | list):
        for step, inner in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _resources(inner, [*steps, step])


@cache
def _validator(kind: Kind[Object]) -> Draft4Validator:
    schema, metadata = _closed(schema_of(kind)), _of_model("V1ObjectMeta")
    names = {
        "name": {"type": "string", "maxLength": 253, "pattern": DNS_SUBDOMAIN},
        "namespace": {"type": "string", "maxLength": 63, "pattern": DNS_LABEL},
    }
    schema["properties"]["metadata"] = metadata | {"properties": metadata["properties"] | names}
    return Draft4Validator(schema)


def _closed(schema: Json, field: str = "") -> Json:
    if schema.get("x-kubernetes-preserve-unknown-fields") and "properties" not in schema:
        return _of_model(_OPEN_FIELDS[field]) if field in _OPEN_FIELDS else schema
    closed = dict(schema)
    if "properties" in schema:
        closed["properties"] = {name: _closed(part, name) for name, part in schema["properties"].items()}
        closed["additionalProperties"] = False
    if schema.get("format") == "int32":
        closed = {"minimum": -INT32_MAX - 1, "maximum": INT32_MAX} | closed
    return closed | {key: _closed(schema[key]) for key in ("items", "additionalProperties") if key in schema}


@cache
def _of_model(name: str) -> Json:
    if name.startswith("List["):
        return {"type": "array", "items": _of_model(name[5:-1])}
    if name.startswith("Dict[str, "):
        return {"type": "object", "additionalProperties": _of_model(name[10:-1])}
    if name in _SCALARS:
        return {"type": _SCALARS[name]}
    if name == "object":
        return {}
    model = getattr(client, name)
    fields = model.attribute_map
    properties = {
        fields[key]: _BY_FIELD.get(fields[key]) or _of_model(each) for key, each in model.openapi_types.items()
    }
    required = [fields[key] for key, field in model.model_fields.items() if field.is_required()]
    required += _ALSO_REQUIRED.get(name, [])
    return {"type": "object", "properties": properties, "additionalProperties": False, "required": required}


def _in_words(error: ValidationError) -> Iterator[Finding]:
    value: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    steps, shown = list(error.absolute_path), json.dumps(value, ensure_ascii=False)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    unknown = [key for key in value if key not in schema.get("properties", ())] if isinstance(value, dict) else []
    match error.validator:
        case "additionalProperties":
            for key in unknown:
                hint = did_you_mean(key, schema["properties"]) or _home_of(key, schema)
                yield Finding(_path([*steps, key]), f"unknown field{hint}", type=FindingType.UNKNOWN_FIELD)
        case "required":
            # One that is only misspelt has been reported as that.
            for key in rule:
                if key not in value and not any(did_you_mean(other, [key]) for other in unknown):
                    yield missing(_path([*steps, key]))
        case "type" | "anyOf":
            types = [each["type"] for each in rule] if error.validator == "anyOf" else rule
            types = [types] if isinstance(types, str) else types
            hint = "; quote it" if "string" in types and not isinstance(value, dict | list | None) else ""
            yield Finding(_path(steps), f"must be {' or '.join(_TYPES[each] for each in types)}, not {shown}{hint}")
        case "enum":
            hint = did_you_mean(value, rule) or f"; use one of {', '.join(filter(None, rule))}"
            yield Finding(_path(steps), f"{shown} is not allowed{hint}")
        case "pattern" if rule in _PATTERNS:
            yield Finding(_path(steps), f"{shown} is not {_PATTERNS[rule]}")
        case "maxLength":
            yield Finding(_path(steps), f"has {len(value)} characters, and may have {rule}")
        case _:
            yield Finding(_path(steps), error.message)


def _home_of(key: str, schema: Json) -> str:
    """Say where a field belongs that is indented too little."""
    for name, part in schema["properties"].items():
        if key in part.get("items", part).get("properties", ()):
            return f"; does it belong under {name}?"
    return "; check its spelling and indentation"


def _path(steps: list[str | int]) -> str:
    return "".join(f".{step}" if str(step).isidentifier() else f"[{step}]" for step in steps).removeprefix(".")
