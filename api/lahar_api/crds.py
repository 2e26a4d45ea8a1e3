"""CustomResourceDefinitions, built from the models so that each field is declared once."""

import inspect
from dataclasses import dataclass
from typing import Any

from msgspec import inspect as types

from lahar_api.kinds import (
    COMMAND,
    CRON_JOB,
    HYPER_NODE,
    JOB,
    JOB_FLOW,
    JOB_TEMPLATE,
    POD_GROUP,
    QUEUE,
    RESERVATION,
    Kind,
)
from lahar_api.meta import Json, Object


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True)
class Resource:
    kind: Kind[Object]
    short_names: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    status_subresource: bool = True
    # Fields that a list can be filtered by, with a field selector.
    selectable: tuple[str, ...] = ()


_CREATED = ".metadata.creationTimestamp"
_AGE = Column("AGE", _CREATED, "date")
_RUNNING = Column("RUNNINGS", ".status.running", "integer")
_QUEUE = Column("QUEUE", ".spec.queue", wide=True)

RESOURCES = (
    Resource(
        JOB,
        short_names=("vcjob", "vj"),
        columns=(
            Column("STATUS", ".status.state.phase"),
            Column("minAvailable", ".status.minAvailable", "integer"),
            _RUNNING,
            _AGE,
            _QUEUE,
        ),
        selectable=(".spec.queue",),
    ),
    Resource(
        CRON_JOB,
        short_names=("cronvcjob", "cronvj"),
        columns=(
            Column("SCHEDULE", ".spec.schedule"),
            Column("TIMEZONE", ".spec.timeZone"),
            Column("SUSPEND", ".spec.suspend", "boolean"),
            Column("LAST SCHEDULE", ".status.lastScheduleTime", "date"),
            _AGE,
        ),
    ),
    Resource(
        JOB_FLOW,
        short_names=("jf",),
        columns=(
            Column("Status", ".status.state.phase"),
            Column("Age", _CREATED, "date"),
            Column("Message", ".status.state.message", wide=True),
        ),
    ),
    Resource(JOB_TEMPLATE, short_names=("jt",)),
    Resource(COMMAND, status_subresource=False),
    Resource(
        QUEUE,
        short_names=("q", "queue-v1beta1"),
        columns=(Column("PARENT", ".spec.parent"),),
        selectable=(".spec.parent",),
    ),
    Resource(
        POD_GROUP,
        short_names=("pg", "podgroup-v1beta1"),
        columns=(
            Column("STATUS", ".status.phase"),
            Column("minMember", ".spec.minMember", "integer"),
            _RUNNING,
            _AGE,
            _QUEUE,
        ),
        status_subresource=False,
        selectable=(".spec.queue",),
    ),
    Resource(
        HYPER_NODE,
        short_names=("hn",),
        columns=(
            Column("Tier", ".spec.tier"),
            Column("TierName", ".spec.tierName"),
            Column("NodeCount", ".status.nodeCount", "integer"),
            Column("Age", _CREATED, "date"),
        ),
    ),
    Resource(
        RESERVATION,
        columns=(
            Column("PHASE", ".status.phase"),
            Column("START", ".spec.start"),
            Column("DURATION", ".spec.duration"),
            Column("QUEUES", ".spec.queues"),
            _AGE,
            Column("NODES", ".status.nodes", wide=True),
            Column("MESSAGE", ".status.message", wide=True),
        ),
    ),
)


def definitions() -> list[Json]:
    return [_definition(resource) for resource in RESOURCES]


def schema_of(kind: Kind[Object]) -> Json:
    """Return the kind's structural OpenAPI schema."""
    model = types.type_info(kind.model)
    assert isinstance(model, types.StructType)
    schema = _struct_schema([field for field in model.fields if field.name != "metadata"])
    schema["properties"] = {
        "apiVersion": {"type": "string", "description": f"Always {kind.api_version}."},
        "kind": {"type": "string", "description": f"Always {kind.name}."},
        "metadata": {"type": "object"},
        **schema["properties"],
    }
    return {"description": inspect.getdoc(kind.model), **schema}


def _definition(resource: Resource) -> Json:
    kind = resource.kind
    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": list(resource.short_names) or None,
    }
    columns = [
        {"name": column.name, "type": column.type, "jsonPath": column.path, **({"priority": 1} if column.wide else {})}
        for column in resource.columns
    ]
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if resource.status_subresource else None,
        "additionalPrinterColumns": columns or None,
        "selectableFields": [{"jsonPath": path} for path in resource.selectable] or None,
        "schema": {"openAPIV3Schema": schema_of(kind)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": _present(names),
            "versions": [_present(version)],
        },
    }


def _schema(declared: types.Type) -> Json:
    match declared:
        case types.Metadata():
            extra = declared.extra_json_schema or {}
            if extra.get("x-kubernetes-int-or-string"):
                return {"anyOf": [{"type": "integer"}, {"type": "string"}], **extra}
            if extra.get("x-kubernetes-preserve-unknown-fields") and isinstance(declared.type, types.DictType):
                return {"type": "object", **extra}
            return _schema(declared.type) | extra
        case types.UnionType():
            # The API server drops nulls, so an optional field has the schema of its value.
            (value,) = (member for member in declared.types if not isinstance(member, types.NoneType))
            return _schema(value)
        case types.StructType():
            return _struct_schema(list(declared.fields))
        case types.VarTupleType():
            return {"type": "array", "items": _schema(declared.item_type)}
        case types.DictType():
            return {"type": "object", "additionalProperties": _schema(declared.value_type)}
        case types.LiteralType():
            return {"type": "string", "enum": list(declared.values)}
        case types.StrType():
            limits = {"minLength": declared.min_length, "maxLength": declared.max_length, "pattern": declared.pattern}
            return _present({"type": "string", **limits})
        case types.IntType():
            return _present({"type": "integer", "format": "int64", "minimum": declared.ge, "maximum": declared.le})
        case types.FloatType():
            return {"type": "number"}
        case types.BoolType():
            return {"type": "boolean"}
        case types.DateTimeType():
            return {"type": "string", "format": "date-time"}
    raise TypeError(f"{declared} has no form in a CRD")


def _struct_schema(fields: list[types.Field]) -> Json:
    required = [field.encode_name for field in fields if field.required]
    properties = {field.encode_name: _schema(field.type) for field in fields}
    return _present({"type": "object", "required": required or None, "properties": properties})


def _present(fields: dict[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
