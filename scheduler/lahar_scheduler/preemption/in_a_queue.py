"""Evicting until a gang is within a limit, such as its queue's capability."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from lahar_api.quantities import Amounts
from lahar_scheduler.preemption.order import cheapest_first
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Member

_GANGS_COMPARED = 64


def free_queue(victims: Victims, limit: Limit, needed: int) -> bool:
    """Evict until so much of its resource is left under the limit. The caller undoes."""

    def lacking() -> Amounts:
        return {limit.resource: math.ceil(needed - limit.left)}

    while (left := limit.left) < needed:
        candidates = chain.from_iterable(islice(_offers(victims, limit), _GANGS_COMPARED))
        for member in cheapest_first(victims, candidates, lacking):
            if victims.take(member) and limit.left >= needed:
                return True
        if limit.left == left:
            return False
    return True


def _offers(victims: Victims, limit: Limit) -> Iterator[list[Member]]:
    """Yield the pods that count against the limit, of each gang that can lose one; those with elastic pods first."""
    entitlement = victims.entitlement
    hit = (victim.gang for victim in victims.since())
    written_off = sorted(victims.written_off or (), key=lambda gang: gang.key)
    others = (entitlement.victim_gangs(with_elastic=with_elastic) for with_elastic in (True, False))
    seen = set()
    for gang in chain(hit, written_off, *others):
        if gang not in seen and limit.pool in gang.pools:
            seen.add(gang)
            useful = [member for member in gang.members if limit.resource in member.signature.requests]
            if any(map(victims.may_take, useful)):
                yield useful
