"""What a gang may take inside its own queue."""

import math

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.framework.points import PreemptionRule
from lahar_scheduler.preemption.entitlements import Entitlement
from lahar_scheduler.state.gangs import Gang, Member


class Preempting(Entitlement):
    def __init__(self, handle: Handle, gang: Gang, members: list[Member], *, for_elastic: bool) -> None:
        super().__init__(handle.cluster.gangs)
        self._gang = gang
        self._members = set(members)
        self._best_effort = all(member.signature.best_effort for member in members)
        self._tiers: dict[int, list[PreemptionRule]] = {}
        self._rules = []
        for tier, hook in handle.hooks.preemption:
            self._rules.append(rule := hook(gang, members))
            self._tiers.setdefault(tier, []).append(rule)

        offered = (min(rule.allows_up_to for rule in rules) for rules in self._tiers.values())
        self.highest_priority = min([max(offered, default=math.inf), *(rule.tolerates_up_to for rule in self._rules)])
        if gang.queue and self._rules and (handle.hooks.preempts_for_elastic_pods or not for_elastic):
            self.queues = {gang.queue: 0}
            self.own = gang if any(each.state.stays and self._outranks(each) for each in gang.members) else None

    def allows(self, victim: Member) -> bool:
        theirs = victim.gang
        assert theirs
        if theirs is self._gang:
            return self._outranks(victim) and victim not in self._members and _elastic_in_its_role(theirs, victim)
        consents = (all(rule.allows(victim, theirs) for rule in rules) for rules in self._tiers.values())
        return theirs.priority <= self.highest_priority and any(consents)

    def allows_rest(self, gang: Gang, members: list[Member]) -> bool:
        return not self._best_effort or all(member.signature.best_effort for member in members)

    def reason(self, victim: Member) -> str:
        theirs = victim.gang
        assert theirs
        if theirs is self._gang:
            return "a pod of its own gang has a higher priority"
        return next(filter(None, (rule.reason(theirs) for rule in self._rules)))

    def _outranks(self, mate: Member) -> bool:
        return any(rule.outranks(mate) for rule in self._rules)


def _elastic_in_its_role(gang: Gang, member: Member) -> bool:
    """A gang that is short of another role can spare what is surplus to the member's own."""
    members = gang.members
    if gang.ready:
        return members.is_elastic(member)
    needed = members.minimum.by_role.get(member.role, members.minimum.pods)
    return members.counted_by_role[member.role] > needed and member.subgroup is None
