"""The scheduling gate that keeps a pod out of an autoscaler's sight until its queue has room for it."""

from lahar_api.keys import QUEUE_GATE
from lahar_scheduler.placement.choosing import in_order
from lahar_scheduler.plan import LiftGate
from lahar_scheduler.shares.limits import Limit, over_limit
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import GATED, Member


def lift_gates(cluster: Cluster, gang: Gang, limits: list[Limit]) -> list[LiftGate]:
    gated = in_order(gang, filter(_waits_only_for_its_queue, gang.members), cluster.policy)
    failure = over_limit(gang, limits, [*gang.pending, *gated])
    culprits = set(failure.culprits if failure else ())
    return [LiftGate(member.pod) for member in gated if member not in culprits]


def _waits_only_for_its_queue(member: Member) -> bool:
    return member.state is GATED and [gate.name for gate in member.pod.spec.scheduling_gates] == [QUEUE_GATE]
