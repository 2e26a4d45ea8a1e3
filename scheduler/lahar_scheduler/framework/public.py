"""What a plugin of your own is made of. `lahar.plugins` exports these names, and later releases keep them.

A plugin is a class that inherits one or more of `Filter`, `Score`, `Order`, `Admit`, `Limit` and `Protect`. It is made
with the `arguments` of its entry in the configuration file as keywords. Its methods must answer quickly, from what
they are given and from those arguments alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, kw_only=True)
class Node:
    """Amounts are in whole units: cores for `cpu`, bytes for `memory`."""

    name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    allocatable: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Pod:
    """It stands for all pods that look like this, so it has no name.

    `labels` and `annotations` hold only the keys that the plugin lists in `pod_labels` and `pod_annotations`.
    """

    namespace: str = "default"
    queue: str = "default"
    requests: Mapping[str, float] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Gang:
    """A Job, or a PodGroup that no Job owns."""

    name: str = ""
    namespace: str = "default"
    queue: str = "default"
    priority: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    min_pods: int = 1
    min_resources: Mapping[str, float] = field(default_factory=dict)  # Empty for a PodGroup that states none.
    created: datetime = _EPOCH


@dataclass(frozen=True)
class Quota:
    """The gangs whose quotas have one name hold no more than `resources` together, such as `{"memory": "1Ti"}`."""

    name: str
    resources: Mapping[str, float | str]


class Filter(ABC):
    """Keeps pods off nodes. An answer is remembered until the node's labels or allocatable change."""

    refusal: str = "were refused"  # Said of the nodes: "3 had a degraded link".
    pod_labels: Sequence[str] = ()
    pod_annotations: Sequence[str] = ()

    @abstractmethod
    def allows(self, pod: Pod, node: Node) -> bool: ...


class Score(ABC):
    """Prefers some nodes. An answer is remembered like a filter's."""

    weight: float = 1
    pod_labels: Sequence[str] = ()
    pod_annotations: Sequence[str] = ()

    @abstractmethod
    def score(self, pod: Pod, node: Node) -> float:
        """Return from 0 to 100. It is multiplied by `weight`, and added to the other plugins' scores."""


class Order(ABC):
    """Orders the gangs of a queue, among those that the plugins before it in the file find equal."""

    @abstractmethod
    def rank(self, gang: Gang) -> float:
        """The lowest goes first. An answer is remembered until the gang changes."""


class Admit(ABC):
    """Holds gangs back before they are admitted to their queue, so that a Job gets no pods."""

    @abstractmethod
    def objection(self, gang: Gang, now: datetime) -> str | None:
        """Say why the gang must wait, or return None. A gang that waits is asked about again within a minute."""


class Limit(ABC):
    """Limits what some gangs hold together."""

    @abstractmethod
    def quota(self, gang: Gang) -> Quota | None:
        """Return the quota that the gang counts in, if any. An answer is remembered until the gang changes."""


class Protect(ABC):
    """Keeps gangs from being evicted."""

    @abstractmethod
    def protects(self, gang: Gang, now: datetime) -> bool:
        """A gang that would have evicted it is tried again within a minute."""
