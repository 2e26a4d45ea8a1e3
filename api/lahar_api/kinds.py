"""Every kind that Lahar reads or writes, and where the API server keeps it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from lahar_api.admission_rules import AdmissionPolicy, WebhookConfiguration
from lahar_api.cluster import Namespace, PodDisruptionBudget, PriorityClass, ResourceQuota
from lahar_api.command import Command
from lahar_api.cronjob import CronJob
from lahar_api.devices import DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.jobflow import JobFlow, JobTemplate
from lahar_api.meta import Json, Object, OwnerReference, key_of, to_json
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.reservation import Reservation
from lahar_api.storage import (
    CsiDriver,
    CsiNode,
    CsiStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from lahar_api.workload import Workload

T_co = TypeVar("T_co", bound=Object, covariant=True)


@dataclass(frozen=True, eq=False)
class Kind(Generic[T_co]):
    api_version: str
    name: str
    plural: str
    model: type[T_co]
    namespaced: bool = True
    if_absent: str = ""  # Set if Lahar works on a cluster that does not serve the kind: what to tell the user there.
    # Set for a kind behind a feature gate. Clusters serve it in any of these or in `api_version`, and most not at all.
    later_versions: tuple[str, ...] = ()

    @property
    def api_versions(self) -> tuple[str, ...]:
        return self.api_version, *self.later_versions

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def resource(self) -> str:
        """The name that kubectl gives it. Unlike `name` and `plural`, no two kinds share it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def is_target_of(self, reference: OwnerReference | None) -> bool:
        return reference is not None and (reference.api_version, reference.kind) == (self.api_version, self.name)

    def controller_key(self, owned: Object | None) -> str | None:
        """Return the key of the object's controller, if that is of this kind."""
        owner = owned.metadata.controller if owned else None
        return key_of(owned.metadata.namespace, owner.name) if owned and owner and self.is_target_of(owner) else None

    def metadata_under(self, owner: Object, name: str) -> Json:
        """Return the metadata of a new object that an object of this kind controls."""
        references = [to_json(self.as_controller(owner))]
        return {"name": name, "namespace": owner.metadata.namespace, "ownerReferences": references}

    def as_controller(self, owner: Object) -> OwnerReference:
        """Return the reference by which an object of this kind owns what it creates."""
        meta = owner.metadata
        return OwnerReference(
            self.api_version, self.name, meta.name, meta.uid, controller=True, block_owner_deletion=True
        )


JOB = Kind("batch.volcano.sh/v1alpha1", "Job", "jobs", Job)
CRON_JOB = Kind("batch.volcano.sh/v1alpha1", "CronJob", "cronjobs", CronJob)
JOB_FLOW = Kind("flow.volcano.sh/v1alpha1", "JobFlow", "jobflows", JobFlow)
JOB_TEMPLATE = Kind("flow.volcano.sh/v1alpha1", "JobTemplate", "jobtemplates", JobTemplate)
COMMAND = Kind("bus.volcano.sh/v1alpha1", "Command", "commands", Command)
QUEUE = Kind("scheduling.volcano.sh/v1beta1", "Queue", "queues", Queue, namespaced=False)
POD_GROUP = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", PodGroup)
HYPER_NODE = Kind("topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes", HyperNode, namespaced=False)
RESERVATION = Kind(
    "lahar.sh/v1alpha1",
    "Reservation",
    "reservations",
    Reservation,
    namespaced=False,
    if_absent="this cluster lacks the CRD of Reservations, as `helm upgrade` adds none; to add it, run in Lahar's"
    " source: kubectl apply --server-side -f crds/reservations.lahar.sh.yaml",
)

POD = Kind("v1", "Pod", "pods", Pod)
NODE = Kind("v1", "Node", "nodes", Node, namespaced=False)
NAMESPACE = Kind("v1", "Namespace", "namespaces", Namespace, namespaced=False)
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas", ResourceQuota)
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", PriorityClass, namespaced=False)
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", PodDisruptionBudget)

REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets", Workload)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", Workload)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets", Workload)
BATCH_JOB = Kind("batch/v1", "Job", "jobs", Workload)

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", PersistentVolumeClaim)
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", PersistentVolume, namespaced=False)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", StorageClass, namespaced=False)
CSI_NODE = Kind("storage.k8s.io/v1", "CSINode", "csinodes", CsiNode, namespaced=False)
CSI_DRIVER = Kind("storage.k8s.io/v1", "CSIDriver", "csidrivers", CsiDriver, namespaced=False)
CSI_CAPACITY = Kind("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities", CsiStorageCapacity)

_DRA = "resource.k8s.io/v1"
_NO_DRA = "pods with resourceClaims wait; they need Kubernetes 1.34, and Lahar's role as its newest chart has it"
DEVICE_CLASS = Kind(_DRA, "DeviceClass", "deviceclasses", DeviceClass, namespaced=False, if_absent=_NO_DRA)
RESOURCE_SLICE = Kind(_DRA, "ResourceSlice", "resourceslices", ResourceSlice, namespaced=False, if_absent=_NO_DRA)
RESOURCE_CLAIM = Kind(_DRA, "ResourceClaim", "resourceclaims", ResourceClaim, if_absent=_NO_DRA)
RESOURCE_CLAIM_TEMPLATE = Kind(
    _DRA, "ResourceClaimTemplate", "resourceclaimtemplates", ResourceClaimTemplate, if_absent=_NO_DRA
)
DEVICE_TAINT_RULE = Kind(
    "resource.k8s.io/v1alpha3",
    "DeviceTaintRule",
    "devicetaintrules",
    DeviceTaintRule,
    namespaced=False,
    if_absent="pods may get devices that such rules taint, until Lahar's role is as its newest chart has it",
    later_versions=("resource.k8s.io/v1beta2", _DRA),
)

_ADMISSION = "admissionregistration.k8s.io/v1"
WEBHOOK_CONFIGURATIONS = tuple(
    Kind(_ADMISSION, name, f"{name.lower()}s", WebhookConfiguration, namespaced=False)
    for name in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
VALIDATING_POLICY = Kind(
    _ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", AdmissionPolicy, namespaced=False
)
MUTATING_POLICY = Kind(
    f"{_ADMISSION}beta1",
    "MutatingAdmissionPolicy",
    "mutatingadmissionpolicies",
    AdmissionPolicy,
    namespaced=False,
    later_versions=(_ADMISSION,),
)

# Kinds of which only the metadata is read.
EVENT = Kind("v1", "Event", "events", Object)
SERVICE = Kind("v1", "Service", "services", Object)
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", Object)
SECRET = Kind("v1", "Secret", "secrets", Object)
POD_TEMPLATE = Kind("v1", "PodTemplate", "podtemplates", Object)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", Object)
