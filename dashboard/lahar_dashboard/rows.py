"""A line of the list: a Job, the gang of another workload, a JobFlow or a CronJob."""

from typing import Literal

import msgspec

from lahar_api.kinds import CRON_JOB, JOB_FLOW, Kind
from lahar_api.meta import Object, key_of

Standing = Literal["waiting", "running", "troubled", "scheduled", "completed", "failed", "stopped"]
UNDER_WAY = ("waiting", "running", "troubled")


class Owner(msgspec.Struct, frozen=True):
    kind: str
    name: str
    id: str  # Empty if it has no row.


class Row(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Times are in Unix seconds."""

    id: str
    uid: str
    kind: str  # This and the name are those that its user knows.
    name: str
    namespace: str
    user: str
    created: float
    phase: str
    standing: Standing
    queue: str = ""
    owner: Owner | None = None
    aliases: frozenset[str] = frozenset()  # Other names by which it is found.
    progress: tuple[int, int] | None = None  # Its running pods, or its completed steps, out of all.
    gpus: int = 0
    cause: str = ""
    message: str = ""
    remedy: str = ""
    expected_start: float | None = None
    expected_end: float | None = None


def id_of(kind: Kind[Object], key: str) -> str:
    return f"{kind.name}/{key}"


def kind_label(api_version: str, kind: str) -> str:
    """Kubernetes has a Job and a CronJob of its own."""
    return f"{api_version} {kind}" if api_version == "batch/v1" else kind


def owner_of(owned: Object) -> Owner | None:
    if not (owner := owned.metadata.controller or next(iter(owned.metadata.owner_references), None)):
        return None
    key = key_of(owned.metadata.namespace, owner.name)
    listed = next((id_of(kind, key) for kind in (JOB_FLOW, CRON_JOB) if kind.is_target_of(owner)), "")
    return Owner(kind_label(owner.api_version, owner.kind), owner.name, listed)
