"""Pods."""

from datetime import datetime

import msgspec
from msgspec import field

from lahar_api.affinity import Affinity, SpreadConstraint
from lahar_api.keys import GROUP_NAME
from lahar_api.meta import Json, Model, Object, ObjectMeta, without_nulls
from lahar_api.node import Toleration
from lahar_api.quantities import ResourceList
from lahar_api.template_cache import once_per_template


class Resources(Model, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class ContainerPort(Model, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Model, frozen=True):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""


class ClaimSource(Model, frozen=True):
    claim_name: str


class EphemeralSource(Model, frozen=True):
    """Its claim is made by Kubernetes, under the name `<pod>-<volume>`."""


class PodVolume(Model, frozen=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None


class Named(Model, frozen=True):
    name: str


class PodResourceClaim(Model, frozen=True):
    name: str
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class MadeClaim(Model, frozen=True):
    """The claim that Kubernetes has made from a template. It has no name if none was needed."""

    name: str
    resource_claim_name: str = ""


class PodSpec(Model, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: ResourceList | None = None
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    restart_policy: str = ""
    host_network: bool = False
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    termination_grace_period_seconds: int = 30


class PodCondition(Model, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Terminated(Model, frozen=True):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None


class Waiting(Model, frozen=True):
    reason: str = ""
    message: str = ""


class ContainerState(Model, frozen=True):
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Model, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    resources: Resources | None = None
    allocated_resources: ResourceList | None = None


class PodStatus(Model, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: ResourceList | None = None
    resource_claim_statuses: tuple[MadeClaim, ...] = ()

    @property
    def all_containers(self) -> tuple[ContainerStatus, ...]:
        """Init containers come first. The kubelet sorts the others by name."""
        return self.init_container_statuses + self.container_statuses


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def placed(self) -> bool:
        """Whether it holds a part of a node, even if it is being deleted."""
        return bool(self.spec.node_name) and not self.finished

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def finish_time(self) -> float | None:
        """When the last of its containers ended, by its node's clock."""
        ends = (end.finished_at for status in self.status.all_containers if (end := status.state.terminated))
        return max((end.timestamp() for end in ends if end), default=None)

    @property
    def failed_container(self) -> ContainerStatus | None:
        """The first in the spec that exited with an error. Init containers come last, as sidecars get killed."""
        places = {container.name: place for place, container in enumerate(self.spec.containers)}
        in_order = sorted(self.status.container_statuses, key=lambda status: places.get(status.name, len(places)))
        statuses = (*in_order, *self.status.init_container_statuses)
        return next((each for each in statuses if each.state.terminated and each.state.terminated.exit_code), None)

    @property
    def group_name(self) -> str:
        """Of the PodGroup that it has joined, or empty."""
        return self.metadata.annotations.get(GROUP_NAME, "")

    @property
    def made_claims(self) -> dict[str, str]:
        """The name of the claim for each entry of `resourceClaims` that names a template, once there is one."""
        return {each.name: each.resource_claim_name for each in self.status.resource_claim_statuses}

    @property
    def claim_names(self) -> list[str]:
        """The ResourceClaims that it names, and those that were made for it."""
        names = (each.resource_claim_name or self.made_claims.get(each.name) for each in self.spec.resource_claims)
        return list(dict.fromkeys(filter(None, names)))

    def condition(self, kind: str) -> PodCondition | None:
        for condition in self.status.conditions:
            if condition.type == kind:
                return condition
        return None


class _TemplateMeta(Model, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Model, frozen=True):
    metadata: _TemplateMeta = _TemplateMeta()
    spec: PodSpec = PodSpec()


@once_per_template
def pod_from_template(template: Json) -> Pod:
    """Read a pod template as a pod without a name. Raise ValueError if it is malformed."""
    read = msgspec.convert(without_nulls(template), _Template)
    return Pod(ObjectMeta(labels=read.metadata.labels, annotations=read.metadata.annotations), read.spec)
