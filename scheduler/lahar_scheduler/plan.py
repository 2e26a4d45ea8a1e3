"""What the scheduler asks its host to do. Each decision is data, and carries its reason."""

from dataclasses import dataclass, field

from lahar_api.devices import AllocationResult, Consumer, ResourceClaim
from lahar_api.hypernode import HyperNode, HyperNodeStatus
from lahar_api.meta import Object
from lahar_api.moves import LastMove
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup, PodGroupStatus
from lahar_api.quantities import ResourceList
from lahar_api.queue import PastUse, Penalties, Queue
from lahar_api.reservation import Reservation, ReservationStatus
from lahar_api.storage import PersistentVolume, PersistentVolumeClaim


@dataclass(frozen=True, slots=True)
class Bind:
    """The node stays taken until the pod shows as bound or gone, or the host calls `Scheduler.refused`.

    The pod gets the annotations in the same write. Binds that have any must reach their node in the order given.
    """

    pod: Pod
    node: str
    annotations: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Start:
    """The answer to `Scheduler.propose`: create these pods on their nodes, and the others without one.

    The nodes stay taken until the host calls `Scheduler.finish_start`. Meanwhile an Evict may name a proposed pod.
    """

    group: str
    binds: tuple[Bind, ...]


@dataclass(frozen=True, slots=True)
class Nominate:
    """Set `status.nominatedNodeName`; an empty name clears it. Written before the evictions of its step."""

    pod: Pod
    node: str


@dataclass(frozen=True, slots=True)
class Evict:
    """Mark the pod as disrupted, then delete it. The host calls `Scheduler.refused` if it cannot."""

    pod: Pod
    group: PodGroup
    action: str
    message: str


@dataclass(frozen=True, slots=True)
class RecordMove:
    """Set `moves.LAST_MOVE` on a Job, or on a PodGroup that has none. Written before the evictions of its step."""

    subject: Object
    move: LastMove


@dataclass(frozen=True, slots=True)
class Release:
    """Delete the pods of a gang that stays below its minimum, after naming them in `keys.RELEASED_PODS`."""

    group: PodGroup
    pods: tuple[Pod, ...]
    message: str


@dataclass(frozen=True, slots=True)
class BindClaim:
    """Point the volume at the claim or, with no volume, have one provisioned for the node."""

    pod: Pod
    claim: PersistentVolumeClaim
    volume: PersistentVolume | None
    node: str


@dataclass(frozen=True, slots=True)
class ReserveDevices:
    """Add the pods to the claim's `reservedFor`, together with its allocation if it has none.

    The host must show the result only after every earlier change to any claim.
    """

    claim: ResourceClaim
    pods: tuple[Pod, ...]
    allocation: AllocationResult | None


@dataclass(frozen=True, slots=True)
class ReleaseDevices:
    """Leave only these in `reservedFor` and, if there are none, no allocation. It holds for this version alone."""

    claim: ResourceClaim
    kept: tuple[Consumer, ...]


@dataclass(frozen=True, slots=True)
class LiftGate:
    """Remove the scheduling gate `keys.QUEUE_GATE`: the queue admits the pod."""

    pod: Pod


@dataclass(frozen=True, slots=True)
class MarkUnschedulable:
    """Set `PodScheduled=False`, unless the pod has been bound since."""

    pod: Pod
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class ReportGroup:
    """The group's whole status, and its anchor (empty for none). A later report replaces an unwritten one."""

    group: PodGroup
    status: PodGroupStatus
    anchor: str


@dataclass(frozen=True, slots=True)
class ReportQueue:
    """The scheduler's part of the queue's status, whole."""

    queue: Queue
    allocated: ResourceList
    deserved: ResourceList = field(default_factory=dict)
    past_use: PastUse | None = None
    warnings: tuple[str, ...] = ()
    penalties: Penalties | None = None


@dataclass(frozen=True, slots=True)
class ReportHyperNode:
    hyper_node: HyperNode
    status: HyperNodeStatus


@dataclass(frozen=True, slots=True)
class ReportReservation:
    reservation: Reservation
    status: ReservationStatus


@dataclass(frozen=True, slots=True)
class Notice:
    """An event on an object."""

    subject: Object
    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True, slots=True)
class PluginFailed:
    """For the log and the metrics. The gangs that it holds up say so themselves."""

    plugin: str
    message: str
    error: BaseException = field(compare=False)


Decision = (
    Bind
    | Start
    | Nominate
    | Evict
    | RecordMove
    | Release
    | BindClaim
    | ReserveDevices
    | ReleaseDevices
    | LiftGate
    | MarkUnschedulable
    | ReportGroup
    | ReportQueue
    | ReportHyperNode
    | ReportReservation
    | Notice
    | PluginFailed
)
