"""What every Kubernetes object has, and the vocabulary that the models are declared in."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

Json = dict[str, Any]

INT32_MAX = 2**31 - 1
DNS_LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
DNS_SUBDOMAIN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"

Int32 = Annotated[int, Meta(extra_json_schema={"format": "int32"})]
Count = Annotated[int, Meta(ge=0, extra_json_schema={"format": "int32"})]
Positive = Annotated[int, Meta(ge=1, extra_json_schema={"format": "int32"})]
Label = Annotated[str, Meta(max_length=63, pattern=DNS_LABEL)]
Subdomain = Annotated[str, Meta(max_length=253, pattern=DNS_SUBDOMAIN)]
# Stored as written, so that fields of newer Kubernetes versions pass through.
OpenObject = Annotated[Json, Meta(extra_json_schema={"x-kubernetes-preserve-unknown-fields": True})]


def doc(description: str, **schema: Any) -> Meta:
    """Describe a field for `kubectl explain`. Keywords, such as `default`, go into its CRD schema."""
    return Meta(description=description, extra_json_schema=schema or None)


class Model(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """Models of Kubernetes' own kinds declare only the fields that Lahar reads."""


class OwnerReference(Model, frozen=True):
    api_version: Annotated[str, doc("API version of the object.")]
    kind: Annotated[str, doc("Kind of the object.")]
    name: Annotated[str, doc("Name of the object.")]
    uid: Annotated[str, doc("UID of the object.")]
    controller: Annotated[bool, doc("Whether the object is the managing controller.")] = False
    block_owner_deletion: Annotated[bool, doc("Whether a foreground deletion of the object waits.")] = False


class ObjectMeta(Model, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def controller_uid(self) -> str:
        """Empty if nothing controls it."""
        return owner.uid if (owner := self.controller) else ""

    @property
    def created(self) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None


class Object(Model, frozen=True):
    metadata: ObjectMeta

    @property
    def key(self) -> str:
        return key_of(self.metadata.namespace, self.metadata.name)


def key_of(namespace: str, name: str) -> str:
    """Identify an object among those of its kind."""
    return f"{namespace}/{name}" if namespace else name


def timestamp(seconds: float) -> datetime:
    """Turn Unix time into what Kubernetes stores: whole seconds, in UTC."""
    return datetime.fromtimestamp(int(seconds), UTC)


def to_json(model: Model) -> Json:
    document: Json = msgspec.json.decode(msgspec.json.encode(model))
    return document


def without_nulls(value: Any) -> Any:
    """Drop null fields, which Kubernetes reads as absent, at every depth."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value
