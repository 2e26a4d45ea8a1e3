"""What a gang may take inside its own queue: by priority, or by its share of the cluster."""

import math

from lahar_api.quantities import sum_of
from lahar_scheduler.shares.dominant import dominant_share
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.members import Member

_TOLERANCE = 1e-6


class Preempting:
    def __init__(self, cluster: Cluster, gang: Gang, members: list[Member], *, for_spares: bool) -> None:
        rules = cluster.policy.preemption
        self._cluster, self._gang, self._rules = cluster, gang, rules
        self._members = set(members)
        self._pod_priority = min(member.priority for member in members)
        self._best_effort = all(member.shape.best_effort for member in members)
        held_after = sum_of((gang.usage.allocated, *(member.shape.requests for member in members)))
        self._share = dominant_share(held_after, cluster.nodes.total)

        entitled = (rules.by_priority or rules.by_share) and (rules.for_spares or not for_spares)
        equals_too = rules.by_share and not rules.needs_both
        has_lower_pods = entitled and any(each.state.stays and self._outranks(each) for each in gang.members)
        self.queues = {gang.queue: 0} if gang.queue and entitled else {}
        self.highest_priority = gang.priority - (not equals_too) if rules.by_priority else math.inf
        self.own = gang if has_lower_pods else None
        self.breaks_gangs = True

    def allows(self, victim: Member) -> bool:
        rules, theirs = self._rules, victim.gang
        assert theirs
        if theirs is self._gang:
            return self._outranks(victim) and victim not in self._members and _spare_of_role(theirs, victim)
        if rules.by_priority and theirs.priority < self._gang.priority and not rules.needs_both:
            return True
        if not rules.by_share or theirs.priority > self.highest_priority:
            return False
        left = {name: held - victim.shape.requests.get(name, 0) for name, held in theirs.usage.allocated.items()}
        return theirs.is_spare(victim) and self._share <= dominant_share(left, self._cluster.nodes.total) + _TOLERANCE

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        return not self._best_effort or all(member.shape.best_effort for member in members)

    def reason(self, victim: Member) -> str:
        assert victim.gang
        if victim.gang is self._gang:
            return "a pod of its own gang has a higher priority"
        if self._rules.by_priority and victim.gang.priority < self._gang.priority:
            return f"its priority, {self._gang.priority}, is above this gang's, {victim.gang.priority}"
        return "it holds a smaller share of the cluster than this gang"

    def _outranks(self, mate: Member) -> bool:
        return self._rules.by_priority and mate.priority < self._pod_priority


def _spare_of_role(gang: Gang, member: Member) -> bool:
    """A gang that is short of another role can spare what is surplus to the member's own."""
    if gang.ready:
        return gang.is_spare(member)
    surplus = gang.counted_by_role[member.role] > gang.minimum.by_role.get(member.role, gang.minimum.pods)
    return surplus and member.subgroup is None
