"""The admission configuration file, whose resource groups steer pods to nodes."""

import logging
from pathlib import Path
from typing import Literal

import msgspec
import yaml

from lahar_api.affinity import Affinity
from lahar_api.errors import UserError
from lahar_api.meta import Json, Model, ObjectMeta, without_nulls
from lahar_api.node import Toleration

RESOURCE_GROUP = "volcano.sh/resource-group"

log = logging.getLogger(__name__)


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


class ResourceGroupFile:
    """A bad file stops Lahar from starting. A bad edit is logged, and the groups from before it hold."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = path.read_bytes()
        self._groups = self._parse(self._text)

    def groups(self) -> tuple[ResourceGroup, ...]:
        try:
            if (text := self._path.read_bytes()) != self._text:
                self._text = text
                self._groups = self._parse(text)
                log.info("Reloaded %s", self._path)
        except (OSError, UserError) as error:
            log.error("Keeping the previous resource groups: %s", error)
        return self._groups

    def _parse(self, text: bytes) -> tuple[ResourceGroup, ...]:
        try:
            document = without_nulls(yaml.load(text, yaml.CSafeLoader))
            return msgspec.convert(document or {}, _Configuration).resource_groups
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f"{self._path}: {' '.join(str(error).split())}") from error
