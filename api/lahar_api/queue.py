"""Queue: a share of the cluster, in a tree of shares."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from lahar_api.keys import ROOT_QUEUE
from lahar_api.meta import Count, Int32, Model, Object, doc
from lahar_api.quantities import ResourceList


class Guarantee(Model, frozen=True):
    resource: Annotated[ResourceList, doc("The amounts.")] = {}


class NodeGroups(Model, frozen=True):
    required: Annotated[tuple[str, ...], doc("Node groups for which the rule must hold.")] = field(
        default=(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: Annotated[tuple[str, ...], doc("Node groups for which the rule is a preference.")] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class QueueAffinity(Model, frozen=True):
    node_group_affinity: Annotated[NodeGroups, doc("Node groups to run on.")] = NodeGroups()
    node_group_anti_affinity: Annotated[NodeGroups, doc("Node groups to stay off.")] = NodeGroups()


class ExtendCluster(Model, frozen=True):
    name: Annotated[str, doc("Name of the cluster.")] = ""
    weight: Annotated[Int32, doc("Its relative share.")] = 0
    capacity: Annotated[ResourceList, doc("What it offers.")] = {}


class QueueSpec(Model, frozen=True):
    parent: Annotated[str, doc("The queue above this one; root if empty.")] = ""
    weight: Annotated[
        Int32, Meta(ge=1, le=65535), doc("Relative share among its siblings, under the proportion plugin.", default=1)
    ] = 1
    capability: Annotated[ResourceList, doc("The most that this queue and those below it may hold.")] = {}
    deserved: Annotated[ResourceList, doc("What it lends when idle and takes back, under the capacity plugin.")] = {}
    guarantee: Annotated[Guarantee, doc("What is kept free for it and never reclaimed.")] = Guarantee()
    reclaimable: Annotated[bool | None, doc("Whether other queues may take back what it borrowed; true if absent.")] = (
        None
    )
    priority: Annotated[Count, doc("A higher priority is served first and reclaimed from last.")] = 0
    affinity: Annotated[QueueAffinity | None, doc("Where its pods run, by node label volcano.sh/nodegroup-name.")] = (
        None
    )
    dequeue_strategy: Annotated[
        Literal["fifo", "traverse"], doc("Stored, with no effect: later jobs may always overtake.", default="traverse")
    ] = "traverse"
    type: Annotated[str, Meta(max_length=253), doc("Stored, with no effect.")] = ""
    extend_clusters: Annotated[tuple[ExtendCluster, ...], doc("If set, its jobs are marked as forwarded.")] = ()


class Reservation(Model, frozen=True):
    nodes: Annotated[tuple[str, ...], doc("Names of nodes.")] = ()
    resource: Annotated[ResourceList, doc("The amounts.")] = {}


class PastUse(Model, frozen=True):
    share: Annotated[float, doc("The fading mean of its largest share of any resource of the cluster, from 0 to 1.")]
    time: Annotated[datetime, doc("When that was so. Since then it has held what is allocated.")]


class Penalties(Model, frozen=True):
    overruns: Annotated[dict[str, datetime], doc("Until when each person's estimates do not count here.")] = {}
    over_share: Annotated[datetime | None, doc("Until when no job gets a plan that passes the fair share.")] = None


class QueueStatus(Model, frozen=True):
    state: Annotated[str, doc("Open, Closing or Closed. A Command changes it.")] = ""
    allocated: Annotated[ResourceList, doc("Requests of the placed, unfinished pods here and below.")] = {}
    deserved: Annotated[ResourceList, doc("What the proportion or capacity plugin finds that it deserves.")] = {}
    past_use: Annotated[PastUse | None, doc("Its use of late, under the past-use plugin.")] = None
    penalties: Annotated[Penalties | None, doc("For its past jobs, under the reservation plugin.")] = None
    warnings: Annotated[tuple[str, ...], doc("Its fields that the scheduler's configuration does not use.")] = ()
    pending: Annotated[Count, doc("PodGroups in phase Pending.")] = 0
    inqueue: Annotated[Count, doc("PodGroups in phase Inqueue.")] = 0
    running: Annotated[Count, doc("PodGroups in phase Running.")] = 0
    unknown: Annotated[Count, doc("PodGroups in phase Unknown.")] = 0
    completed: Annotated[Count, doc("PodGroups in phase Completed.")] = 0
    reservation: Annotated[Reservation | None, doc("Stored, never written.")] = None


class Queue(Object, frozen=True):
    """A share of the cluster. Queues form a tree under root, and jobs go to its leaves."""

    spec: Annotated[QueueSpec, doc("The share and its limits.")] = QueueSpec()
    status: Annotated[QueueStatus, doc("Its state and use.")] = QueueStatus()

    @property
    def parent(self) -> str | None:
        return None if self.metadata.name == ROOT_QUEUE else self.spec.parent or ROOT_QUEUE


def lineage(name: str | None, find: Callable[[str], Queue | None]) -> dict[str, Queue]:
    """Return the queue and then its ancestors, by name, up to a missing one or a cycle."""
    queues: dict[str, Queue] = {}
    while name is not None and name not in queues and (queue := find(name)):
        queues[name], name = queue, queue.parent
    return queues
