"""PodGroup: the pods that are scheduled as one gang."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from lahar_api.keys import DEFAULT_QUEUE
from lahar_api.meta import Count, Int32, Model, Object, Positive, Subdomain, doc
from lahar_api.quantities import ResourceList
from lahar_api.selectors import LabelSelector

# Types of conditions, and the reason why Scheduled is False.
SCHEDULED, EVICTED = "Scheduled", "Evicted"
BELOW_MINIMUM = "BelowMinimum"


class NetworkTopology(Model, frozen=True):
    mode: Annotated[
        Literal["hard", "soft"],
        doc("hard: wait rather than pass the tier limit. soft: as close together as there is room.", default="hard"),
    ] = "hard"
    highest_tier_allowed: Annotated[Count | None, doc("The pods stay within one HyperNode up to this tier.")] = None
    highest_tier_name: Annotated[
        str, Meta(max_length=253), doc("The same limit, by a HyperNode's tierName. Give only one of the two.")
    ] = ""


class SubGroupPolicy(Model, frozen=True):
    name: Annotated[str, doc("Name of the policy.")] = ""
    sub_group_size: Annotated[Positive, doc("Pods that a subgroup needs before any of them starts.", default=1)] = 1
    min_sub_groups: Annotated[Count, doc("Whole subgroups that the gang needs to start.", default=0)] = 0
    label_selector: Annotated[LabelSelector | None, doc("The pods that this policy splits into subgroups.")] = None
    match_label_keys: Annotated[tuple[str, ...], doc("Pods with equal values for these labels are one subgroup.")] = ()
    network_topology: Annotated[NetworkTopology | None, doc("How close together each subgroup must be.")] = None


class PodGroupSpec(Model, frozen=True):
    min_member: Annotated[Count, doc("Pods that must fit before any of them starts.")] = 0
    min_task_member: Annotated[
        dict[str, Int32], doc("Minimum for each task, by volcano.sh/task-spec. Holds if minMember covers their sum.")
    ] = {}
    min_resources: Annotated[ResourceList, doc("What the queue must have room for to admit the gang.")] = {}
    queue: Annotated[Subdomain, doc("The queue that the gang is counted in.", default=DEFAULT_QUEUE)] = DEFAULT_QUEUE
    priority_class_name: Annotated[str, doc("The PriorityClass that ranks the gang.")] = ""
    network_topology: Annotated[NetworkTopology | None, doc("How close together the pods must be.")] = None
    sub_group_policy: Annotated[tuple[SubGroupPolicy, ...], doc("Splits the gang into parts that start whole.")] = ()


FIRST_IN_LINE, OVER_SHARE = "FirstInLine", "OverShare"  # Types of conditions that are true or absent.


class PodGroupCondition(Model, frozen=True):
    type: Annotated[str, doc("Unschedulable, Scheduled, Evicted, FirstInLine or OverShare.")] = ""
    status: Annotated[str, doc("True or False.")] = ""
    transition_id: Annotated[str, doc("Identifies this change.")] = field(default="", name="transitionID")
    last_transition_time: Annotated[datetime | None, doc("When the status last changed.")] = None
    reason: Annotated[str, doc("The cause, for programs.")] = ""
    message: Annotated[str, doc("The cause, for people.")] = ""


class Wait(Model, frozen=True):
    cause: Annotated[str, doc("What blocks the pods, for programs.")] = ""
    message: Annotated[str, doc("What blocks the pods, in numbers.")] = ""
    remedy: Annotated[str, doc("What would let them start.")] = ""
    estimated_start: Annotated[datetime | None, doc("An estimate, from run times. Absent if it cannot be known.")] = (
        None
    )
    planned_hyper_nodes: Annotated[
        tuple[str, ...], doc("If the gang has a plan: the lowest HyperNode of each node in it. A plan can move.")
    ] = ()


class PodGroupStatus(Model, frozen=True):
    phase: Annotated[str, doc("Pending, Inqueue, Running, Unknown or Completed.")] = ""
    conditions: Annotated[tuple[PodGroupCondition, ...], doc("One for each type.")] = ()
    running: Annotated[Count, doc("Running pods.")] = 0
    succeeded: Annotated[Count, doc("Pods that have succeeded.")] = 0
    failed: Annotated[Count, doc("Pods that have failed.")] = 0
    waiting: Annotated[Wait | None, doc("Why pods of the gang wait. Absent when none does.")] = None

    def condition(self, kind: str) -> PodGroupCondition | None:
        return next((each for each in self.conditions if each.type == kind), None)


class PodGroup(Object, frozen=True):
    """Pods that start together or not at all. A pod joins by the annotation scheduling.k8s.io/group-name."""

    spec: Annotated[PodGroupSpec, doc("What the gang needs.")] = PodGroupSpec()
    status: Annotated[PodGroupStatus, doc("What the scheduler has found.")] = PodGroupStatus()

    @property
    def admitted(self) -> bool:
        return self.status.phase not in ("", "Pending")
