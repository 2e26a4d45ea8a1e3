"""The scheduling gate that keeps a pod out of an autoscaler's sight until its queue has capacity for it."""

from lahar_api.keys import QUEUE_GATE
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.plan import LiftGate
from lahar_scheduler.shares.limits import Limit, over_limit
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.pod_states import GATED


def lift_gates(handle: Handle, gang: Gang, limits: list[Limit]) -> list[LiftGate]:
    gated = in_order(handle, gang, filter(_waits_only_for_its_queue, gang.members))
    failure = over_limit(gang, limits, [*gang.members.pending, *gated])
    culprits = set(failure.culprits if failure else ())
    return [LiftGate(member.pod) for member in gated if member not in culprits]


def _waits_only_for_its_queue(member: Member) -> bool:
    return member.state is GATED and [gate.name for gate in member.pod.spec.scheduling_gates] == [QUEUE_GATE]
