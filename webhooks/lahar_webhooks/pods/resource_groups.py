"""The admission configuration file, whose resource groups steer pods to nodes."""

from typing import Literal

import msgspec

from lahar_api.affinity import Affinity
from lahar_api.meta import Json, Model, ObjectMeta
from lahar_api.node import Toleration
from lahar_api.yaml_text import yaml_document

RESOURCE_GROUP = "volcano.sh/resource-group"


class Match(Model, frozen=True, forbid_unknown_fields=True):
    key: Literal["", "namespace", "annotation"] = ""
    value: tuple[str, ...] = ()


class ResourceGroup(Model, frozen=True, forbid_unknown_fields=True):
    resource_group: str = ""
    object: Match = Match()
    labels: dict[str, str] = {}
    affinity: str = ""
    tolerations: tuple[Json, ...] = ()
    scheduler_name: str = ""

    def __post_init__(self) -> None:
        # What is wrong here would make the API server refuse every pod of the group.
        msgspec.convert(self.tolerations, tuple[Toleration, ...])
        if self.affinity:
            msgspec.convert(self.read_affinity(), Affinity)

    def read_affinity(self) -> Json:
        try:
            return msgspec.json.decode(self.affinity, type=Json)
        except msgspec.DecodeError as error:
            raise ValueError(f"affinity is not a JSON object: {error}") from error

    def matches(self, pod: ObjectMeta) -> bool:
        match self.object.key:
            case "namespace":
                return pod.namespace in self.object.value
            case "annotation":
                pairs = (entry.partition(":") for entry in self.object.value)
                return any(pod.annotations.get(key.strip()) == value.strip() for key, _, value in pairs)
        return pod.annotations.get(RESOURCE_GROUP) == self.resource_group


class _Configuration(Model, frozen=True, forbid_unknown_fields=True):
    resource_groups: tuple[ResourceGroup, ...] = ()


def read_resource_groups(text: bytes) -> tuple[ResourceGroup, ...]:
    """Raise ValueError, with the place and the cause, if the file is wrong."""
    return msgspec.convert(yaml_document(text), _Configuration).resource_groups
